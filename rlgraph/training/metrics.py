"""The rows of metrics.csv. The checkpoint holds them too, so resuming rewrites the file exactly."""

import csv
import io
import math
from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.run_settings import INFO
from rlgraph.engine.machine import Machine
from rlgraph.errors import RunError
from rlgraph.graph.tensor import Variable
from rlgraph.nn.offline import Offline
from rlgraph.training.drivers.base import SUCCESS
from rlgraph.training.files import write_text
from rlgraph.training.folder import METRICS
from rlgraph.training.tensorboard import TensorBoard

VALUES, BLANKS = PREFIXES = "metrics/", "metrics_blank/"  # of a column's arrays in a checkpoint
COUNTS = ("step", "episodes", "updates")
SUCCESS_RATES = ("success_rate", "eval_success_rate")  # in the file only once they have a value
SCORES = (
    *("return", "length", "reward_per_step", "eval_return", "eval_reward_per_step"),
    *("terminated", "eval_length", "eval_episodes", "eval_terminated", *SUCCESS_RATES),
)


class Metrics:
    """Rows stay in memory until `open` gives them a folder."""

    def __init__(
        self, learner: Learner, machine: Machine, tensorboard: bool, metric: str | None
    ) -> None:
        self.learner, self.machine = learner, machine
        reported = [name for names in learner.context.reports for name in names]
        names = [*COUNTS, *SCORES, *reported, *(INFO + key for key in learner.info_keys)]
        names += [f"eval_{metric}"] if metric else []
        self.columns = {name: array("d") for name in names}
        self.tensorboard = TensorBoard() if tensorboard else None
        self.path: Path | None = None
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
        self._rewrite(self.path)
        if self.tensorboard:
            self.tensorboard.open(folder)
            for values in zip(*self.columns.values(), strict=True):
                self.tensorboard.add_row(_without_blanks(zip(self.columns, values, strict=True)))

    def close(self) -> None:
        if self.tensorboard:
            self.tensorboard.close()

    def add_row(self, scores: Mapping[str, float]) -> None:
        """A row holds the means since the one before it."""
        row, header = _without_blanks((self._means() | dict(scores)).items()), self._header()
        self._latest |= row
        for name, column in self.columns.items():
            column.append(row.get(name, math.nan))
        if self.path is None:
            return
        if self._header() == header:
            line = ",".join([_text(row[name]) if name in row else "" for name in header])
            _append(self.path, f"{line}\n".encode())
        else:
            self._rewrite(self.path)
        if self.tensorboard:
            self.tensorboard.add_row(row)

    def _header(self) -> list[str]:
        return [name for name in self.columns if name not in SUCCESS_RATES or name in self._latest]

    def _rewrite(self, path: Path) -> None:
        header = self._header()
        rows = zip(*(self.columns[name] for name in header), strict=True)
        write_text(path, _csv([header, *(map(_text, row) for row in rows)]))

    def _means(self) -> dict[str, float]:
        learner, machine = self.learner, self.machine
        clock, tally = learner.clock, learner.tally

        def drained(variable: Variable) -> list[float]:
            """As a list: a row comes every millisecond, and NumPy is slow on a few numbers."""
            array = machine[variable]
            values = array.ravel().tolist()
            array.fill(0.0)
            return values

        counts = (clock.steps, clock.episodes, clock.updates)
        row = {name: machine[count].item() for name, count in zip(COUNTS, counts, strict=True)}
        steps, episodes = (row[name] - (self.latest(name) or 0) for name in COUNTS[:2])
        totals = {name: sum(drained(variable)) for name, variable in tally.sums.items()}
        row |= {name: _mean(totals[name], episodes) for name in ("return", "length")}
        if not isinstance(learner.algorithm, Offline):
            row["reward_per_step"] = _mean(totals["reward"], steps)
        row["terminated"] = totals["terminated"] if episodes else math.nan
        for names, variable in learner.context.reports.items():
            *sums, count = drained(variable)
            row |= {name: _mean(total, count) for name, total in zip(names, sums, strict=True)}
        if keys := learner.info_keys:
            sums, given = drained(tally.info_sums), drained(tally.info_counts)
            for i, key in enumerate(keys):
                row[INFO + key] = _mean(sum(sums[i :: len(keys)]), sum(given[i :: len(keys)]))
        # Some environments give the key only when they succeed, so all episodes count.
        if totals["success_given"] or "success_rate" in self._latest:
            row["success_rate"] = _mean(totals["success"], episodes)
            if SUCCESS in keys:
                row[INFO + SUCCESS] = row["success_rate"]
        return row


def _mean(total: float, count: float) -> float:
    return total / count if count else math.nan


def _without_blanks(row: Iterable[tuple[str, float]]) -> dict[str, float]:
    return {name: float(value) for name, value in row if not math.isnan(value)}


def _append(path: Path, line: bytes) -> None:
    """One write, undone if the disk takes only part of it."""
    try:
        with path.open("ab", buffering=0) as file:
            end = file.tell()
            if file.write(line) != len(line):
                file.truncate(end)
                raise OSError("the disk is full")
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None


def _text(value: float) -> str:
    return "" if math.isnan(value) else str(int(value)) if value.is_integer() else f"{value:.8g}"


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
