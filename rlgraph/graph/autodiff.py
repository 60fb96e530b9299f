"""Reverse-mode differentiation: the table of derivatives, and the one pass that applies it."""

from collections.abc import Callable, Sequence

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.ops import resized
from rlgraph.graph.tensor import Tensor, apply, constant

# From the gradient g of an op's result y, the gradient of its input number i.
Derivative = Callable[[Tensor, Tensor, int], Tensor]


def _matmul(g: Tensor, y: Tensor, i: int) -> Tensor:
    (a, b), transpose_a, transpose_b = y.inputs, y.attrs["transpose_a"], y.attrs["transpose_b"]
    if transpose_a or transpose_b:
        raise NotImplementedError("second derivatives")
    left, right = (g, b) if i == 0 else (a, g)
    return apply("matmul", left, right, transpose_a=i == 1, transpose_b=i == 0)


def _chosen(g: Tensor, second_wins: Tensor, i: int) -> Tensor:
    return fn.where(second_wins, g, 0.0) if i else fn.where(second_wins, 0.0, g)


def _slice(g: Tensor, y: Tensor, i: int) -> Tensor:
    axis, start, stop = (y.attrs[key] for key in ("axis", "start", "stop"))
    before, after = (
        constant(np.zeros(resized(g.shape, axis, size)), g.dtype)
        for size in (start, y.inputs[0].shape[axis] - stop)
    )
    return fn.concat([part for part in (before, g, after) if part.size], axis)


def _concat(g: Tensor, y: Tensor, i: int) -> Tensor:
    axis = y.attrs["axis"]
    start = sum(x.shape[axis] for x in y.inputs[:i])
    return apply("slice", g, axis=axis, start=start, stop=start + y.inputs[i].shape[axis])


def _max(g: Tensor, y: Tensor, i: int) -> Tensor:
    winners = fn.equal(y.inputs[0], y)
    return winners * (g / winners.sum(y.attrs["axis"]))


DERIVATIVES: dict[str, Derivative] = {
    "add": lambda g, y, i: g,
    "sub": lambda g, y, i: -g if i else g,
    "mul": lambda g, y, i: g * y.inputs[1 - i],
    "div": lambda g, y, i: -(g * y) / y.inputs[1] if i else g / y.inputs[1],
    "maximum": lambda g, y, i: _chosen(g, y.inputs[0] < y.inputs[1], i),
    "minimum": lambda g, y, i: _chosen(g, y.inputs[0] > y.inputs[1], i),
    "where": lambda g, y, i: _chosen(g, y.inputs[0], 2 - i),
    "exp": lambda g, y, i: g * y,
    "log": lambda g, y, i: g / y.inputs[0],
    "sqrt": lambda g, y, i: g * 0.5 / y,
    "tanh": lambda g, y, i: apply("tanh_grad", g, y),
    "abs": lambda g, y, i: apply("leak", g, y.inputs[0], -1.0),
    "relu": lambda g, y, i: apply("relu_grad", g, y),
    "leak": lambda g, y, i: apply("leak", g, *y.inputs[1:]),
    "sigmoid": lambda g, y, i: g * (y * (1.0 - y)),
    "softplus": lambda g, y, i: g * fn.sigmoid(y.inputs[0]),
    "sum": lambda g, y, i: fn.expand(g, y.attrs["axis"], y.inputs[0].shape[y.attrs["axis"]]),
    "max": _max,
    "matmul": _matmul,
    "cast": lambda g, y, i: g.cast(y.inputs[0].dtype),
    "reshape": lambda g, y, i: g.reshape(*y.inputs[0].shape),
    "slice": _slice,
    "concat": _concat,
    "expand": lambda g, y, i: g.sum(y.attrs["axis"]),
}
# Inputs that only choose between values, and so get no gradient.
SELECTORS = {("where", 0), ("leak", 1), ("leak", 2)}


def gradients(loss: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
    """Record the gradient of a single number with respect to each target, and no other."""
    reaches = set(targets)
    path = []
    for y in _ancestors(loss):
        if any(x in reaches for _, x in _differentiable_inputs(y)):
            reaches.add(y)
            path.append(y)
    found = {loss: constant(np.ones(loss.shape), loss.dtype)}
    for y in reversed(path):
        # Last input first: a dense layer's input gradient then directly precedes its reader.
        for i, x in reversed(_differentiable_inputs(y)):
            if x in reaches:
                g = _unbroadcast(DERIVATIVES[y.op](found[y], y, i), x)
                found[x] = found[x] + g if x in found else g
    return [found[x] if x in found else constant(np.zeros(x.shape), x.dtype) for x in targets]


def _differentiable_inputs(y: Tensor) -> list[tuple[int, Tensor]]:
    if y.op not in DERIVATIVES:
        return []
    return [(i, x) for i, x in enumerate(y.inputs) if (y.op, i) not in SELECTORS]


def _ancestors(loss: Tensor) -> list[Tensor]:
    seen, pending = {loss}, [loss]
    while pending:
        for _, x in _differentiable_inputs(pending.pop()):
            if x not in seen:
                seen.add(x)
                pending.append(x)
    return sorted(seen, key=lambda x: x.serial)


def _unbroadcast(g: Tensor, x: Tensor) -> Tensor:
    padded = (1,) * (len(g.shape) - len(x.shape)) + x.shape
    for axis, size in enumerate(padded):
        if size != g.shape[axis]:
            g = g.sum(axis)
    return g.reshape(*x.shape)
