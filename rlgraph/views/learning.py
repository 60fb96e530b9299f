"""Learning curves: of one run, or of several settings with bands over their seeds."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rlgraph.views.figures import Section, legend_above
from rlgraph.views.panels import DIAGNOSTICS, EVAL, MAX_BANDS, SHARES, Curve, Panels
from rlgraph.views.runs import Groups
from rlgraph.views.statistics import CONFIDENCE
from rlgraph.views.style import FEW_POINTS, PALETTE
from rlgraph.views.text import visible


def curve_sections(groups: Groups, panels: Panels, omitted: int = 0) -> list[Section]:
    """The scores and losses, and below them the diagnostics in smaller panels."""
    runs, colours = sum(map(len, groups.values())), colours_of(list(groups))
    title, legend = next(iter(groups)), {}
    if runs > 1:
        band = f", and its {CONFIDENCE}% interval" * (len(groups) <= MAX_BANDS)
        title = f"{runs} runs" + f": the interquartile mean of the seeds{band}" * (
            runs > len(groups)
        )
        for label, members in groups.items():
            legend[label + f"  ({len(members)} seeds)" * (len(members) > 1)] = colours[label]
        if unfinished := sum(not run.summary for members in groups.values() for run in members):
            title += f" ({unfinished} unfinished)"
    if omitted or not panels:
        title += f" ({omitted} more metrics are left out)" if panels else ": no metrics yet"
    drawn = {name: partial(draw_panel, name, curves, colours) for name, curves in panels.items()}
    diagnostics = [drawn.pop(name) for name in panels if name in DIAGNOSTICS]
    sections = [Section(title, list(drawn.values()), legend)]
    return sections + [Section("Diagnostics", diagnostics, small=True)] * bool(diagnostics)


def colours_of(labels: Sequence[str]) -> dict[str, Any]:
    many = len(labels) > len(PALETTE)
    colours = colormaps["turbo"](np.linspace(0.05, 0.95, len(labels))) if many else PALETTE
    return dict(zip(labels, colours, strict=False))


def draw_panel(title: str, curves: Sequence[Curve], colours: Mapping[str, Any], axes: Axes) -> None:
    for curve in curves:
        if curve.column == title:
            _draw(axes, curve, colours[curve.setting], "training")
        else:
            _draw(axes, curve, PALETTE[1], "evaluation")
            legend_above(axes)
    axes.set_title(visible(title))
    axes.update_datalim([(0, 0)], updatey=False)
    axes.margins(x=0.02)
    if title.removeprefix(EVAL) in SHARES:
        axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    elif title == "explained_variance" and axes.dataLim.y0 < -5 < 0 < axes.dataLim.y1:
        axes.set_ylim(-1.05, 1.05)  # An untrained critic's may be in the minus hundreds.


def _draw(axes: Axes, curve: Curve, colour: Any, label: str) -> None:
    marker = "o" if len(curve.steps) <= FEW_POINTS else ""
    axes.plot(curve.steps, curve.values, color=colour, label=label, marker=marker)
    if (banded := np.isfinite(curve.low).sum()) == 1:
        axes.vlines(curve.steps, curve.low, curve.high, color=colour, alpha=0.3)
    elif banded:
        axes.fill_between(curve.steps, curve.low, curve.high, color=colour, alpha=0.18, linewidth=0)
