"""Distributions over actions, in log space."""

import math

import numpy as np

from rlgraph.algorithms.parts.context import DIVERGED
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor, constant
from rlgraph.model.task import Task

FORBIDDEN = -1e30  # the logit of a masked action; finite, so that 0 · logit is 0
MIN_STD = 1e-5
LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def masked(values: Tensor, allowed: Tensor | None) -> Tensor:
    return values if allowed is None else fn.where(allowed, values, FORBIDDEN)


def best(values: Tensor, allowed: Tensor | None) -> Tensor:
    return fn.argmax(values if allowed is None else fn.where(allowed, values, -np.inf))


class Categorical:
    def __init__(self, probabilities: Tensor, allowed: Tensor | None) -> None:
        self.logits = masked(fn.log(probabilities), allowed)
        self.log_p = self.logits if allowed is None else fn.log_softmax(self.logits)

    def mode(self) -> Tensor:
        return fn.argmax(self.logits)

    def sample(self, stream: fn.Stream) -> Tensor:
        fn.require_finite(self.logits, DIVERGED + "a probability")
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

    def __init__(self, task: Task, parts: list[Categorical | Gaussian]) -> None:
        self.task, self.parts = task, parts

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
