"""What a layer's function can ask for while it is traced: weights, statistics and memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Initial, Role, Tensor, Variable
from rlgraph.model.forward import LayerContext, Purpose, current_layer
from rlgraph.model.node import Parameter
from rlgraph.model.signal import LayerError, Signal

Sizes = Sequence[int] | int


def layer_context(stage: str = "", wanted: str = "") -> LayerContext:
    context = current_layer.get(None)
    if context is None:
        raise LayerError("only a layer can call this; an algorithm has self.parameter, self.state")
    if stage and context.node.stage != stage:
        decorator = "@nn.layer" if stage == "network" else "@nn.preprocessor"
        raise LayerError(f"{wanted} belong in a block under {stage}; define it with {decorator}")
    return context


def _own(
    context: LayerContext, name: str, shape: Sizes, init: Initial, create: Callable[..., Variable]
) -> Variable:
    node, shape = context.node, (shape,) if isinstance(shape, int) else tuple(shape)
    if name in context.names:
        raise LayerError(f"it has two variables named {name!r}; rename one")
    context.names.add(name)
    variables = context.forward.weights.of.setdefault(node, {})
    if name not in variables:
        # A bad first value should fail here, at the layer's line, and not when memory is filled.
        np.broadcast_to(0.0 if callable(init) else init, shape)
        variables[name] = create(f"{node.stage}/{node.key}/{name}", shape, initial=init)
    if variables[name].shape != shape:
        raise LayerError(f"the shape of {name!r} depends on the batch; take it from x.shape[1:]")
    return variables[name]


def parameter(name: str, shape: Sizes, init: Initial = 0.0, bound: float | None = None) -> Variable:
    """Weights of this layer. `init` is a number, an array or a function of a NumPy generator."""
    context = layer_context("network", "weights")
    return _own(context, name, shape, init, partial(Parameter, bound=bound))


def statistic(
    name: str, shape: Sizes, init: Initial = 0.0, dtype: np.dtype = F32, saved: bool = True
) -> Variable:
    """State that the layer itself assigns. If `saved`, it is part of the policy."""
    role = Role.STATISTIC if saved else Role.STATE
    return _own(layer_context(), name, shape, init, partial(Variable, dtype=dtype, role=role))


def is_training() -> bool:
    """Whether this pass is the one that is differentiated, where dropout applies."""
    context = layer_context()
    context.has_training_mode = True
    return context.node in context.forward.training


def random() -> fn.Stream:
    """Random numbers for a layer in training."""
    if (stream := layer_context().forward.stream) is None or not is_training():
        raise LayerError("it may draw random numbers only under `if nn.is_training()`")
    return stream


def _has_purpose(purpose: Purpose) -> bool:
    context = layer_context("preprocess", "statistics of the collected steps")
    context.adaptive = True
    return context.forward.purpose is purpose


def is_collecting() -> bool:
    """Whether the input is a step that training has just collected, seen for the only time."""
    return _has_purpose(Purpose.COLLECT)


def is_publishing() -> bool:
    """Whether a preprocessor may now change what it computes: never within a rollout."""
    return _has_purpose(Purpose.PUBLISH)


def read_field(name: str) -> Tensor:
    context = layer_context()
    context.fields = frozenset([name])
    return context.forward.obs[name]


def remembered(name: str, width: int) -> Tensor:
    """A field that acting writes for the next step; see `Model.after_acting`."""
    context = layer_context()
    context.fields = frozenset([name]).union(*(x.fields for x in context.node.inputs))
    forward = context.forward
    if name not in forward.obs and forward.recall:  # The model is being built.
        forward.obs[name] = forward.recall(name, width)
    return forward.obs[name]


def memory(width: int, advance: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """A preprocessor's [batch, width] values from step to step, stored with the observation.

    `advance(first, last)` gives them from the last ones; `first` is 1 where an episode begins.
    """
    if layer_context("preprocess", "memories").node.inputs[0].adaptive:
        raise LayerError("it would remember values under changing statistics; normalize after it")
    return _memory(width, advance)


def _memory(width: int, advance: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    context = layer_context("preprocess", "memories")
    name, forward = context.node.memory, context.forward
    if name not in forward.obs:
        assert forward.first is not None and forward.recall is not None
        last = forward.recall(name, width)
        forward.obs[name] = advance(forward.first, last).cast(F32).reshape(*last.shape)
    return read_field(name)


def history(x: Signal, length: int) -> Tensor:
    """A preprocessor's input at the last steps, oldest first, as [batch, length, …].

    Of an input that is normalised, the raw fields are remembered instead, and normalised afresh
    with each pass, so that replay holds nothing made with stale statistics.
    """
    context = layer_context()
    source, frame = context.node.inputs[0], context.forward.obs
    fields = sorted(source.fields)
    newest = fn.concat([frame[k].cast(F32) for k in fields]) if source.adaptive else x.tensor.flat()
    batch, width = newest.shape

    def advance(first: Tensor, last: Tensor) -> Tensor:
        shifted = fn.concat([last[:, width:], newest]) if length > 1 else newest
        return fn.where(first, fn.concat([newest] * length), shifted)

    rows = _memory(length * width, advance).reshape(batch * length, width)
    if source.adaptive:
        parts = fn.split(rows, [frame[name].shape[1] for name in fields])
        unused = {k: fn.concat([v] * length).reshape(batch * length, -1) for k, v in frame.items()}
        past = unused | dict(zip(fields, parts, strict=True))
        again = replace(context.forward, obs=past, signals={}, purpose=Purpose.VALUES)
        rows = again.signal(source).tensor
    return rows.reshape(batch, length, *x.shape)
