"""Each op's derivative, or the fact that it is zero or that there is none."""

from collections.abc import Callable

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.functions import as_read
from rlgraph.graph.rules import resized
from rlgraph.graph.tensor import Tensor, apply, constant

# From the gradient g of an op's result y, the gradient of its input number i.
Derivative = Callable[[Tensor, Tensor, int], Tensor]


def _matmul(g: Tensor, y: Tensor, i: int) -> Tensor:
    def product(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
        attrs = y.attrs | {"transpose_a": transpose_a, "transpose_b": transpose_b}
        return apply("matmul", a, b, **attrs)

    other = as_read(y, 1 - i)
    if i == 0 and y.attrs["transpose_a"]:
        return product(other, g, transpose_a=False, transpose_b=True)
    if i == 0:
        return product(g, other, transpose_a=False, transpose_b=not y.attrs["transpose_b"])
    if y.attrs["transpose_b"]:
        return product(g, other, transpose_a=True, transpose_b=False)
    return product(other, g, transpose_a=not y.attrs["transpose_a"], transpose_b=False)


# Of the pictures, the filters and the result, each op gives one's shape from the two others'.
_CONVOLUTIONS = {
    "conv": ("conv_grad_x", "conv_grad_w"),
    "conv_grad_x": ("conv", "conv_grad_w"),
    "conv_grad_w": ("conv_grad_x", "conv"),
}


def _convolution(g: Tensor, y: Tensor, i: int) -> Tensor:
    op, other = _CONVOLUTIONS[y.op][i], _CONVOLUTIONS[y.op][1 - i]
    known = {y.op: g, other: as_read(y, 1 - i)}
    attrs = y.attrs | {"shape": y.inputs[i].shape}
    if op == "conv":
        del attrs["shape"]
    return apply(op, *(known[x] for x in _CONVOLUTIONS[op]), **attrs)


def _strided(g: Tensor, y: Tensor, i: int) -> Tensor:
    return apply("strided_grad", g, steps=y.attrs["steps"], shape=y.inputs[0].shape)


def _strided_grad(g: Tensor, y: Tensor, i: int) -> Tensor:
    return apply("strided", g, sizes=y.inputs[0].shape[1:], steps=y.attrs["steps"])


def _chosen(g: Tensor, second_wins: Tensor, i: int) -> Tensor:
    return fn.where(second_wins, g, 0.0) if i else fn.where(second_wins, 0.0, g)


def _power(g: Tensor, y: Tensor, i: int) -> Tensor:
    base, exponent = as_read(y, 0), as_read(y, 1)
    if i:
        return g * y * fn.log(fn.where(base, base, 1.0))
    return g * exponent * apply("power", base, fn.where(exponent, exponent - 1.0, 0.0))


def _leaky(g: Tensor, y: Tensor, i: int) -> Tensor:
    if i:
        return fn.where(as_read(y, 1) > 0.0, 0.0, g * as_read(y, 0))
    return apply("leaky", g, as_read(y, 1), as_read(y, 2))


def _tanh_grad(g: Tensor, y: Tensor, i: int) -> Tensor:
    return g * as_read(y, 0) * as_read(y, 1) * -2.0 if i else apply(y.op, g, as_read(y, 1))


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
    winners = fn.equal(as_read(y, 0), y)
    return winners * (g / winners.sum(y.attrs["axis"]))


def _scan(g: Tensor, y: Tensor, i: int) -> Tensor:
    """The gradient is a scan the other way: dx[t] = g[t] + carry[t − 1] · dx[t − 1]."""
    backwards = np.arange(len(y))[::-1]
    flipped = fn.scan(fn.take(g, backwards), fn.take(as_read(y, 1), backwards - 1))
    dx = fn.take(flipped, backwards)
    return fn.concat([dx[:-1] * y[1:], np.zeros(resized(y.shape, 0, 1))], 0) if i else dx


DERIVATIVES: dict[str, Derivative] = {
    "add": lambda g, y, i: g,
    "sub": lambda g, y, i: -g if i else g,
    "mul": lambda g, y, i: g * as_read(y, 1 - i),
    "div": lambda g, y, i: (-(g * y) if i else g) / as_read(y, 1),
    "power": _power,
    "maximum": lambda g, y, i: _chosen(g, as_read(y, 0) < as_read(y, 1), i),
    "minimum": lambda g, y, i: _chosen(g, as_read(y, 0) > as_read(y, 1), i),
    "where": lambda g, y, i: _chosen(g, as_read(y, 0), 2 - i),
    "exp": lambda g, y, i: g * y,
    "log": lambda g, y, i: g / as_read(y, 0),
    "sqrt": lambda g, y, i: g * 0.5 / y,
    "sin": lambda g, y, i: g * fn.cos(as_read(y, 0)),
    "cos": lambda g, y, i: -g * fn.sin(as_read(y, 0)),
    "tanh": lambda g, y, i: apply("tanh_grad", g, y),
    "tanh_grad": _tanh_grad,
    "abs": lambda g, y, i: apply("leaky", g, as_read(y, 0), -1.0),
    "relu": lambda g, y, i: apply("relu_grad", g, y),
    "relu_grad": lambda g, y, i: apply("relu_grad", g, as_read(y, 1)),
    "leaky": _leaky,
    "sigmoid": lambda g, y, i: g * (y * (1.0 - y)),
    "softplus": lambda g, y, i: g * fn.sigmoid(as_read(y, 0)),
    "sum": lambda g, y, i: fn.broadcast_to(g, y.inputs[0].shape),
    "sum_abs": lambda g, y, i: apply("leaky", g, as_read(y, 0), -1.0),
    "sum_squares": lambda g, y, i: g * 2.0 * as_read(y, 0),
    "max": _max,
    "matmul": _matmul,
    **dict.fromkeys(_CONVOLUTIONS, _convolution),
    "strided": _strided,
    "strided_grad": _strided_grad,
    "transpose": lambda g, y, i: g.T,
    "scan": _scan,
    "cast": lambda g, y, i: g.cast(y.inputs[0].dtype),
    "reshape": lambda g, y, i: g.reshape(*y.inputs[0].shape),
    "slice": _slice,
    "concat": _concat,
    "expand": lambda g, y, i: g.sum(y.attrs["axis"]),
    "take": lambda g, y, i: apply("take_grad", g, as_read(y, 1), size=len(y.inputs[0])),
    "take_grad": lambda g, y, i: fn.take(g, as_read(y, 1)),
}
# Ops that are constant between jumps, and `detach`: their derivative is zero.
ZERO = {"floor", "less", "equal", "argmax", "uniform", "shuffle", "tree_find", "detach"}
# Inputs that only choose between values, so that the derivative by them is zero too.
SELECTORS = {
    *[("where", 0), ("leaky", 1), ("relu_grad", 1)],
    *[("take", 1), ("take_grad", 1), ("put", 1), ("scatter", 1)],
}
# A gradient through one of these raises, as it does through any op that changes a variable.
NO_DERIVATIVE = {"box_muller", "unless_finite", "unless_byte"}
