"""What dqn, ddpg, td3 and sac share: replay, a warm-up, and target networks."""

from collections.abc import Iterator
from typing import Annotated, Any

from rlgraph.algorithms.base import Algorithm, Blocks, CriticRate, MaxGradNorm, hidden_layers
from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.replay import (
    PRIORITIES,
    PRIORITIZED,
    Batch,
    PrioritizedReplay,
    Replay,
)
from rlgraph.experience.clock import EPISODES, INTERVAL, Span, Timer
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Tensor, Variable, repeat
from rlgraph.model.forward import Pass
from rlgraph.model.model import Output
from rlgraph.model.node import Node, Weights
from rlgraph.model.task import Frame
from rlgraph.spec.kinds import Either, Key, number, whole


class OffPolicy(Algorithm):
    buffer_size: Annotated[int, Key(whole(), "How many steps the replay holds.")] = 1_000_000
    batch_size: Annotated[int, Key(whole(), "The size of a minibatch.")] = 128
    learning_starts: Annotated[
        Span, Key(Either(whole(0), EPISODES), "A warm-up with random actions and no updates.")
    ] = 1000
    train_freq: Annotated[Span, Key(INTERVAL, "How often it learns.")] = 1
    gradient_steps: Annotated[int, Key(whole(1, 10**6), "The updates that it makes each time.")] = 1
    tau: Annotated[
        float,
        Key(number(0, 1, above=True), "How far a sync moves the targets to the live weights."),
    ] = 0.005
    target_update_interval: Annotated[
        Span | None, Key(INTERVAL, "How often the targets are synced; null is with each update.")
    ] = None
    n_steps: Annotated[int, Key(whole(1, 100), "The length of the return in each target.")] = 1
    prioritized_replay: Annotated[
        Any, Key(PRIORITIZED, "Whether transitions with large TD errors are sampled more often.")
    ] = False
    max_grad_norm: MaxGradNorm = None

    def start(self, context: Context) -> None:
        super().start(context)
        self.replay = Replay(context, self.buffer_size)
        if priorities := self.prioritized_replay:
            defaults = {name: key.default for name, key in PRIORITIES.keys.items()}
            settings = defaults if priorities is True else priorities
            self.replay = PrioritizedReplay(context, self.buffer_size, settings)
        self.updates = Timer("trainings", self.clock, self.train_freq, self.learning_starts)
        self.followers: dict[Variable, Variable] = {}

    def target_of(self, live: Weights, nodes: list[Node]) -> Weights:
        """Weights that follow these. A variable has one target, however many networks share it."""
        target = live.duplicate("target", nodes)
        for node in target.of.keys() & set(nodes):
            for name, source in live.of[node].items():
                if target.of[node][name] is not source:
                    target.of[node][name] = self.followers.setdefault(source, target.of[node][name])
                    self.followers[source].starts_as = source
        return target

    def sync(self, at_update: bool = False) -> None:
        if at_update == (self.target_update_interval is None):
            for live in sorted(self.followers, key=lambda x: x.name):
                fn.update("blend", self.followers[live], live, tau=self.tau)

    def warming_up(self) -> Tensor:
        now, length = self.clock.read(self.learning_starts)
        return (now < length).cast(F32)

    def learn(self, step: Step) -> None:
        self.watch_rewards(step)
        self.replay.add(step)
        with repeat(self.updates.due() * self.gradient_steps):
            self.context.count_update()
            self.update(self.replay.sample(self.batch_size, self.gamma, self.n_steps, self.scaled))
        if self.target_update_interval is not None:
            with repeat(Timer("syncs", self.clock, self.target_update_interval).due()):
                self.sync()

    def update(self, batch: Batch) -> None:
        raise NotImplementedError


class ActionCritics(OffPolicy):
    """An actor of continuous actions, and one or two critics of action values.

    Blocks that actor and critic share exist once, and learn from the critic's loss alone.
    """

    critic_learning_rate: CriticRate = None

    default_steps = 50_000
    twin = True

    def outputs(self) -> dict[str, Output]:
        heads = {head.name: Output(head.size, "the action") for head in self.task.heads}
        return {**heads, "critic": Output(1, "the action's value", reads_action=True)}

    def objections(self, time_limit: int | None) -> Iterator[tuple[tuple[str, ...], str]]:
        if any(head.discrete for head in self.task.heads):
            space = self.task.actions.space
            yield ("algorithm", "type"), f"it needs Box actions, not {space}; use ppo, a2c or dqn"
        elif not all(head.bounded.all() for head in self.task.heads):
            yield ("env", "action_bounds"), "the actions are unbounded; give it as [low, high]"

    def default_critic(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        inputs = [*source.get("concat", [source.get("input")]), "action"]
        layers = [*hidden_layers(hidden, activation), {"dense": 1}]
        return {"critic": {"concat": inputs, "layers": layers}}

    def start(self, context: Context) -> None:
        super().start(context)
        model, own = self.model, self.critic_only(self.model)
        self.critic_nodes = model.feeding("critic")
        shared = set(self.critic_nodes).difference(own)
        self.actor_only = [node for node in self.actor_nodes(model) if node not in shared]
        self.critics = [model.weights, model.weights.duplicate("twin", own)][: 1 + self.twin]
        self.targets = [self.target_of(weights, self.critic_nodes) for weights in self.critics]
        self.actor_descent = self.optimizer_of(self.group("actor", self.actor_only))
        self.critic_descent = self.optimizer_of(
            self.group("shared", [node for node in self.critic_nodes if node in shared]),
            self.group("critic", own, *self.critics),
        )

    def act(self, frame: Frame) -> Tensor:
        action = self.explore(frame)
        anything = self.context.exploration.uniform(action.shape) * 2.0 - 1.0
        return fn.where(self.warming_up(), anything, action)

    def explore(self, frame: Frame) -> Tensor:
        return super().act(frame)

    def fit_critics(self, batch: Batch, next_value: Tensor) -> None:
        step = batch.step
        target = (step.reward + batch.discount * next_value).detach()
        forward, errors = self.learning_pass(step.frame, self.critic_nodes), []
        for weights in self.critics:
            forward = forward.branch(weights, step.action, forward.learning)
            errors.append(forward["critic"] - target)
        loss = (fn.total([fn.square(error) for error in errors]) * batch.weight).mean()
        self.context.report(critic_loss=loss)
        self.replay.rank(batch, errors[0])
        self.critic_descent.minimize(loss)

    def lowest_value(self, forward: Pass, action: Tensor, critics: list[Weights]) -> Tensor:
        values = []
        for weights in critics:
            forward = forward.branch(weights, action, ())
            values.append(forward["critic"])
        return fn.minimum(*values) if len(values) > 1 else values[0]
