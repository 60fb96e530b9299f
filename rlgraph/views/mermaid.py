"""Drawings as Mermaid flowcharts, with one node or one edge on each line."""

import json
import logging
import re

from rlgraph.compiler.experiment import Experiment
from rlgraph.views.architecture import VIEWS
from rlgraph.views.drawing import FRAME, INK, Box, Drawing
from rlgraph.views.text import visible

log = logging.getLogger("rlgraph")

MAX_CHARACTERS, MAX_EDGES = 50_000, 500  # Mermaid's defaults; the second is version 11's.
BRACKETS = {
    "square": ("[", "]"),
    "rounded": ("(", ")"),
    "pill": ("([", "])"),
    "hexagon": ("{{", "}}"),
    "cylinder": ("[(", ")]"),
}
SPACING = {"rankSpacing": 24, "nodeSpacing": 30, "padding": 8, "wrappingWidth": 400}
CAPTION_WIDTH = 900  # in pixels; its lines are broken already
# All that Mermaid, Markdown or HTML could take for syntax. Even within quotes, Mermaid reads a line
# with "direction TB" in it as a statement.
_SYNTAX = re.compile(r"[^\w .,×\[\]-]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")


def diagram(experiment: Experiment, view: str = "network") -> str:
    return flowchart(VIEWS[view](experiment))


def flowchart(drawing: Drawing, name: str = "The diagram") -> str:
    ids = {box: f"n{i}" for i, box in enumerate(drawing.boxes)}  # Names are only ever labels.
    spacing = SPACING | ({"wrappingWidth": CAPTION_WIDTH} if drawing.captions else {})
    lines = [f"%%{{init: {json.dumps({'flowchart': spacing})}}}%%"]
    for i, (title, boxes) in enumerate(drawing.groups.items()):
        nodes = [ids[box] + _node(box) for box in boxes]
        if title:
            frame = f"style g{i} fill:none,stroke:{FRAME}"
            nodes = [f'subgraph g{i}["{escape(title)}"]', *(f"  {x}" for x in nodes), "end", frame]
        lines += nodes
    for arrow in drawing.arrows:
        label = f'|"{escape(arrow.label)}"|' if arrow.label else ""
        lines.append(f"{ids[arrow.source]} -->{label} {ids[arrow.target]}")
    sources, targets = {x.source for x in drawing.arrows}, {x.target for x in drawing.arrows}
    if drawing.heading:  # Links that are not drawn keep a caption in its place.
        lines.append(f"heading{_node(drawing.heading)}")
        lines += [f"heading ~~~ {name}" for box, name in ids.items() if box not in targets]
    if drawing.legend:
        lines.append(f"legend{_node(drawing.legend)}")
        lines += [f"{name} ~~~ legend" for box, name in ids.items() if box not in sources]
    for role in dict.fromkeys(box.role for box in (*drawing.boxes, *drawing.captions)):
        lines.append(f"classDef {role.name} fill:{role.fill},stroke:{role.outline},color:{INK}")
    chart = "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)
    if len(chart) > MAX_CHARACTERS or len(drawing.arrows) > MAX_EDGES:
        log.warning(
            f"{name} has {len(chart):,} characters and {len(drawing.arrows):,} edges, and Mermaid "
            f"may draw nothing past {MAX_CHARACTERS:,} or {MAX_EDGES}. Raise its maxTextSize and "
            "maxEdges, or get a picture with: rlgraph diagram SPEC -o diagram.svg"
        )
    return chart


def _node(box: Box) -> str:
    label = "<br>".join(f"<b>{escape(x)}</b>" if bold else escape(x) for x, bold in box.lines)
    left, right = BRACKETS[box.role.shape]
    return f'{left}"{label}"{right}:::{box.role.name}'


def escape(text: str) -> str:
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)


def fenced(chart: str) -> str:
    return f"```mermaid\n{chart}```\n"


def markdown(charts: dict[str, str]) -> str:
    """Flowcharts as a page, each under its title."""
    special = re.compile(r"[^\w ./-]|\b_|_\b")
    return "\n".join(
        f"## {special.sub(lambda x: f'&#{ord(x[0])};', visible(title))}\n\n{fenced(chart)}"
        for title, chart in charts.items()
    )
