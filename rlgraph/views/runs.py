"""Finds run folders, reads them, and groups those that differ only in their seed."""

import copy
import csv
import itertools
import json
import math
import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.references import anchor_paths, portable
from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.training.folder import METRICS, SPEC, SUMMARY
from rlgraph.views.text import brief, env_name, visible

SEED = "train.seed"
LEADING_KEYS = ("env.id", "algorithm.type")
MAX_LABEL_KEYS = 4
MAX_POINTS = 400  # of one curve

Series = tuple[np.ndarray, np.ndarray]  # steps and values


@dataclass
class SavedRun:
    folder: Path

    @cached_property
    def spec(self) -> dict[str, Any]:
        spec = document.read(self.folder / SPEC).plain()
        if not isinstance(spec, dict):
            raise UsageError(f"{self.folder / SPEC} is not a spec")
        return spec

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The spec by dotted key. Paths start from the working folder, so that runs compare."""
        spec = copy.deepcopy(self.spec)
        anchor_paths(spec, self.folder / SPEC, {})
        return dict(_flatten(portable(spec, Path())))

    @property
    def name(self) -> str:
        env, algorithm = (str(self.settings.get(key)) for key in LEADING_KEYS)
        return f"{visible(algorithm)} on {env_name(env)}"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Empty until the run has ended."""
        path = self.folder / SUMMARY
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (OSError, TypeError, ValueError) as error:
            raise UsageError(f"cannot read {path}: {error}") from None

    @cached_property
    def curves(self) -> dict[str, Series]:
        """Each metric that has a value. Terminations are shares of the episodes."""
        path = self.folder / METRICS
        try:
            columns = _read_columns(path)
            steps = columns.pop("step")
            columns |= _terminated_shares(columns)
        except (OSError, ValueError, KeyError, csv.Error) as error:
            raise UsageError(f"{path} is not a file of metrics ({error!r})") from None
        known = {name: np.isfinite(values) for name, values in columns.items()}
        return {k: _thinned(steps[at], columns[k][at]) for k, at in known.items() if at.any()}


Groups = Mapping[str, Sequence[SavedRun]]  # the runs of each setting, by its label


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows, values = csv.reader(file), array("d")
        names = next(rows, ["step"])
        for row in rows:
            if len(row) == len(names):  # A run that is going on may be amid its last row.
                values.extend([float(cell) if cell else math.nan for cell in row])
    return dict(zip(names, np.reshape(values, (-1, len(names))).T, strict=True))


def _terminated_shares(columns: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    for name, total in (("terminated", "episodes"), ("eval_terminated", "eval_episodes")):
        if name in columns:
            episodes = columns[total]
            if total == "episodes":  # This column counts from the start of the run.
                episodes = np.diff(episodes, prepend=0)
            yield name, columns[name] / np.where(episodes > 0, episodes, np.nan)


def _thinned(steps: np.ndarray, values: np.ndarray) -> Series:
    """The means over equal stretches of steps, if there are too many points to see."""
    if len(steps) <= MAX_POINTS:
        return steps, values
    counts = np.histogram(steps, MAX_POINTS)[0]
    x, y = (np.histogram(steps, MAX_POINTS, weights=w)[0][counts > 0] for w in (steps, values))
    return x / counts[counts > 0], y / counts[counts > 0]


def _flatten(value: Any, path: tuple = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(x, dict) for x in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(member, (*path, str(key)))
    else:
        yield ".".join(path), value


def find_runs(paths: Sequence[Path]) -> list[SavedRun]:
    """The run folders at or below these paths, each once."""
    runs: dict[Path, SavedRun] = {}
    for path in paths:
        found = sorted(Path(x) for x, _, files in os.walk(path) if {SPEC, METRICS} <= set(files))
        if not found:
            raise UsageError(
                f"{path} is no folder with a run ({SPEC} and {METRICS}) in or below it"
            )
        for folder in found:
            runs.setdefault(folder.resolve(), SavedRun(folder))
    return list(runs.values())


def grouped(runs: Sequence[SavedRun]) -> dict[str, list[SavedRun]]:
    """The runs of each setting, labelled by the keys that differ or, if many do, by name."""
    by_setting: dict[str, list[SavedRun]] = {}
    for run in runs:
        setting = sorted((k, v) for k, v in run.settings.items() if k != SEED)
        by_setting.setdefault(repr(setting), []).append(run)
    groups = list(by_setting.values())
    keys = _differing_keys([first.settings for first, *_ in groups])
    labels = [
        ", ".join(f"{visible(k)}={brief(first.settings[k])}" for k in keys if k in first.settings)
        or first.name
        for first, *_ in groups
    ]
    if len(keys) > MAX_LABEL_KEYS or len(set(labels)) < len(labels):
        labels = [f"{_folder_name(members, runs)}: {members[0].name}" for members in groups]
    return dict(zip(labels, groups, strict=True))


def _differing_keys(settings: list[dict[str, Any]]) -> list[str]:
    known = dict.fromkeys([*LEADING_KEYS, *(key for x in settings for key in x if key != SEED)])
    return [key for key in known if len({repr(x.get(key, ...)) for x in settings}) > 1]


def _folder_name(members: Sequence[SavedRun], runs: Sequence[SavedRun]) -> str:
    """The folder that holds just these runs, or else the first one's, without what all share."""
    own, every = ([run.folder.resolve().parts for run in x] for x in (members, runs))
    name = _shared(own)
    if sum(parts[: len(name)] == name for parts in every) > len(own):
        name = own[0]
    return visible("/".join(name[len(_shared(every)) :]) or name[-1])


def _shared(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The parts that all begin with. Unlike os.path.commonpath, it takes several drives."""
    levels = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return tuple(names[0] for names in levels)
