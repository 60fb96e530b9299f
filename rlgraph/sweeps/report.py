"""A sweep's results: a table, two CSV files, a plot and the winning spec."""

import csv
import io
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rlgraph.compiler.references import portable_text
from rlgraph.sweeps.ranking import CONFIDENCE, Standing
from rlgraph.training.files import write_atomically, write_text

RESULTS, TRIALS, PLOT, WINNER = FILES = "results.csv", "trials.csv", "results.png", "best.yaml"
PLOTTED = 40  # settings, at most


def write_report(folder: Path, standings: Sequence[Standing], metric: str) -> None:
    axes = list(standings[0].setting.labels)
    results: list[list[Any]] = [["rank", *axes, "iqm", "low", "high", "seeds", "failed", "metric"]]
    trials: list[list[Any]] = [["run", *axes, "seed", "score", "steps", "error"]]
    for rank, x in enumerate(standings, 1):
        labels = list(x.setting.labels.values())
        interval = x.interval or (None, None)
        results.append([rank, *labels, x.iqm, *interval, len(x.outcomes), x.failed, metric])
        for seed, outcome in x.outcomes.items():
            error = outcome.error and f"failed: {' '.join(outcome.error.split())}"
            row = [x.setting.folder(seed), *labels, seed, outcome.score, outcome.steps, error]
            trials.append(row)
    write_text(folder / RESULTS, _csv(results))
    write_text(folder / TRIALS, _csv(trials))
    if standings[0].iqm is not None:
        write_text(folder / WINNER, portable_text(standings[0].setting.spec, folder))
        write_atomically(folder / PLOT, lambda path: _plot(standings, metric, path))


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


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


def _plot(standings: Sequence[Standing], metric: str, path: Path) -> None:
    from matplotlib.figure import Figure

    shown = standings[:PLOTTED]
    figure = Figure((9, 1.8 + 0.32 * len(shown)), dpi=120, layout="constrained")
    axes, names = figure.subplots(), []
    for row, x in enumerate(shown):
        seeds = axes.plot(x.scores, [row] * len(x.scores), "|", color="0.25", zorder=3)
        if x.interval:
            axes.hlines(row, *x.interval, linewidth=7, alpha=0.3, color="C0")
        mean = axes.plot([] if x.iqm is None else [x.iqm], [row] * (x.iqm is not None), "oC0")
        name = textwrap.shorten(",  ".join(x.setting.labels.values()), 50) or "the spec"
        names.append(name + f" ({x.failed} failed)" * bool(x.failed))
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=metric.replace("_", " "))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    rest = f" (the best {PLOTTED} of {len(standings)})" * (len(standings) > PLOTTED)
    title = textwrap.fill(",  ".join(shown[0].setting.labels) + rest, 90)
    figure.suptitle(title, x=0.01, ha="left", fontsize="medium", parse_math=False)
    legend = [f"interquartile mean, with its {CONFIDENCE}% interval", "one seed"]
    figure.legend([*mean, *seeds], legend, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, format="png")
