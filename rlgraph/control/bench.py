"""The tests that every controller takes: a step and then a disturbance, at each corner."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.linalg import hadamard

from rlgraph.control import measures
from rlgraph.control.setup import Array, Setup
from rlgraph.control.simulator import Controller, Recorder, Trace
from rlgraph.envs.plants.plant import Plant
from rlgraph.errors import UsageError

MOST_CORNERS = 256
PATIENCE = (4, 32)  # episodes' lengths to come to rest in: a slow loop gets a second try
Measures = dict[str, float]


@dataclass(frozen=True)
class Step:
    output: int
    size: float
    target: Array  # of all outputs


@dataclass(frozen=True)
class Case:
    """One controller's response to one step, at one corner."""

    step: Step
    corner: int  # 0 is the nominal plant
    trace: Trace
    stable: bool
    measures: dict[str, Measures]  # for each phase; empty if the plant passed its limit


class Bench:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.plant, self.length = setup, setup.plant, setup.steps
        self.corners = corners(len(self.plant.varied))
        self.steps = _steps(setup)
        self.disturbance = _test_level(self.plant.disturbance_range, 0)
        self.phases = ["step", "disturbance"] if self.disturbance.any() else ["step"]

    def run(self, controller: Controller) -> list[Case]:
        recorder = Recorder(self.setup, controller, max(PATIENCE) * self.length * len(self.phases))
        cases = []
        for step, (number, corner) in itertools.product(self.steps, enumerate(self.corners)):
            with self._plant(step, corner, self.length) as plant:
                trace = recorder.record(plant)
            stable = not trace.failed and self._settles(step, corner, recorder)
            cases.append(Case(step, number, trace, stable, self._measure(step, trace)))
        return cases

    def _plant(self, step: Step, corner: Array, length: int, **changes: float) -> Plant:
        return self.setup.variant(
            corner,
            horizon=length * len(self.phases),
            target=step.target,
            disturbance={"steps": [0, self.disturbance], "every": length},
            **changes,
        )

    def _settles(self, step: Step, corner: Array, recorder: Recorder) -> bool:
        """With exact sensors a stable loop comes to rest, but for the ripple of a PWM."""
        for patience in PATIENCE:
            length = patience * self.length
            with self._plant(step, corner, length, sensor_noise=0, sensor_resolution=0) as plant:
                trace = recorder.record(plant)
            if trace.failed:
                return False
            inputs, stride = trace.input / self.setup.input_span, _ripple_period(plant)
            phases = np.split(
                np.hstack([self._shares(step, trace.output), inputs]), len(self.phases)
            )
            stride = min(stride, max(length // 16, 1))
            if all(measures.dies_away(x[::stride]) for x in phases):
                return True
        return False

    def _shares(self, step: Step, values: Array) -> Array:
        """Of the step. Other outputs are converted as the reward weighs them."""
        weights = self.setup.error_weights
        return values * weights / abs(step.size * weights[step.output])

    def _measure(self, step: Step, trace: Trace) -> dict[str, Measures]:
        if trace.failed:
            return {phase: {} for phase in self.phases}
        sample_time, weights, results = self.plant.sample_time, self.setup.error_weights, {}
        for phase, start in zip(self.phases, (0, self.length), strict=False):
            rows = slice(start, start + self.length)
            errors, inputs = step.target - trace.output[rows], trace.input[rows]
            shares = self._shares(step, errors)
            if phase == "step":
                own = measures.step_measures(trace.output[rows, step.output], sample_time)
            else:
                own = measures.disturbance_measures(shares, sample_time)
            in_first_units = errors * weights / weights[self.steps[0].output]
            before = trace.input[start - 1] if start else np.clip(0, *self.plant.input_limits)
            results[phase] = own | {
                "steady_state_error": measures.steady_state_error(shares),
                "integrated_error": measures.integrated_error(in_first_units, sample_time),
                "actuator_travel": measures.travel(inputs, before),
            }
        return results


def corners(count: int) -> Array:
    """The nominal point, and then every corner.

    Of too many it takes a two-level design, in which any three of the first 128 numbers meet in all
    eight combinations of their ends.
    """
    if 2**count <= MOST_CORNERS:
        ends = np.array(list(itertools.product((-1, 1), repeat=count)))[: 2**count * (count > 0)]
    else:
        design = hadamard(MOST_CORNERS // 2)
        # Columns 1, 2, 4… are independent of each other, so they come first.
        order = sorted(range(len(design)), key=int.bit_count)
        half = design[:, np.resize(order, count)]
        ends = np.vstack([half, -half])
    return np.vstack([np.zeros(count), ends])


def _ripple_period(plant: Plant) -> int:
    """In samples."""
    periods = (Fraction(x / plant.sample_time).limit_denominator(16) for x in plant.pwm_period)
    return math.lcm(*(x.numerator or 1 for x in periods))


def _steps(setup: Setup) -> list[Step]:
    """One for each output that the reward cares about. The others go to their ranges' middles."""
    start, extent = setup.initial_output, setup.plant.target_range
    levels, steps = _test_level(extent, start), []
    for i in np.flatnonzero((levels != start) & (setup.plant.error_cost > 0)):
        target = np.where(np.arange(len(levels)) == i, levels, extent.mean(0))
        steps.append(Step(int(i), levels[i] - start[i], target))
    if not steps:
        raise UsageError(
            "the outputs start at their targets, so there is no step to respond to; "
            "choose one, as with --set env.kwargs.target=1"
        )
    return steps


def _test_level(extent: Array, start: Array | float) -> Array:
    """Halfway from the middle of a range to its far end, which a weak corner may not reach."""
    low, high = extent
    return (extent.mean(0) + np.where(abs(high - start) >= abs(low - start), high, low)) / 2
