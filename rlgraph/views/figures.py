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

FORMATS = ("png", "svg", "pdf")
STYLE: Any = {
    "text.parse_math": False,  # A name with $ in it stays text.
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "rlgraph",  # The same figure gives the same file.
    "axes.edgecolor": FRAME,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Placing it automatically would lay every axis out twice.
    "grid.color": "#eef2f6",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.3,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.8,
    "legend.labelspacing": 0,
}
# In inches. Fixed margins cost nothing, unlike a layout engine.
PANEL_WIDTH, PANEL_HEIGHT, LEFT, RIGHT, ABOVE, BELOW = 4.0, 2.7, 0.7, 0.15, 0.35, 0.5
HEADING, LEGEND_ROW = 0.4, 0.2
MAX_COLUMNS = 3

Panel = Callable[[Axes], None]


@dataclass
class Section:
    title: str
    panels: Sequence[Panel]
    legend: dict[str, Any] = field(default_factory=dict)  # colours by label


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@styled()
def sheet(*sections: Section) -> Figure:
    """Sections below one another, each a heading, a legend and rows of panels."""
    most = max(len(section.panels) for section in sections)
    columns = 2 if most <= 2 or most == 4 else MAX_COLUMNS
    heights = [
        HEADING + LEGEND_ROW * len(x.legend) + PANEL_HEIGHT * math.ceil(len(x.panels) / columns)
        for x in sections
    ]
    width, height = columns * PANEL_WIDTH, sum(heights)
    figure = Figure(figsize=(width, height))
    for i, section in enumerate(sections):
        top = sum(heights[i:])
        figure.text(0.15 / width, (top - 0.28) / height, section.title, size=12, weight="bold")
        for label, colour in section.legend.items():
            top -= LEGEND_ROW
            figure.text(0.15 / width, (top - 0.32) / height, "■", color=colour)
            figure.text(0.35 / width, (top - 0.32) / height, label)
        span = PANEL_WIDTH if len(section.panels) > 1 else width
        for place, panel in enumerate(section.panels):
            row, column = divmod(place, columns)
            left, bottom = column * span + LEFT, top - HEADING - (row + 1) * PANEL_HEIGHT + BELOW
            size = (span - LEFT - RIGHT) / width, (PANEL_HEIGHT - ABOVE - BELOW) / height
            panel(_over_steps(figure.add_axes((left / width, bottom / height, *size))))
    return figure


def _over_steps(axes: Axes) -> Axes:
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:.6g}".replace("-", "−"))
    axes.set_xlabel("step")
    axes.xaxis.set_label_coords(0.5, -0.13)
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
    undated = dict.fromkeys(("Date", "Creator", "Format", "Type")) if format == "svg" else None
    figure.savefig(file, format=format, dpi=100, metadata=undated)
    return file.getvalue()


def legend_above(axes: Axes) -> None:
    """Beside the title, where it hides no curve."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0)
