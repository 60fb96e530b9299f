"""The tables and charts that every section of the page is made of."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ..markdown import number, numbers, table
from .entry import DOCS, Result

COLUMNS = 3


def score_table(results: Sequence[Result], budgets: Mapping[str, int] | None = None) -> str:
    header = ["Run", "Median", "Reference", "Each seed", "Steps", "Seconds"]
    return table(header, (_score_row(x, (budgets or {}).get(x.entry.name)) for x in results))


def _score_row(result: Result, budget: int | None) -> list[str]:
    reference = result.entry.reference
    return [
        result.title,
        f"**{number(result.median())}** ± {number(result.median('error'))}",
        f"{reference.score:,g} ({reference.source})".replace("-", "−") if reference else "–",
        numbers(result.each("score")) + ("" if result.complete else " (**seeds missing**)"),
        number(result.median("steps")) + (f" of {budget:,}" if budget else ""),
        number(result.median("seconds")),
    ]


def shortfalls(results: Sequence[Result]) -> str:
    """A sentence that names the runs with seeds below their reference; empty if there are none."""
    short = [
        f"{x.title} on {x.seeds_below_reference} of {len(x.runs)} seeds"
        for x in results
        if x.entry.reference and x.seeds_below_reference
    ]
    return f"Below the reference: {'; '.join(short)}." if short else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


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
        if reference := result.entry.reference:
            axes.axhline(reference.score, color="black", linestyle="--", linewidth=0.8)
        axes.set_title(result.title.replace("`", ""), loc="left", fontsize=10)
        axes.set_xlabel("steps", fontsize=8)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return image(figure, name, "Learning curves")
