"""A sweep's results: a table, two CSV files, a plot and the winning spec."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlgraph.compiler.references import portable_text
from rlgraph.sweeps.ranking import Standing
from rlgraph.training.files import write_atomically, write_text
from rlgraph.views.standings import RESULTS, TRIALS, basis, read_ranking
from rlgraph.views.statistics import CONFIDENCE
from rlgraph.views.text import csv_text

PLOT, WINNER = "results.png", "best.yaml"
FILES = RESULTS, TRIALS, PLOT, WINNER


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    metric: str
    standings: list[Standing]  # the best first
    checkpoint: str  # the one of each run that was scored

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        ranked_by = basis(self.metric, self.checkpoint)
        return f"{table(self.standings, self.metric)}\n\nRanked by the {ranked_by}."

    def _repr_html_(self) -> str | None:
        from rlgraph.views.tables import ranking_table

        ranking = read_ranking(self.folder)
        return ranking_table(ranking) if ranking else None


def write_report(sweep: Results) -> None:
    folder, standings = sweep.folder, sweep.standings
    axes = list(standings[0].setting.labels)
    results: list[list[Any]] = [
        ["rank", *axes, "iqm", "low", "high", "seeds", "failed", "metric", "checkpoint"]
    ]
    trials: list[list[Any]] = [["run", *axes, "seed", "score", "steps", "error"]]
    for rank, x in enumerate(standings, 1):
        labels = list(x.setting.labels.values())
        interval = x.interval or (None, None)
        counts = len(x.outcomes), x.failed
        results.append([rank, *labels, x.iqm, *interval, *counts, sweep.metric, sweep.checkpoint])
        for seed, outcome in x.outcomes.items():
            error = outcome.error and f"failed: {' '.join(outcome.error.split())}"
            row = [x.setting.folder(seed), *labels, seed, outcome.score, outcome.steps, error]
            trials.append(row)
    write_text(folder / RESULTS, csv_text(results))
    write_text(folder / TRIALS, csv_text(trials))
    if standings[0].iqm is not None:
        write_text(folder / WINNER, portable_text(standings[0].setting.spec, folder))
        _plot(folder)


def table(standings: Sequence[Standing], metric: str) -> str:
    """In aligned Markdown."""
    axes = standings[0].setting.labels
    rows = [["rank", *axes, f"{metric} (IQM)", f"{CONFIDENCE}% interval", "failed"]]
    for rank, x in enumerate(standings, 1):
        score = "" if x.iqm is None else f"{x.iqm:.5g}"
        interval = "{:.5g} to {:.5g}".format(*x.interval) if x.interval else ""
        failed = f"{x.failed} of {len(x.outcomes)}"
        rows.append([str(rank), *x.setting.labels.values(), score, interval, failed])
    rows = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _plot(folder: Path) -> None:
    from rlgraph.views.figures import render
    from rlgraph.views.ranking import ranking_figure

    if ranking := read_ranking(folder):
        picture = render(ranking_figure(ranking), "png")
        write_atomically(folder / PLOT, lambda path: path.write_bytes(picture))
