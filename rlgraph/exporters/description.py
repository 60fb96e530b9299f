"""What an export says about itself: its run, its sample time and its signals."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.envs import BUILT_IN
from rlgraph.errors import UsageError
from rlgraph.spaces import Layout, Leaf
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint

if TYPE_CHECKING:
    from rlgraph.envs.plants.plant import Plant

log = logging.getLogger("rlgraph")

Signals = dict[Any, list[tuple[str, str]]]  # by a leaf's path, the name and meaning of each value


@dataclass(frozen=True)
class Member:
    """A stretch of one of the arrays that an export exchanges."""

    vector: str
    start: int
    stop: int
    name: str  # the user's text, or empty
    meaning: str

    def __str__(self) -> str:
        name = f"{json.dumps(self.name)}  " if self.name else ""
        return f"{self.vector}[{self.start}:{self.stop}]  {name}{self.meaning}"


@dataclass(frozen=True)
class Description:
    notes: list[str]  # lines of ASCII
    sample_time: float | None = None
    signals: dict[str, Signals] = field(default_factory=dict)  # of obs and of action

    def members(self, vector: str, leaves: list[Leaf]) -> Iterator[Member]:
        for leaf in leaves:
            if values := self.signals.get(vector, {}).get(leaf.path):
                yield from (Member(vector, i, i + 1, *x) for i, x in enumerate(values, leaf.start))
            else:
                yield Member(vector, leaf.start, leaf.stop, leaf.name, _kind(leaf))


def describe(checkpoint: Checkpoint, experiment: Experiment) -> Description:
    task, notes = experiment.task, [_origin(checkpoint)]
    if (plant := _plant(experiment)) is None:
        data = experiment.spec.get("data") or {}
        layouts = {"obs": task.observations, "action": task.actions}
        return Description(notes, None, {k: _logged(x, data.get(k)) for k, x in layouts.items()})
    notes.append(f"Sample time: {plant.sample_time:g} s")
    notes += _actuators(plant)
    (head,) = task.heads
    actions = map(_range, head.low, head.high)
    signals = {
        "obs": _by_leaf(task.observations, plant.observation_names, _observed(plant)),
        "action": _by_leaf(task.actions, plant.names.inputs, list(actions)),
    }
    return Description(notes, plant.sample_time, signals)


def _origin(checkpoint: Checkpoint) -> str:
    """It names no folder above the run's, which would say more of the machine than of the run."""
    path, progress = checkpoint.path.absolute(), checkpoint.progress
    name = f"{path.parent.name}/{path.name}" if path.name in (BEST, LAST) else path.name
    facts = [json.dumps(name), f"seed {checkpoint.spec['train']['seed']}"]
    counted = checkpoint.array("clock/steps").item() if "clock/steps" in checkpoint.names else 0
    if steps := progress.get("steps", counted):
        facts.append(f"step {steps:,.0f}")
    if progress.get("score") is not None:
        facts.append(f"score {progress['score']:.5g}")
    return f"Run: {', '.join(facts)}"


def _plant(experiment: Experiment) -> "Plant | None":
    """No other environment is made for an export: it may be gone, or be a real machine."""
    settings = experiment.spec["env"]
    if ".plants." not in BUILT_IN.get(settings["id"], "") or settings["wrappers"]:
        return None
    try:
        with experiment.environment.make() as env:
            plant: Any = env.unwrapped
    except UsageError as error:
        log.warning(f"The export states no sample time or signals, for want of the plant: {error}")
        return None
    return plant


def _actuators(plant: "Plant") -> Iterator[str]:
    """What stood between the policy and the plant, and so must in the firmware too."""
    for i, name in enumerate(plant.names.inputs):
        low, high = plant.input_limits[:, i]
        facts = [_range(low, high)]
        if np.isfinite(rate := plant.rate_limit[i]):
            facts.append(f"changes by at most {rate * plant.sample_time:g} a sample")
        if period := plant.pwm_period[i]:
            facts.append(f"PWM period {period:g} s")
        yield f"Actuator {json.dumps(name)}, yours to apply: {', '.join(facts)}"


def _observed(plant: "Plant") -> list[str]:
    meanings = np.full(len(plant.observation_names), "as measured", object)
    layout = plant.layout
    meanings[layout.errors] = "the target minus the measurement"
    meanings[layout.targets] = [f"trained {_range(*x)}" for x in plant.target_range.T]
    if plant.arguments["observe_input"]:
        ranges = (_range(*x) for x in plant.input_limits.T)
        meanings[layout.inputs] = [f"as applied a sample ago, {x}; 0 at first" for x in ranges]
    return meanings.tolist()


def _logged(layout: Layout, columns: Any) -> Signals:
    """The columns of a log, if `data` lists them."""
    lists = [columns.get(x.name) for x in layout.leaves] if isinstance(columns, dict) else [columns]
    names = [str(name) for listed in lists for name in np.ravel(listed or [])]
    ranges = [_range(*ends) for x in layout.leaves for ends in np.broadcast(x.low, x.high)]
    return _by_leaf(layout, names, ranges) if len(names) == layout.size else {}


def _by_leaf(layout: Layout, names: Sequence[str], meanings: Sequence[str]) -> Signals:
    values = list(zip(names, meanings, strict=True))
    return {leaf.path: values[leaf.start : leaf.stop] for leaf in layout.leaves}


def _range(low: float, high: float) -> str:
    return f"from {low:g} to {high:g}"


def _kind(leaf: Leaf) -> str:
    kind = "whole numbers" if leaf.discrete or leaf.integer else "numbers"
    return f"{kind} {_range(leaf.low.min(), leaf.high.max())}, shape {list(leaf.shape)}"
