"""A figure for print: panels with labelled axes under one legend, at an exact size."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from rlgraph.compiler.run_settings import INFO
from rlgraph.errors import UsageError
from rlgraph.views.figures import over_steps, styled
from rlgraph.views.learning import colours_of, draw_panel
from rlgraph.views.panels import EVAL, Panels
from rlgraph.views.style import column_count
from rlgraph.views.text import visible, wrapped

Size = tuple[float, float]  # inches wide and high

DPI = 300
FONT_SIZE = 8  # points
PANEL = 3.3, 2.2  # The usual size of one: a column of a paper.
SMALLEST_AXES = 0.6, 0.4
LEGEND_ROW, LEGEND_KEY = 0.15, 0.35  # a row's height, and the width of a line and its gaps
AXIS_NAMES = {"approx_kl": "approximate KL", "q_mean": "mean Q", "grad_norm": "gradient norm"}
STYLE: Any = {
    "font.size": FONT_SIZE,
    "text.color": "black",
    "axes.edgecolor": "black",
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.6,
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
    "axes.labelpad": 2,
    "lines.linewidth": 1.2,
    "lines.markersize": 2,
    "legend.labelspacing": 0.25,
    "legend.columnspacing": 1.1,
    "legend.borderaxespad": 0.1,
}


def panels_that_fit(size: Size) -> int:
    """At about their usual size."""
    return math.prod(max(round(x / usual), 1) for x, usual in zip(size, PANEL, strict=True))


def paper_figure(panels: Panels, labels: Sequence[str], size: Size | None, legend: bool) -> Figure:
    columns = _best_columns(len(panels), size)
    rows = math.ceil(len(panels) / columns)
    width = size[0] if size else columns * PANEL[0]
    colours = colours_of(labels)
    with styled(), matplotlib.rc_context(STYLE):
        figure = Figure(dpi=DPI, layout="constrained")
        legend_height = _add_legend(figure, colours, width) if legend else 0
        figure.set_size_inches(size or (width, rows * PANEL[1] + legend_height))
        letters = max(int((figure.get_figheight() - legend_height) / rows * 13), 12)
        grid = figure.add_gridspec(rows, columns)
        for place, (title, curves) in enumerate(panels.items()):
            first = figure.axes[0] if place else None
            axes = over_steps(figure.add_subplot(grid[place], sharex=first), ticks="auto")
            draw_panel(title, curves, colours, axes)
            axes.set_title("")
            axes.set_ylabel(wrapped(_axis_name(title), letters))
        figure.align_ylabels()
        _lay_out(figure)
    return figure


def _axis_name(column: str) -> str:
    name = column.removeprefix(EVAL)
    words = name.removeprefix(INFO) if name.startswith(INFO) else name.replace("_", " ")
    return "evaluation " * (name != column) + AXIS_NAMES.get(name, visible(words))


def _best_columns(count: int, size: Size | None) -> int:
    """The grid whose panels come out largest, given their usual shape."""
    if size is None:
        return min(count, column_count(count))
    across, down = size[0] / PANEL[0], size[1] / PANEL[1]
    return max(range(1, count + 1), key=lambda n: min(across / n, down / math.ceil(count / n)))


def _add_legend(figure: Figure, colours: Mapping[str, Any], width: float) -> float:
    """In as few rows as the width allows. Returns its height."""
    labels = [_fitted(label, width - LEGEND_KEY) for label in colours]
    widths = [LEGEND_KEY + _text_width(label) for label in labels]
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        if sum(part.max() for part in np.array_split(widths, columns)) <= width:
            break
    lines = [Line2D([], [], color=colour, linewidth=1.8) for colour in colours.values()]
    legend = figure.legend(lines, [""] * len(lines), loc="outside upper center", ncols=columns)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # Only now, as matplotlib may drop a label that starts with _.
    return LEGEND_ROW * rows * max(label.count("\n") + 1 for label in labels)


def _fitted(label: str, width: float) -> str:
    whole = _text_width(label)
    return (
        label if whole <= width else wrapped(label, max(int(0.9 * len(label) * width / whole), 1))
    )


def _text_width(text: str) -> float:
    font, measure = FontProperties(size=FONT_SIZE), text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def _lay_out(figure: Figure) -> None:
    """Then the layout is fixed, so that every format shows the same."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "constrained_layout not applied")
        figure.draw_without_rendering()
        # Automatic ticks follow the layout, and new ones might not fit its margins.
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            locator: Any = axis.get_major_locator()
            locator.set_params(nbins=min(max(axis.get_tick_space(), 2), 6))
        figure.draw_without_rendering()
    figure.set_layout_engine(None)
    collapsed = any("constrained_layout" in str(x.message) for x in caught)
    if collapsed or any(map(_is_too_small, figure.axes)):
        raise UsageError(
            "--size {:g}x{:g} leaves no room for the curves; give more inches, fewer --y columns, "
            "or a shorter --label for each setting".format(*figure.get_size_inches())
        )


def _is_too_small(axes: Axes) -> bool:
    return bool((np.divide(axes.bbox.size, DPI) < np.array(SMALLEST_AXES)).any())
