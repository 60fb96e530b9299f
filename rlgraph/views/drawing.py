"""A diagram as boxes, arrows and groups, which Mermaid and SVG both render."""

from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    """What a box is, shown by its shape, fill and outline."""

    signal = ("pill", "#e0f2fe", "#0369a1")
    preprocess = ("rounded", "#dcfce7", "#15803d")
    weights = ("square", "#e0e7ff", "#4338ca")
    function = ("rounded", "#f8fafc", "#94a3b8")
    merge = ("hexagon", "#fef3c7", "#b45309")
    output = ("pill", "#ffe4e6", "#be123c")
    memory = ("cylinder", "#f3e8ff", "#7e22ce")
    # In the health view, colour says how a node is doing.
    plain = ("rounded", "#f1f5f9", "#94a3b8")
    fine = ("rounded", "#f0fdf4", "#16a34a")
    warning = ("rounded", "#fde68a", "#b45309")
    trouble = ("rounded", "#fca5a5", "#b91c1c")

    def __init__(self, shape: str, fill: str, outline: str) -> None:
        self.shape, self.fill, self.outline = shape, fill, outline


INK, FRAME = "#0f172a", "#cbd5e1"  # of text, and of a group's border


@dataclass(frozen=True, eq=False)
class Box:
    title: str
    details: tuple[str, ...]
    role: Role
    group: str = ""
    alerts: tuple[str, ...] = ()

    @property
    def lines(self) -> list[tuple[str, bool]]:
        """Each line's text, and whether it is bold."""
        return [
            *((x, True) for x in (self.title, *self.alerts)),
            *((x, False) for x in self.details),
        ]


@dataclass(frozen=True, eq=False)
class Arrow:
    source: Box
    target: Box
    label: str = ""


@dataclass(frozen=True)
class Drawing:
    """Boxes go from top to bottom, a group's together. An arrow to an earlier one is feedback."""

    boxes: list[Box]
    arrows: list[Arrow]
    heading: Box | None = None  # stands above all, with no arrow
    legend: Box | None = None  # and this one below

    @property
    def captions(self) -> list[Box]:
        return [box for box in (self.heading, self.legend) if box]

    @property
    def groups(self) -> dict[str, list[Box]]:
        """The boxes of each group; those in none are under the empty name."""
        groups: dict[str, list[Box]] = {}
        for box in self.boxes:
            groups.setdefault(box.group, []).append(box)
        return groups
