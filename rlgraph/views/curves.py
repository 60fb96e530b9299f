"""The curves.png of a run folder.

Pillow draws it, because importing matplotlib and drawing with it takes longer than a short run.
"""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlgraph.views import style
from rlgraph.views.drawing import FRAME, INK
from rlgraph.views.panels import SHARES, Curve, default_columns, panels_of
from rlgraph.views.runs import SavedRun
from rlgraph.views.text import visible

MAX_PANELS = 6
OVERSAMPLING = 2  # Pillow's lines have no smooth edges of their own.
INCH = 100 * OVERSAMPLING  # pixels
POINT = INCH / 72
MARK = 2 * POINT  # a marker's radius


def save_curves(folder: Path, path: Path) -> None:
    """As PNG, whatever the path's suffix."""
    run = SavedRun(folder)
    groups = {run.name: [run]}
    columns = default_columns(groups)
    # Lengths that never vary, or that are the return, are not worth a panel.
    lengths, returns = (run.curves.get(name, ((), ()))[1] for name in ("length", "return"))
    if len(set(lengths)) == 1 < len(lengths) or np.array_equal(lengths, returns):
        columns = {k: v for k, v in columns.items() if k not in ("length", "terminated")}
    panels = panels_of(groups, dict(list(columns.items())[:MAX_PANELS]))
    across = style.column_count(len(panels))
    height = style.HEADING + math.ceil(len(panels) / across) * style.PANEL_HEIGHT
    size = round(across * style.PANEL_WIDTH * INCH), round(height * INCH)
    canvas = ImageDraw.Draw(image := Image.new("RGB", size, "white"))
    heading = run.name + ": no metrics yet" * (not panels)
    canvas.text((0.15 * INCH, 0.28 * INCH), heading, INK, _font(12, "-Bold"), "ls")
    for place, (title, curves) in enumerate(panels.items()):
        row, column = divmod(place, across)
        x, y = column * style.PANEL_WIDTH, style.HEADING + row * style.PANEL_HEIGHT
        right, bottom = x + style.PANEL_WIDTH - style.RIGHT, y + style.PANEL_HEIGHT - style.BELOW
        box = INCH * np.array([x + style.LEFT, y + style.ABOVE, right, bottom])
        _draw_panel(canvas, box.tolist(), title, curves)
    image.reduce(OVERSAMPLING).save(path, "PNG", compress_level=1)


@cache
def _font(points: int, weight: str = "") -> ImageFont.FreeTypeFont:
    """That of the other figures, found without importing matplotlib."""
    package: Any = find_spec("matplotlib")
    file = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / f"DejaVuSans{weight}.ttf"
    return ImageFont.truetype(str(file), points * POINT, layout_engine=ImageFont.Layout.BASIC)


def _draw_panel(
    canvas: ImageDraw.ImageDraw, box: list[float], title: str, curves: list[Curve]
) -> None:
    left, top, right, bottom = box
    share, gap, font = title in SHARES, 4 * POINT, _font(9)
    values = np.concatenate([x.values for x in curves])
    xs = _span(0, max(x.steps[-1] for x in curves), margin=0.02)
    low, high = (0, 1) if share else (values.min(), values.max())
    ys = _span(low, high, margin=0.05)
    for step in ticks(*xs, least=1):
        x = np.interp(step, xs, (left, right))
        canvas.line((x, top, x, bottom), style.GRID, OVERSAMPLING)
        canvas.text((x, bottom + gap), _in_thousands(step), INK, font, "mt")
    for value in ticks(*ys):
        y = np.interp(value, ys, (bottom, top))
        canvas.line((left, y, right, y), style.GRID, OVERSAMPLING)
        text = f"{value:.0%}" if share else style.tick_text(value)
        canvas.text((left - gap, y), text, INK, font, "rm")
    canvas.line((left, top, left, bottom, right, bottom), FRAME, OVERSAMPLING)
    canvas.text(((left + right) / 2, bottom + 4.5 * gap), "step", INK, font, "mt")
    canvas.text((left, top - 1.5 * gap), visible(title), INK, _font(10, "-Bold"), "ls")
    key_end = right
    for curve in curves:
        evaluated = curve.column != title
        colour = style.PALETTE[evaluated]
        across = np.interp(curve.steps, xs, (left, right))
        points = list(zip(across, np.interp(curve.values, ys, (bottom, top)), strict=True))
        canvas.line(points, colour, round(1.3 * POINT))
        for x, y in points if len(points) <= style.FEW_POINTS else ():
            canvas.ellipse((x - MARK, y - MARK, x + MARK, y + MARK), colour)
    for curve in curves[::-1] if curves[-1].column != title else ():
        evaluated = curve.column != title
        name = "— evaluation" if evaluated else "— training"
        canvas.text((key_end, top - 1.5 * gap), name, style.PALETTE[evaluated], _font(8), "rs")
        key_end -= _font(8).getlength(name) + 2 * gap


def _span(low: float, high: float, margin: float) -> tuple[float, float]:
    low, high = np.clip([low, high], -1e300, 1e300).tolist()
    flat = high - low <= 1e-5 * abs(high) or high - low < 1e-300
    padding = margin * (max(abs(high), 1e-300) if flat and high else 1 if flat else high - low)
    return low - padding, high + padding


def ticks(low: float, high: float, least: float = 0) -> list[float]:
    """The multiples of a round number, no more than six."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = max(next(n * unit for n in (1, 2, 5, 10) if (high - low) / (n * unit) < 6), least)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _in_thousands(step: float) -> str:
    power = min(int(math.log10(max(step, 1))) // 3, 3)
    return f"{step / 1000**power:g}{('', 'k', 'M', 'G')[power]}"
