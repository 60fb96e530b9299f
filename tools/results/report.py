"""The tables and charts that every section of the page is made of."""

import math
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .entry import DOCS, Result

COLUMNS = 3


def number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    whole = isinstance(value, int) or not 1e-9 < abs(value) < math.inf
    places = 0 if whole else max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{min(places, 4)}f}".replace("-", "−")


def numbers(values: Iterable[float]) -> str:
    return ", ".join(map(number, values))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def score_table(results: Sequence[Result]) -> str:
    header = ["Run", "Median", "Goal", "Each seed", "Steps", "Seconds"]
    return table(header, map(_score_row, results))


def _score_row(result: Result) -> list[str]:
    goal, score = result.entry.goal, result.median()
    outcome = verdict(score >= (goal or 0)) if result.complete else "**seeds missing**"
    return [
        result.title,
        f"**{number(score)}** ± {number(result.median('error'))}",
        "" if goal is None else f"{goal:,g}: {outcome}".replace("-", "−"),
        numbers(result.each("score")),
        number(result.median("steps")),
        number(result.median("wall_seconds")),
    ]


def panels(count: int) -> tuple[Figure, list[Axes]]:
    rows, columns = math.ceil(count / COLUMNS), min(count, COLUMNS)
    figure = Figure(figsize=(3.8 * columns, 2.7 * rows), layout="constrained")
    every = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in every:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, every


def image(figure: Figure, name: str, text: str) -> str:
    """Save the figure beside the page, and return the Markdown that shows it."""
    path = f"img/results/{name}.png"
    (DOCS / path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(DOCS / path, dpi=90)
    return f"![{text}]({path})"


def curves(results: Sequence[Result], name: str) -> str:
    """A panel for each result and a colour for each seed."""
    figure, every = panels(len(results))
    for axes, result in zip(every, results, strict=True):
        for index, run in enumerate(result.runs):
            for curve, style in (("training", "-"), ("evaluations", ".")):
                points = [point[0] for point in run[curve]], [point[1] for point in run[curve]]
                axes.plot(*points, style, color=f"C{index}", linewidth=1, markersize=4)
        if result.entry.goal is not None:
            axes.axhline(result.entry.goal, color="black", linestyle="--", linewidth=0.8)
        axes.set_title(result.title.replace("`", ""), loc="left", fontsize=10)
        axes.set_xlabel("steps", fontsize=8)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return image(figure, name, "Learning curves")
