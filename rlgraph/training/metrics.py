"""The rows of metrics.csv. The checkpoint holds them too, so resuming rewrites the file exactly."""

import csv
import io
import math
from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.engine.machine import Machine
from rlgraph.errors import RunError, import_extra
from rlgraph.training.files import write_text
from rlgraph.training.folder import METRICS, TENSORBOARD

VALUES, BLANKS = PREFIXES = "metrics/", "metrics_blank/"  # of a column's arrays in a checkpoint
COUNTS = ("step", "episodes", "updates")
SCORES = ("return", "length", "reward_per_step", "eval_return", "eval_reward_per_step")


def default_interval(steps: int) -> int:
    """Rows thin out as a run grows, the same way whatever its budget."""
    return max(1000, 10 ** (len(str(steps)) - 3))


class Metrics:
    def __init__(self, learner: Learner, machine: Machine, tensorboard: bool) -> None:
        self.learner, self.machine = learner, machine
        reported = [name for names in learner.context.reports for name in names]
        names = [*COUNTS, *SCORES, *reported, *(f"info.{key}" for key in learner.info_keys)]
        self.columns = {name: array("d") for name in names}
        self.tensorboard = import_extra("tensorboardX", "tensorboard") if tensorboard else None
        self.writer: Any = None
        self._latest: dict[str, float] = {}

    def latest(self, name: str) -> float | None:
        """The last value in a column that is not blank."""
        return self._latest.get(name)

    def arrays(self) -> dict[str, np.ndarray]:
        """Blanks are NaN only in memory, so that a NaN in a checkpoint always means damage."""
        arrays = {}
        for name, column in self.columns.items():
            blank = arrays[BLANKS + name] = np.isnan(column)
            arrays[VALUES + name] = np.where(blank, 0.0, column)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        missing = np.full(len(arrays[VALUES + "step"]), np.nan)
        stored = [name.removeprefix(VALUES) for name in arrays if name.startswith(VALUES)]
        for name in dict.fromkeys([*self.columns, *stored]):
            blank = arrays.get(BLANKS + name, False)
            column = np.where(blank, np.nan, arrays.get(VALUES + name, missing))
            self.columns[name] = array("d", column)
            if (written := column[~np.isnan(column)]).size:
                self._latest[name] = written[-1].item()

    def open(self, folder: Path) -> None:
        self.path = folder / METRICS
        rows = (map(_text, row) for row in zip(*self.columns.values(), strict=True))
        write_text(self.path, _csv([self.columns, *rows]))
        if self.tensorboard:
            after = int(self.latest("step") or 0) + 1
            self.writer = self.tensorboard.SummaryWriter(
                str(folder / TENSORBOARD), purge_step=after, filename_suffix=f".{after}"
            )

    def close(self) -> None:
        if self.writer:
            self.writer.close()

    def add_row(self, scores: Mapping[str, float]) -> None:
        """A row holds the means since the one before it."""
        row = {k: float(v) for k, v in {**self._means(), **scores}.items() if not math.isnan(v)}
        self._latest |= row
        for name, column in self.columns.items():
            column.append(row.get(name, math.nan))
        self._append(_csv([[_text(column[-1]) for column in self.columns.values()]]).encode())
        for name, value in row.items() if self.writer else ():
            if name != "step":
                self.writer.add_scalar(name, value, int(row["step"]))

    def _append(self, line: bytes) -> None:
        """One write, undone if the disk takes only part of it."""
        try:
            with self.path.open("ab", buffering=0) as file:
                end = file.tell()
                if file.write(line) != len(line):
                    file.truncate(end)
                    raise OSError("the disk is full")
        except OSError as error:
            raise RunError(f"cannot write {self.path}: {error.strerror or error}") from None

    def _means(self) -> dict[str, float]:
        learner, machine, clock = self.learner, self.machine, self.learner.clock

        def drained(variable: Any) -> np.ndarray:
            values = machine[variable].copy()
            machine[variable][...] = 0.0
            return values

        counts = (clock.steps, clock.episodes, clock.updates)
        row = {name: machine[count].item() for name, count in zip(COUNTS, counts, strict=True)}
        steps, episodes = (row[name] - (self.latest(name) or 0) for name in COUNTS[:2])
        with np.errstate(invalid="ignore"):
            row["return"] = drained(learner.tally.sums["return"]).sum() / episodes
            row["length"] = drained(learner.tally.sums["length"]).sum() / episodes
            row["reward_per_step"] = drained(learner.tally.sums["reward"]).sum() / steps
            for names, variable in learner.context.reports.items():
                sums = drained(variable)
                row.update(zip(names, sums[:-1] / sums[-1], strict=True))
            if learner.info_keys:
                means = drained(learner.tally.info_sums).sum(0) / drained(
                    learner.tally.info_counts
                ).sum(0)
                row.update(zip((f"info.{key}" for key in learner.info_keys), means, strict=True))
        return row


def _text(value: float) -> str:
    return "" if math.isnan(value) else str(int(value)) if value.is_integer() else f"{value:.8g}"


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
