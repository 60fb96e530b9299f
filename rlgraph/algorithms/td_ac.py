from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated, Any, ClassVar

from rlgraph import nn
from rlgraph.algorithms.sensitivities import online_gradients
from rlgraph.algorithms.traces import TRACE_OPTIMIZER, Traces
from rlgraph.nn import Key, Tensor

WEIGHT = nn.number(0)
PULL = 0.01  # the share of a mean's overshoot, squared, that one step removes


@nn.algorithm
class TDActorCritic(nn.OnPolicy):
    """Online TD(λ) actor-critic with eligibility traces: one update from every step.

    The default `learning_rate` is 1 with `bounded`, and 0.001 with any other optimiser.
    """

    optimizer: Annotated[Any, Key(TRACE_OPTIMIZER, "How traces become steps.")] = "bounded"
    trace_decay: Annotated[float, Key(nn.FRACTION, "λ, the decay of the traces.")] = 0.8
    actor_weights: Annotated[
        float | dict[str, float],
        Key(
            nn.Either(WEIGHT, nn.MapOf(WEIGHT, "one for each head")),
            "The weight of each head's ln π.",
        ),
    ] = 1.0
    average_reward_rate: Annotated[
        nn.Schedule | None,
        Key(nn.schedule(nn.FRACTION), "Learn the average reward at this rate.", excludes="gamma"),
    ] = None
    sequence_length: ClassVar[int] = 1  # type: ignore[misc]  # It is no key here.
    learning_rate = 1.0
    ent_coef = 0.01

    name = "td_ac"
    max_copies = 64  # Each has its own traces and its own update.
    defaults = nn.Defaults(
        steps=300_000,
        activation="leaky_relu",
        before_activation=["layer_norm"],
        hidden_init="sparse",
        actor_init="sparse",
        critic_init="sparse",
    )

    def dependent_defaults(self) -> dict[str, Any]:
        rate = {} if nn.chosen(self.optimizer)[0] == "bounded" else {"learning_rate": 1e-3}
        return rate | ({} if self.average_reward_rate is None else {"normalize_reward": False})

    def unused_keys(self, model: nn.Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        unused.pop("sequence_length", None)
        if self.average_reward_rate is not None:
            unused["normalize_reward"] = "the average-reward form scales no rewards"
        return unused

    def validate(self, time_limit: int | None) -> Iterator[nn.Problem]:
        heads = [head.name for head in self.task.heads]
        for name in self.actor_weights if isinstance(self.actor_weights, dict) else ():
            if name not in heads:
                problem = f"no such head; {nn.suggest(name, heads)}"
                yield ("algorithm", "actor_weights", name), problem

    def validate_network(self, model: nn.Model, copies: int) -> Iterator[nn.Problem]:
        for node in model.recurrent_nodes:
            if not node.layer.traits.diagonal:
                problem = f"td_ac learns online, which {node.type} cannot; use lru, or else ppo"
                yield ("network", node.block), problem

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        return nn.Outline("traces", ["trace_decay"])

    def make_experience(self) -> nn.LatestStep:
        return nn.LatestStep(self.context)

    def act(self, obs: nn.Frame) -> Tensor:
        forward = self.forward(obs)
        # Learning repeats this pass, unless another copy's update comes between them.
        if self.context.copies == 1:
            if any(node.has_training_mode for node in self.model.nodes):
                self.remember(value=forward["critic"])  # for δ, which takes no dropout
            else:
                self.remember(**forward.costly_outputs())
        return self.decide(forward, self.stream("exploration"))

    def update(self) -> None:
        steps = self.experience.read()
        for copy in range(self.context.copies):
            step = steps.row(copy)
            with nullcontext() if step.active is None else nn.when(step.active):
                self.learn(step, copy)

    def learn(self, step: nn.Transition, copy: int) -> None:
        forward = self.forward(step.obs, training=True)
        forward.reuse(step.extras)
        value = step.extras["value"] if "value" in step.extras else forward.eval_mode()["critic"]
        next_value = step.alive * self.value(step.next_obs)
        if self.average_reward_rate is None:
            delta = (step.reward + self.gamma * next_value - value).detach()
            decay = self.gamma * self.trace_decay
        else:
            average = self.state("reward/average", dtype=nn.F64)
            delta = (step.reward - average.cast(nn.F32) + next_value - value).detach()
            average.assign(
                average + delta.cast(nn.F64) * self.clock.value(self.average_reward_rate)
            )
            decay = self.trace_decay

        policy, objective = self.policy(forward), forward["critic"]
        for head, log_prob in zip(self.task.heads, policy.log_probs(step.action), strict=True):
            objective += log_prob * self.weight_of(head.name)
        # A step goes along δ·e, so what is to rise whatever δ is takes its sign.
        entropy, sign = policy.entropy(), (delta > 0.0) - (delta < 0.0)
        objective += self.entropy_bonus(entropy) * sign
        self.report(critic_loss=nn.square(delta), entropy=entropy)
        self.note_policy(policy)
        traces = Traces(self, self.groups(), copy)
        grads = online_gradients(objective, traces.parameters, forward, step.first, copy)
        traces.follow(grads, (1.0 - step.first) * decay, delta)
        self.pull_back(policy.overshoot().sum())
        self.clock.count_update()

    def pull_back(self, overshoot: Tensor) -> None:
        """Where every action is clipped alike, δ falls to 0, so this step cannot go along δ·e."""
        if overshoot.op == "constant":
            return
        with nn.when(overshoot):
            parameters = self.groups()[0].parameters
            grads = nn.gradients(overshoot, parameters)
            steepness = nn.total([g.reduce("sum_squares") for g in grads])
            step = -PULL * overshoot / (steepness + 1e-12)
            for w, g in zip(parameters, grads, strict=True):
                nn.update("add_scaled", w, g, step=step)
            nn.keep_in_bounds(parameters)

    def weight_of(self, head: str) -> float:
        weights = self.actor_weights
        return weights.get(head, 1.0) if isinstance(weights, dict) else weights
