"""What a sweep varies, and the checked specs that follow from it."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment, Source, Spec, compile_spec
from rlgraph.compiler.player import Player
from rlgraph.errors import UsageError
from rlgraph.spec.document import Item, dump, parse, wrap
from rlgraph.sweeps.variants import UNNAMED
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.resume import compile_for_resume, compile_with_former_defaults
from rlgraph.views.standings import VARIANT

MAX_TRIALS = 100_000
Axes = Sequence[str] | Mapping[str, Any]  # as the command or as Python gives them
Values = dict[str, Item]  # by axis; the name of an axis is its keys, joined by +


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


@dataclass(frozen=True)
class Setting:
    number: int
    labels: dict[str, str]  # by axis: its value, as YAML
    spec: Spec  # resolved
    log: int | None = None  # the digest of its `data`

    @classmethod
    def of(cls, number: int, values: Values, experiment: Experiment) -> "Setting":
        return cls(number, _labels(values), experiment.spec)

    def folder(self, seed: int) -> str:
        parts = [f"{_last_key(axis)}={label}" for axis, label in self.labels.items()]
        name = _file_name("_".join(parts), 80)
        return "_".join(filter(None, (f"{self.number:03}", name, f"seed{seed}")))

    def seeds(self, count: int) -> range:
        return range(self.spec["train"]["seed"], self.spec["train"]["seed"] + count)

    def seeded(self, seed: int) -> Spec:
        return {**self.spec, "train": {**self.spec["train"], "seed": seed}}


def _file_name(text: str, length: int) -> str:
    return re.sub(r"[^\w.=+-]+", "_", text, flags=re.ASCII)[:length].strip("_")


def _last_key(axis: str) -> str:
    return axis.partition("+")[0].rpartition(".")[2]


def _labels(values: Values) -> dict[str, str]:
    return {axis: x.value if axis == VARIANT else label_of(x) for axis, x in values.items()}


def label_of(item: Item) -> str:
    """As YAML on one line. Text that a spreadsheet could take for a formula is quoted."""
    if isinstance(item.value, list):
        return f"[{', '.join(map(label_of, item.value))}]"
    if isinstance(item.value, dict):
        entries = (f"{label_of(item.holding(k))}: {label_of(v)}" for k, v in item.value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(item.value, str):
        plain = re.fullmatch(r"\w[\w./-]*", item.value) and "'" not in dump([item.value])
        return item.value if plain else json.dumps(item.value, ensure_ascii=False)
    return item.text or json.dumps(item.value).replace("Infinity", ".inf")


def grid_options(grids: Axes) -> list[str]:
    """Each axis as it is typed after --grid."""
    if not isinstance(grids, Mapping):
        return [grids] if isinstance(grids, str) else list(grids)
    options = []
    for axis, values in grids.items():
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise UsageError(f"the grid's {axis} needs a list of values, not {values!r}")
        options.append(f"{axis}={label_of(wrap(list(values), f'grid {axis}'))[1:-1]}")
    return options


def search_options(searches: Axes) -> list[str]:
    """Each axis as it is typed after --search."""
    if not isinstance(searches, Mapping):
        return grid_options(searches)
    options = []
    for axis, span in searches.items():
        match span:
            case [low, high] | [low, high, "log"]:
                options.append(f"{axis}={low}..{high}" + ":log" * (len(span) == 3))
            case _:
                raise UsageError(f"the search's {axis} needs (low, high) or (low, high, 'log')")
    return options


def parse_axes(
    grids: Iterable[str], searches: Iterable[str], fixed: Iterable[str]
) -> tuple[dict[str, list[Item]], dict[str, Range]]:
    taken = set(fixed)

    def split(option: str, argument: str, form: str) -> tuple[str, str]:
        axis, _, text = argument.partition("=")
        keys = [key.strip() for key in axis.split("+")]
        if not all(keys) or not text.strip():
            raise UsageError(f"{option} {argument}: write it as a.b={form}")
        for key in keys:
            if key == "train.seed":
                raise UsageError(f"{option} {key}: give --seeds N; --set train.seed is the first")
            if key == VARIANT:
                raise UsageError(f"{option} {key}: to compare specs, give the sweep several")
            if key in taken:
                raise UsageError(f"{option} {key}: that key is given twice; keep one")
            taken.add(key)
        return "+".join(keys), text

    grid, ranges = {}, {}
    for axis, text in (split("--grid", argument, "X,Y") for argument in grids):
        grid[axis] = parse(f"[{text}]", f"--grid {axis}", lines=False).value
        if not isinstance(grid[axis], list):
            raise UsageError(f"--grid {axis}={text}: write it as a.b=X,Y")
    for axis, text in (split("--search", argument, "LOW..HIGH") for argument in searches):
        ranges[axis] = _range(text, f"--search {axis}")
    return grid, ranges


def _range(text: str, where: str) -> Range:
    ends, log = text.removesuffix(":log").split(".."), text.endswith(":log")
    numbers = [parse(end, where, lines=False).value for end in ends]
    if len(numbers) != 2 or not all(type(x) in (int, float) and abs(x) < 1e300 for x in numbers):
        raise UsageError(f"{where}={text}: write the range as LOW..HIGH or LOW..HIGH:log")
    if not numbers[0] < numbers[1] or (log and numbers[0] <= 0):
        raise UsageError(f"{where}={text}: LOW must be below HIGH, and with :log above 0")
    return Range(numbers[0], numbers[1], log)


def combinations(grid: Mapping[str, Sequence[Item]]) -> list[Values]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


@dataclass(frozen=True)
class Base:
    """The specs that a sweep varies."""

    variants: Mapping[str, Source]
    overrides: Mapping[str, Any]
    former_defaults: bool = False  # to continue a sweep that began with them
    earlier: Sequence[
        Checkpoint
    ] = ()  # or of trials whose defaults to keep, one for each algorithm

    @property
    def axes(self) -> dict[str, list[Item]]:
        """Named specs are one more axis of the grid."""
        names = [Item(name, VARIANT) for name in self.variants if name != UNNAMED]
        return {VARIANT: names} if names else {}

    @property
    def files(self) -> list[Path]:
        return [Path(x) for x in self.variants.values() if isinstance(x, str | os.PathLike)]

    @property
    def name(self) -> str:
        if self.axes:
            return _file_name("-".join(self.variants), 40) or VARIANT
        return self.files[0].stem if self.files else VARIANT

    def compile(self, values: Values) -> Experiment:
        varied = {key: item for axis, item in values.items() for key in axis.split("+")}
        source = self.variants[varied.pop(VARIANT).value if self.axes else UNNAMED]
        compile = compile_with_former_defaults if self.former_defaults else compile_spec
        experiment = compile(source, overrides := {**self.overrides, **varied})
        stored = self.earlier_trial(experiment.spec)
        return compile_for_resume(source, overrides, stored) if stored else experiment

    def earlier_trial(self, spec: Spec) -> Checkpoint | None:
        kind = spec["algorithm"]["type"]
        return next((x for x in self.earlier if x.spec["algorithm"]["type"] == kind), None)

    def check(self, candidates: Sequence[Values], here: bool) -> list[Setting]:
        """Refuse all that `train` would refuse before its first step, and list every fault.

        Memory is checked only if the trials run `here`.
        """
        settings, metrics = [], set()
        faults: dict[str, str] = {}
        last: Experiment | None = None
        for number, values in enumerate(candidates):
            try:
                experiment = self.compile(values)
                if experiment.spec["train"]["init_from"]:
                    _check_origin(experiment)
                digest = _check_log(experiment, last) if experiment.spec["data"] else None
                if here:
                    Learner(experiment)
            except UsageError as error:
                where = f"with {describe(_labels(values))}: " if values else ""
                faults.setdefault(str(error), f"{where}{error}")
                continue
            settings.append(replace(Setting.of(number, values, experiment), log=digest))
            metrics.add(experiment.metric or "return")
            last = experiment
        if faults:
            raise UsageError("\n".join(faults.values()))
        if len(metrics) > 1:
            raise UsageError("these settings are scored in different ways; --set evaluate.metric")
        return settings


def _check_log(experiment: Experiment, last: Experiment | None) -> int:
    """Its digest. A log is not read again for the next setting."""

    def reading(x: Experiment) -> list[Any]:
        return [x.spec["data"], x.spec["env"], x.interface]

    if last and reading(last) == reading(experiment):
        experiment.log = last.log
    if not experiment.has_env and (
        experiment.model.critic_nodes or not experiment.spec["evaluate"]
    ):
        problem = "missing; only bc's fit to held-out episodes can rank trials without one"
        experiment.faults.add(("env",), problem)
        experiment.faults.check()
    return experiment.logged.log.digest


def _check_origin(experiment: Experiment) -> None:
    from rlgraph.engine.machine import Machine
    from rlgraph.training.warm_start import start_from

    weights = experiment.model.weights.variables(experiment.model.nodes)
    machine = Machine(Player(experiment, sample=False).programs, extra=weights)
    start_from(experiment.spec["train"]["init_from"], experiment, machine)


def require_distinct(settings: Iterable[Setting]) -> None:
    seen: dict[str, Setting] = {}
    for setting in settings:
        if (first := seen.setdefault(json.dumps(setting.spec), setting)) is not setting:
            both = f"{describe(first.labels)} and {describe(setting.labels)}"
            raise UsageError(f"{both} give the same spec; keep one")


def describe(labels: Mapping[str, str]) -> str:
    return " ".join(f"{axis}={label}" for axis, label in labels.items())
