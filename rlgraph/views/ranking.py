"""A sweep's ranking, as a figure."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlgraph.views.drawing import INK
from rlgraph.views.figures import styled
from rlgraph.views.standings import Ranking
from rlgraph.views.statistics import CONFIDENCE
from rlgraph.views.style import PALETTE
from rlgraph.views.text import wrapped

MAX_SETTINGS = 40
MEAN: Any = {"color": PALETTE[0], "marker": "o", "linestyle": ""}
SEED: Any = {"color": INK, "marker": "|", "linestyle": "", "markersize": 7}
INTERVAL: Any = {"color": PALETTE[0], "linewidth": 8, "alpha": 0.25}


@styled()
def ranking_figure(ranking: Ranking) -> Figure:
    shown = ranking.entries[:MAX_SETTINGS]
    names = [
        wrapped((", ".join(x.labels) or "the spec") + f" ({x.failed} failed)" * bool(x.failed), 50)
        for x in shown
    ]
    rest = f" (the best {len(shown)} of {len(ranking.entries)})" * (shown != ranking.entries)
    title = wrapped(", ".join(ranking.axes) + rest, 100)
    row_height = 0.32 + 0.14 * max(name.count("\n") for name in names)
    height = 1.2 + 0.17 * title.count("\n") + row_height * len(shown)
    figure = Figure((9, height), layout="constrained")
    axes = figure.subplots()
    for row, x in enumerate(shown):
        if x.interval:
            axes.hlines(row, *x.interval, **INTERVAL)
        if x.iqm is not None:
            axes.plot(x.scores, [row] * len(x.scores), **SEED)
            axes.plot(x.iqm, row, **MEAN)
    axes.set_yticks(range(len(shown)), names)
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=ranking.basis)
    figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold")
    figure.legend(
        [Line2D([], [], **style) for style in (MEAN, INTERVAL, SEED)],
        ["interquartile mean", f"its {CONFIDENCE}% interval", "one seed"],
        loc="outside lower center",
        ncols=3,
        handletextpad=0.8,
        columnspacing=2,
    )
    return figure
