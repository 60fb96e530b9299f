"""Reads the ranking that a finished sweep leaves in its folder."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlgraph.errors import UsageError
from rlgraph.views.text import from_cell

RECORD, RESULTS, TRIALS = "sweep.json", "results.csv", "trials.csv"
VARIANT = "spec"  # the axis whose values are the names of specs


@dataclass
class Entry:
    labels: tuple[str, ...]  # its value on each axis
    iqm: float | None
    interval: tuple[float, float] | None
    seeds: int
    failed: int
    scores: list[float] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # the names of their folders


@dataclass(frozen=True)
class Ranking:
    folder: Path
    axes: Sequence[str]
    metric: str
    checkpoint: str | None  # The first release did not write it down.
    entries: Sequence[Entry]  # the best first

    def name(self, entry: Entry) -> str:
        pairs = zip(self.axes, entry.labels, strict=True)
        return ", ".join(label if axis == VARIANT else f"{axis}={label}" for axis, label in pairs)

    @property
    def basis(self) -> str:
        return basis(self.metric, self.checkpoint)


def basis(metric: str, checkpoint: str | None) -> str:
    return metric + (f" of each run's {checkpoint} checkpoint" if checkpoint else "")


def read_ranking(folder: Path) -> Ranking | None:
    """None unless a sweep has finished there."""
    if not all((folder / name).is_file() for name in (RECORD, RESULTS, TRIALS)):
        return None
    try:
        results, trials = _rows(folder / RESULTS), _rows(folder / TRIALS)
        header = list(results[0])
        axes, entries = header[1 : header.index("iqm")], {}
        for row in results:
            labels = tuple(row[axis] for axis in axes)
            entries[labels] = Entry(
                labels,
                iqm=float(row["iqm"]) if row["iqm"] else None,
                interval=(float(row["low"]), float(row["high"])) if row["low"] else None,
                seeds=int(row["seeds"]),
                failed=int(row["failed"]),
            )
        for row in trials:
            entry = entries[tuple(row[axis] for axis in axes)]
            entry.runs.append(row["run"])
            entry.scores += [float(row["score"])] if row["score"] else []
        first = results[0]
        return Ranking(folder, axes, first["metric"], first.get("checkpoint"), [*entries.values()])
    except (OSError, ValueError, LookupError, csv.Error) as error:
        raise UsageError(
            f"cannot read {RESULTS} and {TRIALS} in {folder} ({error!r}); "
            "the sweep's command writes them again"
        ) from None


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return [dict(zip(header, map(from_cell, row), strict=True)) for row in rows]
