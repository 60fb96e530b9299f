"""A PID from every error to every input, with a weighted set point and a filtered derivative.

    u = Kp·(b·r − y) + Ki·∫(r − y)dt − Kd·ẏ/(1 + Tf·s)

The search begins within a small family that follows from the plant, then frees every number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlgraph.control import lqr
from rlgraph.control.linear import Gains
from rlgraph.control.search import explore, refine
from rlgraph.control.setup import Array, Setup

Family = Callable[[Array], "PID"]
Starts = tuple[Family, list[tuple]]  # with the bounds of its points
BUMP = 0.1  # of an input's range


@dataclass(frozen=True)
class PID:
    kp: Array  # a row for each input, a column for each output
    ki: Array
    kd: Array
    setpoint_weight: Array
    filter_time: float
    tracking: float

    def gains(self, setup: Setup) -> Gains:
        """The set point is weighted from where the output starts, which may be far from 0."""
        on_target = self.kp * (self.setpoint_weight - 1)
        return Gains(
            feedback={"error": self.kp, "target": on_target, "rate": -self.kd},
            integral=self.ki,
            tracking=self.tracking,
            filter_time=self.filter_time,
            bias=-on_target @ setup.initial_output,
        )

    def to_data(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}


def tune(setup: Setup) -> PID:
    families = [_from_step_tests(setup)]
    names = setup.plant.names
    if setup.plant.model and len(names.outputs) > len(names.inputs):
        families.append(_from_lqr(setup))

    def in_gains(family: Family) -> Callable[[Array], Gains]:
        return lambda point: family(point).gains(setup)

    starts = [(*explore(setup, in_gains(family), bounds), family) for family, bounds in families]
    _, point, family = min(starts, key=lambda start: start[0])
    family, point = _around(family(point), setup)
    return family(refine(setup, in_gains(family), point))


def _from_step_tests(setup: Setup) -> Starts:
    """Inverting the open loop's response at some time gives signs, sizes and decoupling."""
    weights, span, sample_time = setup.error_weights, setup.input_span, setup.plant.sample_time
    responses = weights[:, None] * _step_responses(setup)
    first = int(responses.any(axis=(1, 2)).argmax())

    def family(point: Array) -> PID:
        steps, gain, integral_time, derivative_time = np.exp(point[:4])
        at = min(first + round(steps) - 1, len(responses) - 1)
        kp = gain * span[:, None] * np.linalg.pinv(responses[at], 1e-4) * weights
        seconds = (at + 1) * sample_time
        return PID(
            kp=kp,
            ki=kp / (integral_time * seconds),
            kd=kp * derivative_time * seconds,
            setpoint_weight=np.full(len(weights), point[4]),
            filter_time=derivative_time * seconds / 4,
            tracking=0.05,
        )

    return family, [(0, math.log(len(responses) + 1)), (-3, 2), (-2, 3), (-4, 0.5), (0, 1)]


def _step_responses(setup: Setup) -> Array:
    """[time, output, input], for a step over an input's whole range."""

    def outputs(command: Array) -> list[Array]:
        plain = {"rate_limit": None, "pwm_period": None, "disturbance": 0, "state_limit": 1e30}
        with setup.variant(**plain) as plant:
            plant.reset(seed=0)
            rows: list[Array] = []
            while len(rows) < setup.steps and not plant.step(command)[2]:
                rows.append(plant.state[plant.signal("output")].copy())
        return rows

    rest = np.clip(0, *setup.limits)
    bumps = np.where(rest < setup.limits.mean(0), BUMP, -BUMP)
    runs = [outputs(x) for x in (rest, *(rest + np.diag(bumps * setup.input_span)))]
    still, *moved = (np.array(rows[: min(map(len, runs))]) for rows in runs)
    return np.stack([x - still for x in moved], axis=-1) / bumps


def _from_lqr(setup: Setup) -> Starts:
    """An LQR whose state is estimated from the outputs and their rates.

    It finds the signs that hold a cart and its pendulum, which no step test shows.
    """
    model = setup.model
    design = lqr.Design(setup)
    estimate = np.linalg.pinv(np.vstack([model.c, model.c @ model.a]))

    def family(point: Array) -> PID:
        gains = design.gains(design.spread(point))
        lasting = gains.feedback["past"].reshape(design.inputs, -1, design.inputs).sum(1)
        settled = np.linalg.inv(np.eye(design.inputs) - lasting)
        kp, kd = np.hsplit(-settled @ gains.feedback["state"] @ estimate, 2)
        weight, sample_time = np.full(len(model.c), point[-2]), setup.plant.sample_time
        return PID(kp, settled @ gains.integral, kd, weight, sample_time / 4, gains.tracking)

    return family, lqr.BOUNDS


def _around(start: PID, setup: Setup) -> tuple[Family, Array]:
    """All PIDs, and this one's point. A gain changes by ratios, but can pass through 0."""
    terms, span = np.array([start.kp, start.ki, start.kd]), setup.input_span[:, None]
    scales = 0.3 * span * np.abs(terms / span).max(axis=1, keepdims=True) + 1e-30

    def family(point: Array) -> PID:
        point = np.clip(point, -20, 20)
        kp, ki, kd = scales * np.sinh(point[: terms.size].reshape(terms.shape))
        weight, (filter_time, tracking) = point[terms.size : -2] / 3, np.exp(point[-2:] * 2)
        return PID(kp, ki, kd, weight, filter_time, min(tracking, 1.0))

    times = np.log([start.filter_time, start.tracking]) / 2
    return family, np.hstack([np.arcsinh(terms / scales).ravel(), start.setpoint_weight * 3, times])
