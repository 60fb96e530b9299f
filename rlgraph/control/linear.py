"""The one control law of which a PID and an LQR are cases, as a program for the engine.

    wanted = [error, target, rate of the output, state, past inputs] · feedback + integral

The input is `wanted` within the actuator's limits, its rate limit included. While that differs,
the integral stops where it would push further, and is drawn back by a share of the difference.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rlgraph.compiler.ports import Ports
from rlgraph.control.setup import Array, Setup
from rlgraph.control.simulator import Controller
from rlgraph.engine.machine import Machine
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F32, Variable


@dataclass(frozen=True)
class Gains:
    """Each matrix has a row for each input."""

    feedback: dict[str, Array]  # for some of error, target, rate, state and past
    integral: Array  # of the error, per second
    tracking: float  # the share by which the integral is drawn back in one sample
    filter_time: float = 0.0  # seconds, of the rate's first-order filter
    bias: Any = 0.0  # the integral at the start

    def load(self, machine: Machine) -> None:
        arrays = machine.arrays
        arrays["gain/feedback"][...] = np.hstack([*self.feedback.values()]).T
        arrays["gain/integral"][...] = self.integral.T
        for name in ("tracking", "filter_time", "bias"):
            if f"gain/{name}" in arrays:
                arrays[f"gain/{name}"][...] = getattr(self, name)

    def to_data(self) -> dict[str, Any]:
        matrices = self.feedback | {"integral": self.integral}
        return {name: x.tolist() for name, x in matrices.items()} | {"tracking": self.tracking}

    def controller(self, setup: Setup) -> Controller:
        widths = {name: gain.shape[1] for name, gain in self.feedback.items()}
        return Controller(partial(_act, setup, widths), self.load)


def _act(setup: Setup, widths: dict[str, int], ports: Ports) -> Program:
    plant, (copies, inputs) = setup.plant, ports.action.shape
    outputs, sample_time = len(plant.names.outputs), plant.sample_time
    feedback = Variable("gain/feedback", (sum(widths.values()), inputs))
    integral_gain = Variable("gain/integral", (outputs, inputs))
    tracking, filter_time = Variable("gain/tracking"), Variable("gain/filter_time")
    bias = Variable("gain/bias", (inputs,))
    integral = Variable("memory/integral", (copies, inputs))
    filtered = Variable("memory/filtered", (copies, outputs))
    past = Variable("memory/past", (copies, widths.get("past", inputs)))  # the newest first

    with Program() as act:
        obs, first, layout = ports.obs.cast(F32), ports.first, plant.layout
        error, target = obs[:, layout.errors], obs[:, layout.targets]
        signals = {"error": error, "target": target, "past": fn.where(first, 0.0, past)}
        if "state" in widths:
            signals["state"] = obs[:, layout.state]
        if "rate" in widths:
            measured = target - error
            before = fn.where(first, measured, filtered)
            signals["rate"] = (measured - before) / (filter_time + sample_time)
            filtered.assign(before + signals["rate"] * sample_time)

        held = fn.where(first, bias, integral)
        applied = wanted = fn.concat([signals[name] for name in widths]) @ feedback + held
        if np.isfinite(plant.rate_limit).any():
            last, reach = signals["past"][:, :inputs], plant.rate_limit * sample_time
            applied = fn.clip(applied, last - reach, last + reach)
        applied = fn.clip(applied, *setup.limits)

        push, excess = error @ integral_gain * sample_time, wanted - applied
        integral.assign(held + fn.where(push * excess > 0.0, 0.0, push) - tracking * excess)
        past.assign(fn.concat([applied, signals["past"]])[:, : past.shape[1]])
        ports.action.assign(applied)
    return act
