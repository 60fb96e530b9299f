"""One pass through a model: records the ops of the nodes that are asked for, each once."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from rlgraph.graph import functions as fn
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import Initial, Tensor, Variable
from rlgraph.model.node import Node, Parameter, Weights, ancestors
from rlgraph.model.signal import Signal
from rlgraph.model.task import Frame


@dataclass
class Pass:
    blocks: dict[str, Node]
    weights: Weights
    frame: Frame
    action: Tensor | None = None
    learning: Collection[Node] = ()  # the nodes that use dropout and batch statistics
    dropout: fn.Stream | None = None
    # Only to complete a frame with its memories: whether an episode begins, and the last ones.
    first: Tensor | None = None
    recall: Callable[[str, int], Tensor] | None = None
    signals: dict[Node, Signal] = field(default_factory=dict)

    def __getitem__(self, block: str) -> Tensor:
        return self.signal(self.blocks[block]).tensor

    def signal(self, node: Node) -> Signal:
        for x in ancestors([node], known=self.signals):
            inputs = [self.signals[source] for source in x.inputs]
            if x.stage == "network":
                inputs = [signal.encoded() for signal in inputs]
            result = x.function(Site(self, x), *inputs, **x.settings)
            self.signals[x] = result if isinstance(result, Signal) else Signal(result)
        return self.signals[node]

    def calm(self) -> Pass:
        """The pass as acting makes it: this very one, unless learning makes a difference."""
        if any(node.stochastic for node in self.learning):
            return replace(self, learning=(), signals={})
        return self

    def branch(self, weights: Weights, action: Tensor | None, learning: Collection[Node]) -> Pass:
        """A pass that keeps the values so far that these weights and this action leave alone."""
        kept: dict[Node, Signal] = {}
        for node, signal in self.signals.items():
            same = weights.of.get(node) == self.weights.of.get(node) and node.type != "action"
            if same and all(source in kept for source in node.inputs):
                kept[node] = signal
        return replace(self, weights=weights, action=action, learning=learning, signals=kept)


@dataclass
class Site:
    """What a layer sees of the pass and of its own node."""

    forward: Pass
    node: Node

    def is_learning(self) -> bool:
        self.node.stochastic = True
        return self.node in self.forward.learning

    def uniform(self, shape: Shape) -> Tensor:
        assert self.forward.dropout is not None
        return self.forward.dropout.uniform(shape)

    def parameter(
        self, name: str, shape: Shape, initial: Initial = 0.0, bound: float | None = None
    ) -> Variable:
        return self._own(name, lambda full_name: Parameter(full_name, shape, initial, bound))

    def statistic(self, name: str, shape: Shape, initial: Initial = 0.0) -> Variable:
        return self._own(name, lambda full_name: Variable(full_name, shape, initial=initial))

    def _own(self, name: str, create: Callable[[str], Variable]) -> Variable:
        variables = self.forward.weights.of.setdefault(self.node, {})
        if name not in variables:
            variables[name] = create(f"{self.node.stage}/{self.node.key}/{name}")
        return variables[name]

    def read(self, name: str) -> Tensor:
        """A field of the frame."""
        self.node.fields = frozenset([name])
        return self.forward.frame[name]

    def remember(self, width: int, advance: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """This node's memory, which `advance(first, last memory)` gives as a step is collected."""
        name, forward = f"memory/{self.node.key}", self.forward
        if name not in forward.frame:
            assert forward.first is not None and forward.recall is not None
            forward.frame[name] = advance(forward.first, forward.recall(name, width))
        return self.read(name)

    def history(self, x: Signal, length: int) -> Tensor:
        """The input at the last steps, oldest first, as [batch, length, …].

        Of an input that is normalised, the raw fields are remembered instead, and normalised
        afresh with each pass, so that replay holds nothing made with stale statistics.
        """
        (source,), frame = self.node.inputs, self.forward.frame
        fields = sorted(source.fields)
        newest = fn.concat([frame[name] for name in fields]) if source.adaptive else x.tensor.flat()
        batch, width = newest.shape

        def advance(first: Tensor, last: Tensor) -> Tensor:
            shifted = fn.concat([last[:, width:], newest]) if length > 1 else newest
            return fn.where(first, fn.concat([newest] * length), shifted)

        rows = self.remember(length * width, advance).reshape(batch * length, width)
        if source.adaptive:
            parts = fn.split(rows, [frame[name].shape[1] for name in fields])
            unused = {
                k: fn.concat([v] * length).reshape(batch * length, -1) for k, v in frame.items()
            }
            past = unused | dict(zip(fields, parts, strict=True))
            rows = replace(self.forward, frame=past, signals={}).signal(source).tensor
        return rows.reshape(batch, length, *x.shape)
