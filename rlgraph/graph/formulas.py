"""The primitive ops that work element by element, each defined once.

A formula is written against `xp`, which is NumPy in the oracle, a vector-code generator in the
engine, and a source-code generator in an export. `xp` offers exp, log, sqrt, sin, cos, tanh,
floor, abs, maximum, minimum and where; values offer + - * / and the comparisons < and ==.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Value = Any
Formula = Callable[..., Value]


def softplus(xp: Any, x: Value) -> Value:
    small = xp.exp(0.0 - xp.abs(x))
    rounded = 1.0 + small
    # The last term gives back what rounding 1 + small lost.
    return xp.maximum(x, 0.0) + (xp.log(rounded) + (small - (rounded - 1.0)) / rounded)


def box_muller(xp: Any, u: Value, v: Value) -> Value:
    """A standard normal value from two uniform ones. On a half turn a short series is the sine."""
    angle = (v - 0.5) * math.pi
    series = 1.0
    for n in range(12, 0, -2):
        series = 1.0 - angle * angle * (1.0 / (n * (n + 1))) * series
    return xp.sqrt(-2.0 * xp.log(u)) * angle * series


def in_bounds(xp: Any, row: Value, last: Value) -> Value:
    """A row number from 0 to `last`, whatever it was. NaN is 0."""
    return xp.minimum(xp.where(row > 0.0, row, 0.0), last)


ELEMENTWISE: dict[str, Formula] = {
    "add": lambda xp, a, b: a + b,
    "sub": lambda xp, a, b: a - b,
    "mul": lambda xp, a, b: a * b,
    "div": lambda xp, a, b: a / b,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "minimum": lambda xp, a, b: xp.minimum(a, b),
    "less": lambda xp, a, b: xp.where(a < b, 1.0, 0.0),
    "equal": lambda xp, a, b: xp.where(a == b, 1.0, 0.0),
    "where": lambda xp, condition, a, b: xp.where(condition == 0.0, b, a),
    "exp": lambda xp, x: xp.exp(x),
    "log": lambda xp, x: xp.log(x),
    "sqrt": lambda xp, x: xp.sqrt(x),
    "power": lambda xp, a, b: xp.where(b == 0.0, 1.0, xp.exp(b * xp.log(a))),
    "sin": lambda xp, x: xp.sin(x),
    "cos": lambda xp, x: xp.cos(x),
    "tanh": lambda xp, x: xp.tanh(x),
    "floor": lambda xp, x: xp.floor(x),
    "abs": lambda xp, x: xp.abs(x),
    "relu": lambda xp, x: xp.maximum(x, 0.0),
    "sigmoid": lambda xp, x: 1.0 / (1.0 + xp.exp(0.0 - x)),
    "softplus": softplus,
    "box_muller": box_muller,
    # With x as the sign it is a leaky ReLU, and with a gradient as x it is that one's derivative.
    "leaky": lambda xp, x, sign, slope: xp.where(sign > 0.0, x, x * slope),
    "relu_grad": lambda xp, x, sign: xp.where(sign > 0.0, x, 0.0),
    "tanh_grad": lambda xp, gradient, y: gradient * (1.0 - y * y),
}


# A chain works on each row of some matrices. Its `xp` offers sqrt, sigmoid and the row's mean.
# Beside each is NAME_grad, which gives the input's gradient from the result's and the input.

VARIANCE_FLOOR = 1e-5
GELU_SLOPE, GELU_CUBIC = math.sqrt(8 / math.pi), 0.044715


def _standardized(xp: Any, x: Value) -> tuple[Value, Value]:
    centred = x - xp.mean(x)
    scale = 1.0 / xp.sqrt(xp.mean(centred * centred) + VARIANCE_FLOOR)
    return centred * scale, scale


def standardize_grad(xp: Any, g: Value, x: Value) -> Value:
    y, scale = _standardized(xp, x)
    return (g - xp.mean(g) - y * xp.mean(g * y)) * scale


def _gelu_gate(xp: Any, x: Value) -> Value:
    return xp.sigmoid(x * (x * x * GELU_CUBIC + 1.0) * GELU_SLOPE)


def gelu_grad(xp: Any, g: Value, x: Value) -> Value:
    gate = _gelu_gate(xp, x)
    return g * (gate + gate * (1.0 - gate) * x * (x * x * (3 * GELU_CUBIC) + 1.0) * GELU_SLOPE)


def silu_grad(xp: Any, g: Value, x: Value) -> Value:
    gate = xp.sigmoid(x)
    return g * (gate + gate * (1.0 - gate) * x)


CHAINS: dict[str, Formula] = {
    "standardize": lambda xp, x: _standardized(xp, x)[0],
    "gelu": lambda xp, x: x * _gelu_gate(xp, x),
    "silu": lambda xp, x: x * xp.sigmoid(x),
    **{formula.__name__: formula for formula in (standardize_grad, gelu_grad, silu_grad)},
}


@dataclass(frozen=True)
class Reduction:
    """Adds up `term` of each element, or takes the largest."""

    term: Formula
    largest: bool = False


REDUCTIONS = {
    "sum": Reduction(lambda xp, x: x),
    "max": Reduction(lambda xp, x: x, largest=True),
    "sum_abs": Reduction(lambda xp, x: xp.abs(x)),
    "sum_squares": Reduction(lambda xp, x: x * x),
    "unless_finite": Reduction(lambda xp, x: x - x),  # 0 if every element is finite, else NaN
    # 0 if every element is a whole number from 0 to 255
    "unless_byte": Reduction(lambda xp, x: xp.abs(x - in_bounds(xp, xp.floor(x), 255.0))),
}


# An update changes variables in place, in one pass over memory. It returns the new values of its
# leading arguments. Its keyword-only arguments are single numbers. An array named `live` is 0 for
# rows that would stay as they are, which a kernel may then skip.


def adam(
    xp: Any, w: Value, mean: Value, square: Value, g: Value,
    *, scale: Value, rate: Value, beta1: Value, beta2: Value, eps: Value,
) -> tuple[Value, ...]:  # fmt: skip
    g = g * scale
    mean = beta1 * mean + (1.0 - beta1) * g
    square = beta2 * square + (1.0 - beta2) * g * g
    return w - rate * mean / (xp.sqrt(square) + eps), mean, square


def rmsprop(
    xp: Any, w: Value, square: Value, g: Value,
    *, scale: Value, rate: Value, alpha: Value, eps: Value,
) -> tuple[Value, ...]:  # fmt: skip
    g = g * scale
    square = alpha * square + (1.0 - alpha) * g * g
    return w - rate * g / (xp.sqrt(square) + eps), square


def add_scaled(xp: Any, w: Value, g: Value, *, step: Value) -> tuple[Value, ...]:
    return (w + step * g,)


def blend(xp: Any, target: Value, live: Value, *, tau: Value) -> tuple[Value, ...]:
    return ((1.0 - tau) * target + tau * live,)


def limit(xp: Any, w: Value, *, bound: Value) -> tuple[Value, ...]:
    w = xp.where(w < 0.0 - bound, 0.0 - bound, w)
    return (xp.where(w > bound, bound, w),)


def trace(
    xp: Any, e: Value, left: Value, right: Value, live: Value, *, decay: Value
) -> tuple[Value, ...]:
    """The gradient comes as two factors, so that an outer product is never stored."""
    return (decay * e + left * right,)


def traced_step(
    xp: Any, w: Value, e: Value, left: Value, right: Value, live: Value,
    *, decay: Value, step: Value, bound: Value,
) -> tuple[Value, ...]:  # fmt: skip
    (e,) = trace(xp, e, left, right, live, decay=decay)
    return *limit(xp, w + step * e, bound=bound), e


# Each update, with the number of variables that it changes.
UPDATES: dict[str, tuple[Formula, int]] = {
    "adam": (adam, 3),
    "rmsprop": (rmsprop, 2),
    "add_scaled": (add_scaled, 1),
    "blend": (blend, 1),
    "limit": (limit, 1),
    "trace": (trace, 1),
    "traced_step": (traced_step, 2),
}


def scalar_names(formula: Formula) -> tuple[str, ...]:
    code = formula.__code__
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


def array_names(formula: Formula) -> tuple[str, ...]:
    return formula.__code__.co_varnames[1 : formula.__code__.co_argcount]


def array_count(formula: Formula) -> int:
    return len(array_names(formula))
