"""Exploration: noise for continuous actions, and runs of a random discrete one."""

from typing import Annotated, Any

import numpy as np

from rlgraph.experience.clock import RATE, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Operand, Tensor
from rlgraph.nn.base import Algorithm
from rlgraph.spec.choices import Typed
from rlgraph.spec.declarations import class_keys
from rlgraph.spec.kinds import FRACTION, Key

Std = Annotated[Schedule, Key(RATE, "The deviation of each draw, where actions span [-1, 1].")]
# A goal takes a number of tries to find, so short episodes need few steps of strong noise.
FADING = {"from": 1.0, "to": 0.0, "over": {"episodes": 20, "steps": 20_000}}
TIME_SCALES = np.array([0.5, 2, 8, 32, 128])  # in steps, of the drifts that make up pink noise


class GaussianNoise:
    """A fresh normal draw at each step."""

    std: Std = 0.1


class OrnsteinUhlenbeck:
    """Noise that drifts: x ← (1 − theta)·x + a normal draw, from 0 in each episode."""

    std: Std = 0.2
    theta: Annotated[float, Key(FRACTION, "The pull back to zero.")] = 0.15


class PinkNoise:
    """Noise whose power falls as 1/frequency, so it both jitters and drifts for many steps."""

    std: Std = FADING | {"to": 0.1}


class MixedNoise:
    """Gaussian noise, which teaches fine control best, and at first pink noise to find a goal."""

    std: Std = 0.1
    pink: Annotated[Schedule, Key(RATE, "The deviation of the pink noise.")] = FADING


KINDS = {"gaussian": GaussianNoise, "ou": OrnsteinUhlenbeck, "pink": PinkNoise, "mixed": MixedNoise}
NOISE = Typed("noise", KINDS, class_keys, "gaussian")
Noise = Annotated[Any, Key(NOISE, "What is added to actions while training.")]
OptionalNoise = Annotated[
    dict[str, Any] | None,
    Key(NOISE, "What is added to the policy's samples while training; null adds nothing."),
]


def with_noise(algorithm: Algorithm, action: Tensor, settings: dict[str, Any]) -> Tensor:
    """The action with the noise of a `Noise` key, within [-1, 1]."""
    std = algorithm.clock.value(settings["std"])
    if settings["type"] == "pink":
        noise = _pink(algorithm, action.shape) * std
    else:
        noise = algorithm.stream("exploration").normal(action.shape) * std
    if "theta" in settings:
        drift = algorithm.state("noise", action.shape)
        noise += fn.where(algorithm.context.first, 0.0, drift) * (1 - settings["theta"])
        drift.assign(noise)
    if "pink" in settings:
        pink = algorithm.clock.value(settings["pink"])
        noise, std = noise + _pink(algorithm, action.shape) * pink, (std**2 + pink**2) ** 0.5
    algorithm.report(noise_std=std)
    return fn.clip(action + noise, -1.0, 1.0)


def _pink(algorithm: Algorithm, shape: tuple[int, ...]) -> Tensor:
    """Equal drifts on evenly spaced time scales add up to 1/f. The sum's variance is 1."""
    copies, size = shape
    drifts = algorithm.state("noise", (copies, size * len(TIME_SCALES)))
    kept = np.tile(np.exp(-1 / TIME_SCALES), size)
    draw = algorithm.stream("noise").normal(drifts.shape)
    moved = drifts * kept + draw * np.sqrt(1 - kept**2)
    drifts.assign(fn.where(algorithm.context.first, draw, moved))
    return drifts.reshape(copies * size, -1).sum(1).reshape(shape) * len(TIME_SCALES) ** -0.5


def with_random_runs(
    algorithm: Algorithm,
    greedy: Tensor,
    random: Tensor,
    allowed: Tensor | None,
    share: Operand,
    longest: int,
) -> Tensor:
    """The greedy action, but for runs of one random action that take this share of the steps.

    A run reaches n steps with probability 1/n. It ends with its episode, or once it is forbidden.
    """
    stream = algorithm.stream("exploration")
    held, left = (algorithm.state(f"noise/{name}", greedy.shape) for name in ("action", "left"))
    mean_length = float(np.sum(1 / np.arange(1, longest + 1)))
    begins = stream.uniform(greedy.shape) < share / (share + mean_length * (1.0 - share))
    length = fn.minimum(fn.floor(1.0 / stream.uniform(greedy.shape)), longest)
    goes_on = (left > 0) * (1.0 - algorithm.context.first)
    if allowed is not None:
        goes_on = goes_on & fn.pick(allowed, held)
    steps = fn.where(goes_on, left, begins * length)
    held.assign(fn.where(goes_on, held, random))
    left.assign(steps - 1.0)
    return fn.where(steps, held, greedy)
