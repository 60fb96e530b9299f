"""The look of every figure, a grid of panels, and figures as files."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlgraph.errors import UsageError
from rlgraph.views.drawing import FRAME, INK
from rlgraph.views.style import (
    ABOVE,
    BELOW,
    GRID,
    HEADING,
    LEFT,
    PALETTE,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    RIGHT,
    column_count,
    tick_text,
)
from rlgraph.views.text import wrapped

FORMATS = ("png", "svg", "pdf")
UNDATED = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
STYLE: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
    "savefig.bbox": "standard",  # A size is exact, whatever the user's settings.
    "svg.fonttype": "none",
    "svg.hashsalt": "rlgraph",  # The same figure gives the same file.
    "axes.edgecolor": FRAME,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Placing it automatically would lay every axis out twice.
    "grid.color": GRID,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.3,
    "lines.markersize": 3,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.8,
    "legend.labelspacing": 0,
}
LEGEND_ROW, LEGEND_KEY, LETTER = 0.2, 0.5, 0.075  # inches
SMALL = 0.75  # of a panel's usual size

Panel = Callable[[Axes], None]


@dataclass
class Section:
    title: str
    panels: Sequence[Panel]
    legend: dict[str, Any] = field(default_factory=dict)  # colours by label
    small: bool = False


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@styled()
def sheet(*sections: Section) -> Figure:
    """Sections below one another, each a heading, a legend and rows of panels."""
    columns = column_count(max(len(section.panels) for section in sections))
    width = columns * PANEL_WIDTH
    figure, top = Figure(dpi=100), 0.0
    texts: list[tuple[float, float, str, dict[str, Any]]] = []  # in inches, from the top left
    boxes: list[tuple[float, float, float, float, Panel]] = []
    for section in sections:
        texts.append((0.15, top + 0.1, section.title, {"size": 12, "weight": "bold"}))
        top += HEADING
        for row in _legend_rows(section.legend, width):
            for left, label, colour in row:
                texts += [(left, top, "■", {"color": colour}), (left + 0.2, top, label, {})]
            top += LEGEND_ROW + 0.15 * max(label.count("\n") for _, label, _ in row)
        across = 1 if len(section.panels) == 1 and not section.small else columns + section.small
        span, rise = width / across, PANEL_HEIGHT * (SMALL if section.small else 1)
        for place, panel in enumerate(section.panels):
            line, column = divmod(place, across)
            corner = column * span + LEFT, top + (line + 1) * rise - BELOW
            boxes.append((*corner, span - LEFT - RIGHT, rise - ABOVE - BELOW, panel))
        top += rise * math.ceil(len(section.panels) / across)
    figure.set_size_inches(width, top)
    for x, y, text, options in texts:
        figure.text(x / width, 1 - y / top, text, va="top", **options)
    for x, y, wide, high, panel in boxes:
        axes = figure.add_axes((x / width, 1 - y / top, wide / width, high / top))
        axes.xaxis.set_label_coords(0.5, -0.24 / high)
        panel(over_steps(axes))
    return figure


def _legend_rows(legend: dict[str, Any], width: float) -> list[list[tuple[float, str, Any]]]:
    """The left edge, the label and the colour of each entry, in as many columns as fit."""
    span = LEGEND_KEY + LETTER * max(map(len, legend), default=0)
    across, letters = max(int(width / span), 1), int((width - LEGEND_KEY) / LETTER)
    entries = [
        (0.15 + i % across * span, wrapped(label, letters), colour)
        for i, (label, colour) in enumerate(legend.items())
    ]
    return [entries[i : i + across] for i in range(0, len(entries), across)]


def over_steps(axes: Axes, ticks: Any = 5) -> Axes:
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda y, _: tick_text(y))
    axes.set_xlabel("step")
    return axes


def format_of(path: Path, *others: str) -> str:
    """A picture's format, or one of the others that the caller can write."""
    if (format := path.suffix.lower()[1:]) not in (*FORMATS, *others):
        suffixes = ", ".join(f".{x}" for x in (*FORMATS, *others))
        raise UsageError(f"-o {path}: the name must end in one of {suffixes}")
    return format


@styled()
def render(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=format, dpi="figure", metadata=UNDATED.get(format))
    return file.getvalue()


def legend_above(axes: Axes) -> None:
    """Beside the title, where it hides no curve."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
