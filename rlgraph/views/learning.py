"""Learning curves: of one run, or of several settings with bands over their seeds."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rlgraph.training.metrics import COUNTS, SCORES
from rlgraph.views.figures import Section, legend_above
from rlgraph.views.runs import MAX_POINTS, SavedRun, Series
from rlgraph.views.text import visible

MAX_PANELS = 30
FEW_POINTS = 30  # Up to here, a curve marks each.
OUTCOMES = ("success_rate", "length", "terminated")  # how episodes end
SHARES = ("success_rate", "terminated")

Groups = Mapping[str, Sequence[SavedRun]]


def learning_curves(
    groups: Groups, limit: int = MAX_PANELS, leave_out: Collection[str] = ()
) -> Section:
    runs = [run for members in groups.values() for run in members]
    names, legend = [x for x in _metrics(runs) if x.removeprefix("eval_") not in leave_out], {}
    if len(runs) == 1:
        title = runs[0].name
        names = list(dict.fromkeys(name.removeprefix("eval_") for name in names))
        panels = [partial(_one_run, runs[0], name) for name in names]
    else:
        banded = len(runs) > len(groups)
        title = f"{len(runs)} runs" + ": the median of the seeds, and their range" * banded
        colours = _colours(len(groups))
        for (label, members), colour in zip(groups.items(), colours, strict=True):
            legend[label + f"  ({len(members)} seeds)" * (len(members) > 1)] = colour
        panels = [partial(_compared, groups, colours, name) for name in names]
    if not panels or len(panels) > limit:
        title += f" (the first {limit} of {len(panels)} metrics)" if panels else ": no metrics yet"
    return Section(title, panels[:limit], legend)


def _metrics(runs: Sequence[SavedRun]) -> list[str]:
    """The score first. A task whose episodes do not end has no return to show."""
    known = dict.fromkeys(name for run in runs for name in run.curves)
    scores = dict.fromkeys(
        "reward_per_step"
        if run.settings.get("evaluate.metric") == "reward_per_step" or "return" not in run.curves
        else "return"
        for run in runs
    )
    chosen = [name.removeprefix("eval_") for name in known if name.startswith("eval_info.")]
    first = [x for name in (*chosen, *scores, *OUTCOMES) for x in (name, f"eval_{name}")]
    others = [x for x in known if x.removeprefix("eval_") not in (*COUNTS, *SCORES, *first)]
    return [name for name in first if name in known] + others


def _colours(count: int) -> list[Any]:
    if count <= 10:
        return [f"C{i}" for i in range(count)]
    return list(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def _line(axes: Axes, series: Series, colour: Any, label: str = "") -> None:
    marker = "o" if len(series[0]) <= FEW_POINTS else ""
    axes.plot(*series, color=colour, label=label, marker=marker, markersize=3)


def _finish(axes: Axes, name: str) -> None:
    axes.set_title(visible(name))
    axes.update_datalim([(0, 0)], updatey=False)
    axes.autoscale_view()
    if name.removeprefix("eval_") in SHARES:
        axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _one_run(run: SavedRun, name: str, axes: Axes) -> None:
    if trained := run.curves.get(name):
        _line(axes, trained, "C0", "training")
    if evaluated := run.curves.get(f"eval_{name}"):
        _line(axes, evaluated, "C1", "evaluation")
        legend_above(axes)
    _finish(axes, name)


def _compared(groups: Groups, colours: list[Any], name: str, axes: Axes) -> None:
    for members, colour in zip(groups.values(), colours, strict=True):
        if seeds := [run.curves[name] for run in members if name in run.curves]:
            steps, low, median, high = band(seeds)
            _line(axes, (steps, median), colour)
            if len(steps) == 1:
                axes.vlines(steps, low, high, color=colour, alpha=0.3)
            elif len(seeds) > 1:
                axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    _finish(axes, name)


def band(seeds: Sequence[Series]) -> tuple[np.ndarray, ...]:
    """Steps, and at each the lowest, median and highest value of the seeds that got there."""
    steps = np.unique(np.concatenate([x for x, _ in seeds]))
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MAX_POINTS)).round().astype(int)]
    values = [np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in seeds]
    return steps, np.nanmin(values, 0), np.nanmedian(values, 0), np.nanmax(values, 0)
