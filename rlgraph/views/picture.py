"""Drawings as matplotlib figures, for SVG and other files that need no Mermaid."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from rlgraph.views.drawing import FRAME, Arrow, Box, Drawing
from rlgraph.views.figures import styled
from rlgraph.views.layout import Layout, Place, arrange

LINE, PADDING, MARGIN = 12.0, 10.0, 28.0  # in points, which are the figure's units
LOOP = 22.0  # the width of an arrow from a box to itself
ARROW = "#475569"
ROUNDING = {"square": 1.0, "rounded": 5.0, "cylinder": 9.0, "pill": 15.0}
WEIGHTS = {False: "normal", True: "bold"}
CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline"}


@styled()
def picture(drawing: Drawing) -> Figure:
    loops = {x.source: x for x in drawing.arrows if x.source is x.target}
    drawing = replace(drawing, arrows=[x for x in drawing.arrows if x.source is not x.target])

    def room(thing: Box | str) -> Place:
        """A box with a loop stays centred on its arrows, so it takes that room on both sides."""
        place = _measure(thing)
        if isinstance(thing, Box) and thing in loops:
            place.width += 2 * (LOOP + _measure(loops[thing].label).width)
        return place

    layout = arrange(drawing, room)
    for box in drawing.captions:
        layout.places[box] = _caption(box, list(layout.places.values()), box is drawing.heading)
    (left, top), (right, bottom) = _bounds(list(layout.places.values()), MARGIN)
    figure = Figure(figsize=((right - left) / 72, (bottom - top) / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    for title, boxes in drawing.groups.items():
        if title:
            (_, y), (_, end) = _bounds([layout.places[box] for box in boxes], PADDING / 2)
            frame = Place(
                right - left - 8, end - y + LINE, (left + right) / 2, (y + end - LINE) / 2
            )
            axes.add_artist(_outline(frame, "rounded", fill=False, edgecolor=FRAME))
            axes.text(left + PADDING, y, title, color=ARROW, style="italic")
    for box, loop in loops.items():
        layout.places[box].width = _measure(box).width
        _draw_loop(axes, loop, layout.places[box])
    ports = _ports(layout)
    for arrow in drawing.arrows:
        _draw_arrow(axes, _path(arrow, layout, ports))
    for arrow, place in layout.labels.items():
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(place.x, place.y, arrow.label, color=ARROW, bbox=backing, **CENTRED)
    for box in (*drawing.boxes, *drawing.captions):
        _draw_box(axes, box, layout.places[box])
    return figure


def _caption(box: Box, others: list[Place], above: bool) -> Place:
    (left, top), (right, bottom) = _bounds(others, 2 * PADDING)
    place = _measure(box)
    place.width += 3 * PADDING  # In pixels, a long line comes out wider than it measures.
    place.x = (left + right) / 2
    place.y = top - place.height / 2 if above else bottom + place.height / 2
    return place


def _measure(thing: Box | str) -> Place:
    def width(text: str, weight: str = "normal") -> float:
        font = FontProperties(weight=weight)
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    if isinstance(thing, str):
        return Place(width(thing), LINE)
    widest = max(width(text, WEIGHTS[bold]) for text, bold in thing.lines)
    corners = PADDING if thing.role.shape == "hexagon" else 0
    return Place(widest + corners + 2 * PADDING, LINE * (0.5 + len(thing.lines)))


def _bounds(places: list[Place], margin: float) -> tuple[np.ndarray, np.ndarray]:
    centres = np.array([(x.x, x.y) for x in places])
    reach = np.array([(x.width, x.height) for x in places]) / 2 + margin
    return (centres - reach).min(0), (centres + reach).max(0)


def _outline(place: Place, shape: str, **style: Any) -> Any:
    x, y, a, b = place.x, place.y, place.width / 2, place.height / 2
    if shape == "hexagon":
        half = np.array([(-a, 0), (PADDING - a, -b), (a - PADDING, -b)])
        return Polygon(np.vstack([half, -half]) + np.array([x, y]), **style)
    rounding = f"round,pad=0,rounding_size={ROUNDING[shape]}"
    return FancyBboxPatch((x - a, y - b), 2 * a, 2 * b, rounding, **style)


def _draw_box(axes: Axes, box: Box, place: Place) -> None:
    role = box.role
    axes.add_artist(_outline(place, role.shape, facecolor=role.fill, edgecolor=role.outline))
    for i, (text, bold) in enumerate(box.lines):
        y = place.y + LINE * (i - (len(box.lines) - 1) / 2)
        axes.text(place.x, y, text, weight=WEIGHTS[bold], **CENTRED)


def _draw_arrow(axes: Axes, path: Path) -> None:
    style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 8, "linewidth": 0.8}
    axes.add_artist(FancyArrowPatch(path=path, color=ARROW, **style))


def _draw_loop(axes: Axes, loop: Arrow, place: Place) -> None:
    """An arrow from a box's right side back to it."""
    x, y = place.x + place.width / 2, place.y
    points = [(x, y + 6), (x + 1.1 * LOOP, y + 16), (x + 1.1 * LOOP, y - 16), (x, y - 6)]
    _draw_arrow(axes, Path(points, [Path.MOVETO, *[Path.CURVE4] * 3]))
    axes.text(x + LOOP, y, loop.label, color=ARROW, va="center_baseline")


def _ports(layout: Layout) -> dict[tuple[Arrow, Hashable], float]:
    """Where each arrow meets each of its boxes: side by side, in the order that they come from."""
    sides = defaultdict(list)
    for arrow, route in layout.routes.items():
        for end, beside in ((0, 1), (-1, -2)):
            sides[route[end], end].append((layout.places[route[beside]].x, arrow))
    ports = {}
    for (box, _), arrivals in sides.items():
        place = layout.places[box]
        spacing = min(14.0, (place.width - 2 * PADDING) / len(arrivals))
        for i, (_, arrow) in enumerate(sorted(arrivals, key=lambda x: x[0])):
            ports[arrow, box] = place.x + spacing * (i - (len(arrivals) - 1) / 2)
    return ports


def _path(arrow: Arrow, layout: Layout, ports: dict[tuple[Arrow, Hashable], float]) -> Path:
    """Straight down within a row, and bending only between rows, so that it meets no other box."""
    route, points = layout.routes[arrow], []
    for upper, lower in pairwise(route):
        a, b = layout.places[upper], layout.places[lower]
        x0, x1 = ports.get((arrow, upper), a.x), ports.get((arrow, lower), b.x)
        y0, y1 = a.y + a.row_height / 2, b.y - b.row_height / 2
        y0, y1 = y0 + 5 * (upper is arrow.target), y1 - 5 * (lower is arrow.target)  # for its head
        middle = (y0 + y1) / 2
        points += [(x0, a.y + a.height / 2), (x0, y0), (x0, middle), (x1, middle), (x1, y1)]
        points += [(x1, b.y - b.height / 2)]
    codes = [Path.LINETO, Path.LINETO, *[Path.CURVE4] * 3, Path.LINETO] * (len(route) - 1)
    return Path(points if route[0] is arrow.source else points[::-1], [Path.MOVETO, *codes[1:]])
