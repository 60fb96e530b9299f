"""Finds run folders, and reads them."""

import copy
import csv
import json
import os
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
from rlgraph.views.text import env_name, visible

SEED = "train.seed"
LEADING_KEYS = ("env.id", "algorithm.type")
MAX_POINTS = 400  # of one curve

Series = tuple[np.ndarray, np.ndarray]  # steps and values


@dataclass
class SavedRun:
    folder: Path
    found_in: Path | None = None  # the path that the user gave
    window: int = 1  # how many points each point of a curve averages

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
        log = None if self.settings.get("env.id") else self.settings.get("data.path")
        return f"{visible(algorithm)} on {visible(Path(log).name) if log else env_name(env)}"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Empty until the run has ended."""
        path = self.folder / SUMMARY
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (OSError, TypeError, ValueError) as error:
            raise UsageError(f"cannot read {path}: {error}") from None

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """metrics.csv, with NaN for a blank. It may be large, so it is not kept."""
        path = self.folder / METRICS
        try:
            return _read_columns(path)
        except (OSError, ValueError, csv.Error) as error:
            raise UsageError(f"{path} is not a file of metrics ({error!r})") from None

    @cached_property
    def curves(self) -> dict[str, Series]:
        """Each metric that has a value. Terminations are shares of the episodes."""
        columns = self.columns
        steps = columns.pop("step")
        columns |= _terminated_shares(columns)
        return {
            name: _thinned(steps[at], _smoothed(values[at], self.window))
            for name, values in columns.items()
            if (at := np.isfinite(values) & np.isfinite(steps)).any()
        }


Groups = Mapping[str, Sequence[SavedRun]]  # the runs of each setting, by its label


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    with path.open(encoding="utf-8-sig") as file:
        names = next(csv.reader(file), ["step"])
        if "step" not in names:
            raise ValueError("it has no column step")
        # A run that is going on may be amid its last row.
        whole = (line for line in file if line.count(",") == len(names) - 1)
        rows = [
            f",{x.rstrip()},".replace(",,", ",nan,").replace(",,", ",nan,")[1:-1] for x in whole
        ]
    values = np.loadtxt(rows, delimiter=",", ndmin=2) if rows else np.empty((0, len(names)))
    return dict(zip(names, values.T, strict=True))


def _terminated_shares(columns: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    for name, total in (("terminated", "episodes"), ("eval_terminated", "eval_episodes")):
        if name in columns and total in columns:
            episodes = columns[total]
            if total == "episodes":  # This column counts from the start of the run.
                episodes = np.diff(episodes, prepend=0)
            yield name, columns[name] / np.where(episodes > 0, episodes, np.nan)


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    """The mean of the window around each point, as far as the curve reaches."""
    if window == 1:
        return values
    kernel = np.ones(min(window, 2 * len(values)))
    start = (len(kernel) - 1) // 2
    sums, counts = (np.convolve(x, kernel)[start:] for x in (values, np.ones(len(values))))
    return (sums / counts)[: len(values)]


def _thinned(steps: np.ndarray, values: np.ndarray) -> Series:
    """The means over equal stretches of steps, if there are too many points to see."""
    if len(steps) <= MAX_POINTS:
        return steps, values
    edges = np.linspace(steps[0], steps[-1], MAX_POINTS, endpoint=False)
    starts = np.unique(np.searchsorted(steps, edges))
    counts = np.diff(starts, append=len(steps))
    return np.add.reduceat(steps, starts) / counts, np.add.reduceat(values, starts) / counts


def _flatten(value: Any, path: tuple = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(x, dict) for x in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(member, (*path, str(key)))
    else:
        yield ".".join(path), value


def find_runs(paths: Sequence[Path], window: int = 1) -> list[SavedRun]:
    """The run folders at or below these paths, each once."""
    if not paths:
        raise UsageError("give at least one run folder")
    runs: dict[Path, SavedRun] = {}
    for path in paths:
        found = [Path(x) for x, _, files in os.walk(path) if {SPEC, METRICS} <= set(files)]
        if not found:
            raise UsageError(
                f"{path} is no folder with a run ({SPEC} and {METRICS}) in or below it"
            )
        for folder in sorted(found):
            runs.setdefault(folder.resolve(), SavedRun(folder, path, window))
    return list(runs.values())
