"""Distributions over actions, in log space."""

import math

import numpy as np

from rlgraph.errors import DIVERGED
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor, constant
from rlgraph.model.task import Task
from rlgraph.nn.actions import overshoot

FORBIDDEN = -1e30  # the logit of a masked action; finite, so that 0 · logit is 0
MIN_STD = 1e-5
LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def stop_unless_finite(x: Tensor, name: str) -> None:
    """End the run as diverged, saying that `name` is not finite."""
    fn.require_finite(x, DIVERGED + name)


def masked(values: Tensor, allowed: Tensor | None) -> Tensor:
    """Logits in which a forbidden action has no probability."""
    return values if allowed is None else fn.where(allowed, values, FORBIDDEN)


def best(values: Tensor, allowed: Tensor | None) -> Tensor:
    """The allowed action with the highest value."""
    return fn.argmax(values if allowed is None else fn.where(allowed, values, -np.inf))


class Categorical:
    def __init__(self, probabilities: Tensor, allowed: Tensor | None) -> None:
        self.logits = masked(fn.log(probabilities), allowed)
        self.log_p = self.logits if allowed is None else fn.log_softmax(self.logits)

    def mode(self) -> Tensor:
        return fn.argmax(self.logits)

    def sample(self, stream: fn.Stream) -> Tensor:
        stop_unless_finite(self.logits, "a probability")
        return stream.choice(self.logits)

    def log_prob(self, action: Tensor) -> Tensor:
        return fn.pick(self.log_p, action)

    def entropy(self) -> Tensor:
        return -(fn.exp(self.log_p) * self.log_p).sum(1)


class Gaussian:
    def __init__(self, mean: Tensor, std: Tensor) -> None:
        self.mean, self.std = mean, fn.maximum(std, MIN_STD)

    def mode(self) -> Tensor:
        return self.mean

    def sample(self, stream: fn.Stream) -> Tensor:
        return self.mean + self.std * stream.normal(self.mean.shape)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_density((action - self.mean) / self.std)

    def log_density(self, z: Tensor) -> Tensor:
        """At z deviations from the mean."""
        return (-0.5 * fn.square(z) - (fn.log(self.std) + LOG_SQRT_TAU)).sum(1)

    def entropy(self) -> Tensor:
        each_row = constant(np.full((self.mean.shape[0], 1), self.mean.shape[1]))
        return fn.log(self.std).sum(1) + each_row * (LOG_SQRT_TAU + 0.5)


class Joint:
    """Independent distributions, one for each head."""

    def __init__(
        self, task: Task, parts: list[Categorical | Gaussian], unconfined: list[bool]
    ) -> None:
        """`unconfined` says which heads' means can leave their Box."""
        self.task, self.parts, self.unconfined = task, parts, unconfined

    def mode(self) -> Tensor:
        return fn.concat([part.mode() for part in self.parts])

    def sample(self, stream: fn.Stream) -> Tensor:
        return fn.concat([part.sample(stream) for part in self.parts])

    def log_probs(self, action: Tensor) -> list[Tensor]:
        return [x.log_prob(a) for x, a in zip(self.parts, self.task.split(action), strict=True)]

    def log_prob(self, action: Tensor) -> Tensor:
        return fn.total(self.log_probs(action))

    def entropy(self) -> Tensor:
        return fn.total([part.entropy() for part in self.parts])

    def overshoot(self) -> Tensor:
        """For each row, a cost on means that are more than a deviation outside their Box."""
        costs = [
            overshoot(head, part.mean, margin=fn.minimum(part.std.detach(), 1.0))
            for head, part, free in zip(self.task.heads, self.parts, self.unconfined, strict=True)
            if free and isinstance(part, Gaussian)
        ]
        return fn.total(costs) if costs else constant(0.0)
