"""Smooth drawing in an environment's own units, with y upwards."""

from collections.abc import Iterable
from typing import Any

import numpy as np

PAPER, INK, GREY, PALE = "#fbfaf7", "#2b3440", "#9aa3ad", "#e4e6e8"
BLUE, ORANGE, GREEN, RED = "#2f6fb2", "#e08a2c", "#3a9d6a", "#cf4436"
OVERSAMPLING = 2

Point = Any  # anything that unpacks to x and y


class Canvas:
    """The view from `left` to `right` and `bottom` to `top`, on `width` pixels."""

    def __init__(self, left: float, right: float, bottom: float, top: float, width: int) -> None:
        from PIL import Image, ImageDraw

        self.left, self.top = left, top
        self.scale = OVERSAMPLING * width / (right - left)
        height = 2 * round(width * (top - bottom) / (right - left) / 2)  # Even, for video codecs.
        self.image = Image.new("RGB", (OVERSAMPLING * width, OVERSAMPLING * height), PAPER)
        self.pen = ImageDraw.Draw(self.image, "RGBA")

    def _pixel(self, point: Point) -> tuple[float, float]:
        x, y = point
        return float((x - self.left) * self.scale), float((self.top - y) * self.scale)

    def line(self, points: Iterable[Point], colour: str, width: float) -> None:
        pixels = [self._pixel(point) for point in points]
        self.pen.line(pixels, colour, max(1, round(width * self.scale)), joint="curve")

    def rod(self, start: Point, end: Point, colour: str, width: float) -> None:
        self.line([start, end], colour, width)
        self.disc(start, width / 2, colour)
        self.disc(end, width / 2, colour)

    def disc(self, centre: Point, radius: float, colour: str) -> None:
        (x, y), r = self._pixel(centre), radius * self.scale
        self.pen.ellipse((x - r, y - r, x + r, y + r), colour)

    def box(self, centre: Point, width: float, height: float, colour: str) -> None:
        (x, y), w, h = self._pixel(centre), width * self.scale / 2, height * self.scale / 2
        self.pen.rectangle((x - w, y - h, x + w, y + h), colour)

    def polygon(self, points: Iterable[Point], colour: str) -> None:
        self.pen.polygon([self._pixel(point) for point in points], colour)

    def text(self, point: Point, text: str, colour: str = INK, anchor: str = "lm") -> None:
        self.pen.text(self._pixel(point), text, colour, anchor=anchor, font_size=13 * OVERSAMPLING)

    def pixels(self) -> np.ndarray:
        return np.asarray(self.image.reduce(OVERSAMPLING))
