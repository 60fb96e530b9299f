"""A run's policy beside classical controllers that are tuned for its training episodes."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rlgraph.compiler.player import act_program
from rlgraph.control import lqr, pid
from rlgraph.control.bench import Bench, Case
from rlgraph.control.linear import Gains
from rlgraph.control.measures import MEASURES
from rlgraph.control.setup import Setup
from rlgraph.control.simulator import Controller, Scorer
from rlgraph.errors import UsageError
from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.evaluation import in_setting

log = logging.getLogger("rlgraph")

LABELS = {"policy": "policy", "pid": "PID", "lqr": "LQR"}
EPISODES = 100  # those of `rlgraph eval`
_TUNED: dict[tuple, tuple[Gains, dict[str, Any]]] = {}  # Runs of one linear plant share them.


@dataclass(frozen=True)
class Result:
    cases: list[Case]
    mean_return: float
    gains: dict[str, Any] | None


class Comparison:
    def __init__(
        self,
        run: str | os.PathLike,
        checkpoint: str = "best",
        only: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        stored = Checkpoint.find(run, checkpoint)
        tested = Setup.of(experiment := in_setting(stored, overrides))
        names = _chosen(only, tested)
        self.run, self.bench, self.notes = run, Bench(tested), list[str]()
        controllers, gains = {}, {}
        if "policy" in names:
            act = partial(act_program, experiment, stream=None)
            controllers["policy"] = Controller(act, partial(state.load_policy, stored))
        if classical := [name for name in names if name != "policy"]:
            trained = _trained(stored, tested)
        for name in classical:
            try:
                tuned, gains[name] = _tuned(name, trained)
                controllers[name] = tuned.controller(tested)
            except lqr.NoDesign as error:
                if only:
                    raise
                self.notes.append(f"{error}.")
        self.results = {
            name: Result(self.bench.run(x), _mean_return(tested, x), gains.get(name))
            for name, x in controllers.items()
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All the figures, as JSON can hold them. A measure that does not exist is None."""
        bench, plant = self.bench, self.bench.plant
        return {
            "sample_time": plant.sample_time,
            "duration": bench.length * plant.sample_time,
            "steps": [
                {"output": plant.names.outputs[x.output], "size": x.size, "target": [*x.target]}
                for x in bench.steps
            ],
            "disturbance": bench.disturbance.tolist(),
            "corners": [
                {x.name: x.at(end) for x, end in zip(plant.varied, corner, strict=True)}
                for corner in bench.corners.tolist()
            ],
            "controllers": {name: self._figures(x) for name, x in self.results.items()},
        }

    def _figures(self, result: Result) -> dict[str, Any]:
        unstable = sorted({case.corner for case in result.cases if not case.stable})
        return {
            "stable": not unstable,
            "unstable_corners": len(unstable),
            "return": result.mean_return,
            "gains": result.gains,
            **{phase: digest(result.cases, phase) for phase in self.bench.phases},
            "cases": [
                {
                    "output": self.bench.plant.names.outputs[case.step.output],
                    "corner": case.corner,
                    "stable": case.stable,
                    **{k: _over([x], np.mean, k) for k, x in case.measures.items()},
                }
                for case in result.cases
            ],
        }


def digest(cases: Sequence[Case], phase: str) -> dict[str, dict[str, float | None]]:
    """Each measure at the nominal plant, and its mean and its worst with the corners."""
    rows = [case.measures[phase] for case in cases]
    nominal = [case.measures[phase] for case in cases if case.corner == 0]
    return {
        "nominal": _over(nominal, np.mean, phase),
        "mean": _over(rows, np.mean, phase),
        "worst": _over(rows, np.max, phase),
    }


def _over(rows: Sequence[Mapping[str, float]], reduce: Any, phase: str) -> dict[str, float | None]:
    values = {name: reduce([row.get(name, np.nan) for row in rows]) for name in MEASURES[phase]}
    return {name: float(x) if np.isfinite(x) else None for name, x in values.items()}


def _chosen(only: Sequence[str], setup: Setup) -> list[str]:
    plant = setup.plant
    has_state = plant.model is not None and plant.arguments["observe_state"]
    if unknown := [name for name in only if name not in LABELS]:
        raise UsageError(f"the controllers are {', '.join(LABELS)}, not {unknown[0]!r}")
    if "lqr" in only and not has_state:
        raise UsageError("an LQR needs a plant of A, B and C with observe_state: true")
    return [name for name in LABELS if (name in only if only else name != "lqr" or has_state)]


def _trained(stored: Checkpoint, tested: Setup) -> Setup:
    """Like the policy, a classical controller knows nothing of what is changed to test it."""
    try:
        return Setup.of(stored.experiment())
    except UsageError:
        log.warning("The run's own plant cannot be made, so the tuning is on the tested one.")
        return tested


def _tuned(name: str, setup: Setup) -> tuple[Gains, dict[str, Any]]:
    plant = setup.plant
    key = name, plant.params.tobytes(), setup.limits.tobytes(), setup.steps, setup.is_compiled
    if key not in _TUNED or plant.model is None:
        log.info(f"Tuning the {LABELS[name]}…")
        if name == "pid":
            found = pid.tune(setup)
            _TUNED[key] = found.gains(setup), found.to_data()
        else:
            gains = lqr.tune(setup)
            _TUNED[key] = gains, gains.to_data()
    return _TUNED[key]


def _mean_return(setup: Setup, controller: Controller) -> float:
    with closing(Scorer(setup, controller.act, EPISODES)) as scorer:
        controller.load(scorer.machine)
        return float(scorer.mean_return(range(EPISODES)))
