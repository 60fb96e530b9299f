"""What on-policy algorithms share: a stochastic actor, and a critic of state values."""

import math
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from rlgraph.experience.clock import INTERVAL, RATE, Schedule, Span
from rlgraph.experience.rollout import Rollout, rollout_steps
from rlgraph.experience.transition import Batch
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor, constant
from rlgraph.model.forward import ForwardPass
from rlgraph.model.model import Model, Output
from rlgraph.model.node import Parameter
from rlgraph.model.task import Frame, Head
from rlgraph.nn.actions import can_leave_box
from rlgraph.nn.base import PERIOD, Algorithm, CriticRate, Defaults, Outline, Problem
from rlgraph.nn.distributions import Categorical, Gaussian, Joint
from rlgraph.nn.optimizers import Group
from rlgraph.spec.kinds import BOOLEAN, FRACTION, Key, number

# Keys for the algorithms that learn from rollouts.
RolloutLength = Annotated[Span, Key(INTERVAL, "A rollout's length, in steps of each copy.")]
GaeLambda = Annotated[float, Key(FRACTION, "From one-step (0) to whole returns (1).")]
ValueWeight = Annotated[float, Key(number(0), "The weight of the critic's loss.")]
NormalizeAdvantage = Annotated[
    bool, Key(BOOLEAN, "Whether each batch's advantages are standardised.")
]


class OnPolicy(Algorithm):
    """Its experience is a rollout of `n_steps`, which a subclass declares as a key."""

    critic_learning_rate: CriticRate = None
    ent_coef: Annotated[Schedule, Key(RATE, "The weight of the policy's entropy.")] = 0.0
    log_std_init: Annotated[
        float | None,
        Key(
            number(-10, 10),
            "The logarithm of a learned constant deviation, at first. With `train.init_from` the "
            "default is null, which keeps that run's.",
        ),
    ] = 0.0

    stochastic = True
    defaults = Defaults(
        steps=300_000,
        copies=8,
        activation="tanh",
        hidden_init={"orthogonal": math.sqrt(2)},
        actor_init={"orthogonal": 0.01},
        critic_init="orthogonal",
    )

    @property
    def rollout_length(self) -> Span:
        return getattr(self, "n_steps", 1)

    def outputs(self) -> dict[str, Output]:
        outputs = {"critic": Output(1, "the state's value", critic=True, value=True)}
        for head in self.task.heads:
            if head.discrete:
                outputs[head.name] = Output(head.size, "probabilities", probabilities=True)
            else:
                outputs[head.name] = Output(head.size, "the action's mean")
                outputs[head.std] = Output(head.size, "a deviation", positive=True, optional=True)
        return outputs

    def validate(self, time_limit: int | None) -> Iterator[Problem]:
        yield from super().validate(time_limit)
        if isinstance(self.rollout_length, dict) and time_limit is None:
            yield ("algorithm", "n_steps"), "whole episodes need a longest one; set env.time_limit"

    def validate_network(self, model: Model, copies: int) -> Iterator[Problem]:
        longest = self.rollout_length
        if model.recurrent_nodes and isinstance(longest, int) and self.sequence_length > longest:
            problem = f"it cannot be longer than a rollout; raise n_steps, which is {longest}"
            yield ("algorithm", "sequence_length"), problem

    def dependent_defaults(self) -> dict[str, Any]:
        if not isinstance(self.rollout_length, int):
            return {}
        return {"sequence_length": min(type(self).sequence_length, self.rollout_length)}

    def unused_keys(self, model: Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        if not self.log_stds(model):
            unused["log_std_init"] = "no head has a learned constant deviation"
        return unused

    def set_by_keys(self, model: Model) -> Collection[str]:
        return () if self.log_std_init is None else [x.name for x in self.log_stds(model)]

    def outline(self, copies: int, time_limit: int | None) -> Outline:
        size = rollout_steps(self.rollout_length, copies, time_limit) * copies
        return Outline("rollout", ["n_steps"], batch_size=size, batch_key="n_steps")

    def make_experience(self) -> Any:
        self.rollout = Rollout(self.context, self.rollout_length)
        return self.rollout

    def log_stds(self, model: Model) -> list[Parameter]:
        """Of the continuous heads that no block gives a deviation."""
        heads = [x for x in self.task.heads if not x.discrete and x.std not in model.blocks]
        return [self._log_std(head) for head in heads]

    def _log_std(self, head: Head) -> Parameter:
        name = f"network/{head.name}/constant/log_std"
        return self.parameter(name, (1, head.size), self.log_std_init or 0.0)

    def policy(self, forward: ForwardPass) -> Joint:
        parts: list[Categorical | Gaussian] = []
        for head in self.task.heads:
            if head.discrete:
                parts.append(Categorical(forward[head.name], head.allowed(forward.obs)))
            else:
                own = head.std in forward.blocks
                std = forward[head.std] if own else fn.exp(self._log_std(head))
                parts.append(Gaussian(forward[head.name], std))
        return Joint(self.task, parts, [can_leave_box(x, forward) for x in self.task.heads])

    def decide(self, forward: ForwardPass, stream: fn.Stream | None = None) -> Tensor:
        policy = self.policy(forward)
        return policy.mode() if stream is None else policy.sample(stream)

    def value(self, obs: Frame) -> Tensor:
        return self.forward(obs)["critic"]

    def groups(self) -> tuple[Group, Group]:
        """The actor's parameters, shared ones included, and those of the critic alone."""
        model, parameters = self.model, self.model.weights.parameters
        actor = self.group("actor", parameters(model.actor_nodes) + self.log_stds(model))
        return actor, self.group("critic", parameters(model.critic_nodes))

    def entropy_bonus(self, entropy: Tensor) -> Tensor:
        return entropy * self.clock.value(self.ent_coef) if self.ent_coef else constant(0.0)

    def note_policy(self, policy: Joint) -> None:
        """Log the mean deviation of continuous actions as `std`."""
        if normals := [part for part in policy.parts if isinstance(part, Gaussian)]:
            with self.diagnostics("policy") as report:
                report(std=fn.concat([x.std.mean(0) for x in normals]))

    def note_fit(self, steps: Batch, value: Tensor, returns: Tensor, period: int = PERIOD) -> None:
        """Log the share of the returns' variance that the critic had foreseen."""
        with self.diagnostics("fit", period) as report:
            missed, whole = steps.variance(returns - value), steps.variance(returns)
            report(explained_variance=fn.where(whole, 1.0 - missed / whole, 0.0))
