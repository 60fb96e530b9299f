"""One pass through a model: records the ops of the nodes that are asked for, each once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from rlgraph.graph import bfloat16, scope
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Repeat
from rlgraph.graph.tensor import Tensor
from rlgraph.model.node import Node, Weights, ancestors
from rlgraph.model.signal import Signal
from rlgraph.model.task import Frame
from rlgraph.spec.faults import suggest


class Purpose(Enum):
    VALUES = auto()
    COLLECT = auto()  # preprocessors add a newly collected step to their statistics
    PUBLISH = auto()  # they start to use the statistics collected so far


class States(NamedTuple):
    """A recurrent layer's, in its one or more parts."""

    start: list[Tensor]  # before the first step of each sequence
    after: list[Tensor]  # after each row's step


@dataclass
class ForwardPass:
    """`forward["critic"]` is the value of that block, for each row of `obs`."""

    blocks: dict[str, Node]
    weights: Weights
    obs: Frame
    action: Tensor | None = None
    training: Collection[Node] = ()  # the nodes that use dropout and batch statistics
    stream: fn.Stream | None = None  # of their random numbers
    purpose: Purpose = Purpose.VALUES
    # Only to complete a frame with its memories: whether an episode begins, and the last ones.
    first: Tensor | None = None
    recall: Callable[[str, int], Tensor] | None = None
    signals: dict[Node, Signal] = field(default_factory=dict)
    # Of each recurrent node that this very pass has recorded:
    states: dict[Node, States] = field(default_factory=dict, init=False)
    earlier: ForwardPass | None = field(default=None, init=False)  # over the steps that lead here

    def __getitem__(self, block: str) -> Tensor:
        if block not in self.blocks:
            raise LookupError(f"the network has no block {block!r}; {suggest(block, self.blocks)}")
        return self.signal(self.blocks[block]).tensor

    def signal(self, node: Node) -> Signal:
        for x in ancestors([node], known=self.signals):
            self.trace(x)
        return self.signals[node]

    def states_of(self, node: Node) -> States:
        self.signal(node)
        return self.states[node]

    def trace(self, node: Node) -> LayerContext:
        """Record one node, whose inputs are recorded already."""
        inputs = [self.signals[source] for source in node.inputs]
        layer = node.layer.in_network if node.stage == "network" else node.layer
        context = LayerContext(self, node)
        token, recorded = current_layer.set(context), scope.current().body
        first = len(recorded)
        try:
            self.signals[node] = layer(inputs, node.settings)
        finally:
            current_layer.reset(token)
        if node in _in_bfloat16.get():
            use_bfloat16(recorded[first:])
        return context

    def costly_outputs(self) -> dict[str, Tensor]:
        """Those of the layers that have weights, by name."""
        nodes = ancestors(self.blocks.values())
        return {x.key: self.signal(x).tensor for x in nodes if self.weights.parameters([x])}

    def reuse(self, known: Mapping[str, Tensor]) -> None:
        """The engine reads these `costly_outputs` of an equal pass, and spares their ops."""
        for node in ancestors(self.blocks.values()):
            if node.key in known:
                self.signal(node).tensor.chain = "detach", (known[node.key],)

    def eval_mode(self) -> ForwardPass:
        """The same pass with no dropout and the stored statistics, as when acting."""
        if any(node.has_training_mode for node in self.training):
            return replace(self, training=(), signals={})
        return self

    def with_action(
        self, action: Tensor, weights: Weights | None = None, training: Collection[Node] = ()
    ) -> ForwardPass:
        """A pass for a critic of this action. Nodes whose value cannot differ are not redone."""
        weights = weights or self.weights
        kept: dict[Node, Signal] = {}
        for node, signal in self.signals.items():
            same = set(weights.variables([node])) == set(self.weights.variables([node]))
            if same and node.type != "action" and all(source in kept for source in node.inputs):
                kept[node] = signal
        return replace(self, weights=weights, action=action, training=training, signals=kept)


@dataclass
class LayerContext:
    """Where a layer's function is being traced, and what it has asked for."""

    forward: ForwardPass
    node: Node
    fields: frozenset[str] | None = None  # if it read the frame, and not just its inputs
    adaptive: bool = False
    has_training_mode: bool = False
    names: set[str] = field(default_factory=set)  # of its variables


current_layer: ContextVar[LayerContext] = ContextVar("current_layer")
_in_bfloat16: ContextVar[Collection[Node]] = ContextVar("in_bfloat16", default=())


@contextmanager
def in_bfloat16(nodes: Collection[Node]) -> Iterator[None]:
    """In the passes that are recorded within it, these nodes multiply in bfloat16."""
    token = _in_bfloat16.set(nodes)
    try:
        yield
    finally:
        _in_bfloat16.reset(token)


def use_bfloat16(ops: Iterable[Tensor | Repeat]) -> None:
    """For the products that suit it. Those in a recurrent layer's loop stay as they are."""
    for x in ops:
        if isinstance(x, Tensor) and bfloat16.suits(x.op, [operand.shape for operand in x.inputs]):
            x.attrs["bfloat16"] = True
