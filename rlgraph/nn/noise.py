"""Noise for a deterministic policy to explore with."""

from typing import Annotated, Any

from rlgraph.experience.clock import RATE, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.nn.base import Algorithm
from rlgraph.spec.declarations import class_keys
from rlgraph.spec.kinds import FRACTION, Key, Typed

Std = Annotated[Schedule, Key(RATE, "The deviation of each draw, where actions span [-1, 1].")]


class GaussianNoise:
    """A fresh normal draw at each step."""

    std: Std = 0.1


class OrnsteinUhlenbeck:
    """Noise that drifts: x ← (1 − theta)·x + a normal draw, from 0 in each episode."""

    std: Std = 0.2
    theta: Annotated[float, Key(FRACTION, "The pull back to zero.")] = 0.15


NOISE = Typed("noise", {"gaussian": GaussianNoise, "ou": OrnsteinUhlenbeck}, class_keys, "gaussian")
Noise = Annotated[Any, Key(NOISE, "What is added to actions while training.")]


def with_noise(algorithm: Algorithm, action: Tensor, settings: dict[str, Any]) -> Tensor:
    """The action with the noise of a `Noise` key, within [-1, 1]."""
    std = algorithm.clock.value(settings["std"])
    algorithm.report(noise_std=std)
    noise = algorithm.stream("exploration").normal(action.shape) * std
    if "theta" in settings:
        drift = algorithm.state("noise", action.shape)
        noise += fn.where(algorithm.context.first, 0.0, drift) * (1 - settings["theta"])
        drift.assign(noise)
    return fn.clip(action + noise, -1.0, 1.0)
