"""Finds run folders, reads them, and groups those that differ only in their seed."""

import csv
import json
import math
import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.training.folder import METRICS, SPEC, SUMMARY
from rlgraph.views.text import brief, visible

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
        """The spec by dotted key."""
        return dict(_flatten(self.spec))

    @property
    def name(self) -> str:
        env, algorithm = (visible(str(self.settings.get(key))) for key in LEADING_KEYS)
        return f"{algorithm} on {Path(env).name if '.py:' in env else env}"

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
        """Each metric that has a value."""
        path = self.folder / METRICS
        try:
            columns = _read_columns(path)
            steps = columns.pop("step")
        except (OSError, ValueError, KeyError, csv.Error) as error:
            raise UsageError(f"{path} is not a file of metrics ({error!r})") from None
        known = {name: np.isfinite(values) for name, values in columns.items()}
        return {k: _thinned(steps[at], columns[k][at]) for k, at in known.items() if at.any()}


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    with path.open(encoding="utf-8", newline="") as file:
        rows, values = csv.reader(file), array("d")
        names = next(rows, ["step"])
        for row in rows:
            if len(row) == len(names):  # A run that is going on may be amid its last row.
                values.extend([float(cell) if cell else math.nan for cell in row])
    return dict(zip(names, np.reshape(values, (-1, len(names))).T, strict=True))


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
    """The runs of each setting, under a label made of the keys that tell the settings apart."""
    groups: dict[str, list[SavedRun]] = {}
    for run in runs:
        setting = sorted((k, v) for k, v in run.settings.items() if k != SEED)
        groups.setdefault(repr(setting), []).append(run)
    keys = _telling_keys([members[0].settings for members in groups.values()])
    labelled: dict[str, list[SavedRun]] = {}
    for members in groups.values():
        first = members[0]
        parts = [f"{visible(k)}={brief(first.settings[k])}" for k in keys if k in first.settings]
        label = ", ".join(parts) or first.name
        labelled[f"{label} ({visible(str(first.folder))})" if label in labelled else label] = (
            members
        )
    return labelled


def _telling_keys(settings: list[dict[str, Any]]) -> list[str]:
    """The keys that differ; if they are many, only enough of them to tell all settings apart."""

    def kinds(keys: list[str]) -> int:
        return len({repr([x.get(key, ...) for key in keys]) for x in settings})

    known = dict.fromkeys([*LEADING_KEYS, *(key for x in settings for key in x)])
    differing = [key for key in known if key != SEED and kinds([key]) > 1]
    if len(differing) <= MAX_LABEL_KEYS:
        return differing
    enough = [key for key in differing if key in LEADING_KEYS]
    for key in sorted(differing, key=lambda key: sum(key not in x for x in settings)):
        if kinds([*enough, key]) > kinds(enough):
            enough.append(key)
    return enough
