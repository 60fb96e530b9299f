"""Places a drawing's boxes in rows, with its arrows passing between them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from rlgraph.views.drawing import Arrow, Box, Drawing

GAP, ROW_GAP = 16.0, 20.0  # in points
SWEEPS = 12
SLACK = 0.02


@dataclass
class Place:
    """A rectangle, by its centre. y grows downwards."""

    width: float
    height: float
    x: float = 0.0
    y: float = 0.0
    row_height: float = 0.0


@dataclass
class Layout:
    places: dict[Hashable, Place]  # of boxes, and of arrows as they cross a row
    routes: dict[Arrow, list[Hashable]]  # the places on each arrow, from the top down
    labels: dict[Arrow, Place]


def arrange(drawing: Drawing, measure: Callable[[Box | str], Place]) -> Layout:
    order = {box: i for i, box in enumerate(drawing.boxes)}
    ends = {x: sorted((x.source, x.target), key=order.__getitem__) for x in drawing.arrows}
    row_of = _rows(drawing, ends)
    layout, graph = Layout({box: measure(box) for box in drawing.boxes}, {}, {}), nx.DiGraph()
    graph.add_nodes_from(drawing.boxes)
    for arrow, (upper, lower) in ends.items():
        crossings = [(arrow, row) for row in range(row_of[upper] + 1, row_of[lower])]
        for crossing in crossings:
            row_of[crossing], layout.places[crossing] = crossing[1], Place(0, 0)
        if arrow.label:
            layout.labels[arrow] = layout.places[crossings[-1]] = measure(arrow.label)
        layout.routes[arrow] = [upper, *crossings, lower]
        nx.add_path(graph, layout.routes[arrow])
    rows: list[list[Hashable]] = [[] for _ in range(max(row_of.values()) + 1)]
    for key in nx.dfs_preorder_nodes(graph):
        rows[row_of[key]].append(key)
    rows = [row for row in rows if row]
    _spread(rows, graph, layout.places)
    top = 0.0
    for row in rows:
        height = max(layout.places[key].height for key in row)
        for key in row:
            layout.places[key].y, layout.places[key].row_height = top + height / 2, height
        top += height + ROW_GAP
    return layout


def _rows(drawing: Drawing, ends: dict[Arrow, list[Box]]) -> dict[Hashable, int]:
    """A label takes a row of its own, and so does the border between two groups."""
    graph = nx.DiGraph()
    graph.add_nodes_from(drawing.boxes)
    for arrow, (upper, lower) in ends.items():
        nx.add_path(graph, [upper, arrow, lower] if arrow.label else [upper, lower])
    for (title, above), (_, below) in pairwise(drawing.groups.items()):
        graph.add_edges_from([*((x, title) for x in above), *((title, x) for x in below)])
    generations = enumerate(nx.topological_generations(graph))
    row_of = {key: row for row, keys in generations for key in keys}
    for box in drawing.boxes:  # An input stands right above its first reader.
        if graph.in_degree(box) == 0:
            row_of[box] = min((row_of[x] for x in graph[box]), default=1) - 1
    return row_of


def _spread(rows: list[list[Hashable]], graph: nx.DiGraph, places: dict[Hashable, Place]) -> None:
    """Sweeps down and up, moving each place towards its neighbours as far as its row has room."""
    both = graph.to_undirected(as_view=True)
    sweeps = [(rows, graph.pred), (rows[::-1], graph.succ)] * (SWEEPS // 2)
    for sweep, neighbours in [*sweeps, *[(rows, both)] * SWEEPS]:
        for row in sweep:
            wanted, pull = {}, {}
            for key in row:
                pulls = {x: _stiffness(key, x) for x in neighbours[key]} or {key: SLACK}
                pull[key] = sum(pulls.values())
                wanted[key] = round(sum(places[x].x * w for x, w in pulls.items()) / pull[key], 3)
            if neighbours is not both:
                row.sort(key=wanted.__getitem__)
            widths = np.array([places[key].width + GAP for key in row])
            packed = np.cumsum(widths) - widths / 2
            offsets, weights = [wanted[key] for key in row] - packed, [pull[key] for key in row]
            shifts = isotonic_regression(offsets, weights=weights).x
            for key, x in zip(row, packed + shifts, strict=True):
                places[key].x = x


def _stiffness(a: Hashable, b: Hashable) -> float:
    """A long arrow bends at its ends, so that it and the boxes beside it can each stay in line."""
    return 1.0 if isinstance(a, Box) == isinstance(b, Box) else SLACK
