"""The nodes of a model, and the variables that belong to them."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import Initial, Role, Variable
from rlgraph.model.signal import Signal

if TYPE_CHECKING:
    from rlgraph.model.layer import Layer


@dataclass(eq=False, repr=False)
class Node:
    name: str  # as diagrams and messages call it
    stage: str  # "signal", "preprocess" or "network"
    layer: Layer
    inputs: list[Node] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    block: str = ""
    key: str = ""  # block/layer, as its variables are named
    order: int = 0  # greater than that of its inputs
    # The builder fills these in, from the node's first trace:
    output: Signal = field(init=False)
    fields: frozenset[str] = frozenset()  # of the frame, that its value follows from
    adaptive: bool = False  # whether its value follows from statistics of the steps collected
    has_training_mode: bool = False  # whether it works differently in training, as dropout does

    @property
    def type(self) -> str:
        return self.layer.name

    @property
    def memory(self) -> str:
        """The field that holds its memory or its recurrent state, if it has one."""
        return f"memory/{self.key}"

    @property
    def shape(self) -> Shape:
        return self.output.shape


def ancestors(nodes: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """These nodes and all that they read, inputs first, short of those in `known`."""
    seen = {node for node in nodes if node not in known}
    pending = list(seen)
    while pending:
        for source in pending.pop().inputs:
            if source not in seen and source not in known:
                seen.add(source)
                pending.append(source)
    return sorted(seen, key=lambda node: node.order)


class Parameter(Variable):
    """A variable that an optimiser changes, and keeps within ±bound."""

    def __init__(self, name: str, shape: Shape, initial: Initial, bound: float | None = None):
        super().__init__(name, shape, initial=initial, role=Role.WEIGHT)
        self.bound = np.inf if bound is None else bound


class Weights:
    """The parameters and statistics of each node."""

    def __init__(self) -> None:
        self.of: dict[Node, dict[str, Variable]] = {}

    def variables(self, nodes: Iterable[Node]) -> list[Variable]:
        return [variable for node in nodes for variable in self.of.get(node, {}).values()]

    def parameters(self, nodes: Iterable[Node]) -> list[Parameter]:
        return [x for x in self.variables(nodes) if isinstance(x, Parameter)]

    def duplicate(self, prefix: str, nodes: Iterable[Node]) -> Weights:
        """Weights in which these nodes have fresh variables, and the others share ours."""
        other = Weights()
        other.of = dict(self.of)
        for node in nodes:
            if node.stage == "network" and node in self.of:
                other.of[node] = {
                    k: x.renamed(f"{prefix}/{x.name}") for k, x in self.of[node].items()
                }
        return other
