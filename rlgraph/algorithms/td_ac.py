from collections.abc import Iterator
from typing import Annotated, Any

from rlgraph.algorithms.base import Blocks, hidden_layers
from rlgraph.algorithms.on_policy import ActorCritic
from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.traces import TRACE_OPTIMIZER, Traces
from rlgraph.experience.clock import Schedule, schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable
from rlgraph.model.model import Model
from rlgraph.model.task import Frame
from rlgraph.spec import kinds
from rlgraph.spec.faults import suggest
from rlgraph.spec.kinds import FRACTION, Either, Key, MapOf

WEIGHT = kinds.number(0)


class TDActorCritic(ActorCritic):
    """Online TD(λ) actor-critic with eligibility traces: one update from every step.

    The default `learning_rate` is 1 with `bounded`, and 0.001 with any other optimiser.
    """

    optimizer: Annotated[Any, Key(TRACE_OPTIMIZER, "How traces become steps.")] = "bounded"
    trace_decay: Annotated[float, Key(FRACTION, "λ, the decay of the traces.")] = 0.8
    actor_weights: Annotated[
        float | dict[str, float],
        Key(Either(WEIGHT, MapOf(WEIGHT, "one for each head")), "The weight of each head's ln π."),
    ] = 1.0
    average_reward_rate: Annotated[
        Schedule | None,
        Key(schedule(FRACTION), "Learn the average reward at this rate.", excludes="gamma"),
    ] = None
    learning_rate = 1.0
    ent_coef = 0.01

    max_copies = 64  # Each has its own traces and its own update.
    default_steps = 300_000
    default_activation = "leaky_relu"

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        trunk = hidden_layers(hidden, "layer_norm", activation, init="sparse")
        return self.actor_and_critic(source, trunk, "sparse", "sparse")

    def dependent_defaults(self) -> dict[str, Any]:
        return {} if kinds.chosen(self.optimizer)[0] == "bounded" else {"learning_rate": 1e-3}

    def idle_keys(self, model: Model) -> dict[str, str]:
        idle = super().idle_keys(model)
        if self.average_reward_rate is not None:
            idle["normalize_reward"] = "the average-reward form scales no rewards"
        return idle

    def objections(self, time_limit: int | None) -> Iterator[tuple[tuple[str, ...], str]]:
        heads = [head.name for head in self.task.heads]
        for name in self.actor_weights if isinstance(self.actor_weights, dict) else ():
            if name not in heads:
                yield ("algorithm", "actor_weights", name), f"no such head; {suggest(name, heads)}"

    def start(self, context: Context) -> None:
        super().start(context)
        self.traces = Traces(self.optimizer, self.groups(), context)
        self.average_reward = Variable("reward/average", (), F64)
        # With dropout, δ needs a pass of its own. With one copy, acting has just made that pass.
        self.reuses_value = context.copies == 1 and any(x.stochastic for x in self.model.nodes)
        self.acting_value = Variable("step/value", (1, 1))

    def act(self, frame: Frame) -> Tensor:
        forward = self.model.forward(frame)
        if self.reuses_value:
            self.acting_value.assign(forward["critic"])
        return self.decide(forward, self.context.exploration)

    def learn(self, step: Step) -> None:
        if self.average_reward_rate is None:
            self.watch_rewards(step)
        for copy in range(self.context.copies):
            self.update(copy, step.row(copy))

    def weight_of(self, head: str) -> float:
        weights = self.actor_weights
        return weights.get(head, 1.0) if isinstance(weights, dict) else weights

    def update(self, copy: int, step: Step) -> None:
        forward = self.learning_pass(step.frame, self.model.nodes)
        value = self.acting_value if self.reuses_value else forward.calm()["critic"]
        next_value = step.alive * self.model.forward(step.next_frame)["critic"]
        if self.average_reward_rate is None:
            delta = (self.scaled(step.reward) + self.gamma * next_value - value).detach()
            decay = self.gamma * self.trace_decay
        else:
            delta = (step.reward - self.average_reward.cast(F32) + next_value - value).detach()
            rate = self.clock.value(self.average_reward_rate)
            self.average_reward.assign(self.average_reward + delta.cast(F64) * rate)
            decay = self.trace_decay

        policy, objective = self.policy(forward), forward["critic"]
        for head, log_prob in zip(self.task.heads, policy.log_probs(step.action), strict=True):
            objective += log_prob * self.weight_of(head.name)
        entropy = policy.entropy()
        if self.ent_coef:
            sign = (delta > 0.0) - (delta < 0.0)
            objective += entropy * (sign * self.clock.value(self.ent_coef)).cast(F32)
        self.context.report(critic_loss=fn.square(delta), entropy=entropy)
        self.traces.follow(copy, objective, (1.0 - step.first) * decay, delta)
        self.context.count_update()
