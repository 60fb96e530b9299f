"""Functions of tensors: the primitives by name, and small expressions over them."""

from collections.abc import Callable, Sequence

import numpy as np

from rlgraph.graph import formulas, rules, scope
from rlgraph.graph.rules import F32, F64, Shape
from rlgraph.graph.tensor import Operand, Tensor, Variable, apply, as_tensor, broadcast_to


def _unary(op: str) -> Callable[[Operand], Tensor]:
    def function(x: Operand) -> Tensor:
        return apply(op, x)

    function.__name__ = function.__qualname__ = op
    return function


exp = _unary("exp")
sqrt = _unary("sqrt")
sin = _unary("sin")
cos = _unary("cos")
tanh = _unary("tanh")
floor = _unary("floor")
absolute = _unary("abs")
relu = _unary("relu")
sigmoid = _unary("sigmoid")
softplus = _unary("softplus")


def maximum(a: Operand, b: Operand) -> Tensor:
    return apply("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Tensor:
    return apply("minimum", a, b)


def equal(a: Operand, b: Operand) -> Tensor:
    return apply("equal", a, b)


def where(condition: Operand, a: Operand, b: Operand) -> Tensor:
    """`a` where the condition is not 0, else `b`."""
    return apply("where", condition, a, b)


def leaky_relu(x: Operand, slope: Operand = 0.01) -> Tensor:
    return apply("leaky", x, x, slope)


def log(x: Operand) -> Tensor:
    """log(exp(y)) is y, which keeps probabilities in log space from softmax to the loss."""
    if isinstance(x, Tensor) and x.op == "exp":
        block, (inner,) = scope.current(), x.inputs
        block.require_visible(x)
        x.bypassed = True
        return as_read(x, 0).clone() if isinstance(inner, Variable) else inner
    return apply("log", x)


def as_read(y: Tensor, index: int) -> Tensor:
    """An input of `y`, with the value that it had then, even if it is a variable."""
    x, block = y.inputs[index], scope.current()
    # In an inner block, a write that is yet to be recorded may come before the next round.
    if not isinstance(x, Variable) or (y.scope is block and not block.changed_since(x, y)):
        return x
    assert y.scope is not None
    with y.scope.entered():
        saved = x.clone()
    body = y.scope.body
    body.insert(next(at for at, other in enumerate(body) if other is y), body.pop())
    return saved


def power(base: Operand, exponent: Operand) -> Tensor:
    """A negative base needs an exponent that is a plain whole number."""
    return as_tensor(base) ** exponent


def square(x: Tensor) -> Tensor:
    return x * x


def clip(x: Operand, low: Operand | None = None, high: Operand | None = None) -> Tensor:
    x = as_tensor(x).clone() if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def modulo(x: Tensor, divisor: Operand) -> Tensor:
    return x % divisor


def total(terms: Sequence[Tensor]) -> Tensor:
    rules.require(len(terms), "there are no terms to add up")
    return sum(terms[1:], terms[0]).clone()


def concat(parts: Sequence[Operand], axis: int = 1) -> Tensor:
    tensors = [as_tensor(x) for x in parts]
    rules.require(tensors, "there are no tensors to join")
    axis = rules.as_axis(axis, tensors[0].shape)
    return apply("concat", *tensors, axis=axis) if tensors[1:] else tensors[0].clone()


def stack(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join along a new axis."""
    tensors = [as_tensor(x) for x in parts]
    rules.require(tensors, "there are no tensors to join")
    at = rules.as_axis(axis, (*tensors[0].shape, 1))
    return concat([x.reshape(*x.shape[:at], 1, *x.shape[at:]) for x in tensors], at)


def split(x: Tensor, widths: Sequence[int], axis: int = 1) -> list[Tensor]:
    axis, widths = rules.as_axis(axis, x.shape), rules.as_shape(widths)
    if sum(widths) != x.shape[axis]:
        raise ValueError(f"the widths {widths} do not add up to axis {axis} of the shape {x.shape}")
    before, stops = [slice(None)] * axis, np.cumsum(widths).tolist()
    return [x[*before, stop - width : stop] for stop, width in zip(stops, widths, strict=True)]


def expand(x: Tensor, axis: int, size: int) -> Tensor:
    """Repeat an axis of size 1."""
    return broadcast_to(x, rules.resized(x.shape, rules.as_axis(axis, x.shape), size))


def take(x: Operand, rows: Operand) -> Tensor:
    """The rows with these numbers, which are rounded down and kept in bounds."""
    return apply("take", x, rows)


def argmax(x: Operand) -> Tensor:
    """The place of the first largest value along the last axis, which stays with size 1."""
    return apply("argmax", x)


def scan(x: Tensor, carry: Operand) -> Tensor:
    """y[t] = x[t] + carry[t] · y[t + 1], from the last row back."""
    return apply("scan", x, broadcast_to(as_tensor(carry), x.shape))


def one_hot(index: Tensor, size: int) -> Tensor:
    """From [batch, 1] or [batch] to [batch, size]."""
    column = index if index.ndim > 1 and index.shape[-1] == 1 else index[..., None]
    return equal(column, np.arange(size))


def pick(values: Tensor, index: Tensor) -> Tensor:
    """One value from each row, as a column."""
    if values.ndim != 2 or index.shape not in ((len(values), 1), (len(values),), (1, 1), ()):
        raise ValueError(f"pick takes a matrix and an index for each row, not {values} and {index}")
    return where(one_hot(index, values.shape[1]), values, 0.0).sum(1)


def log_softmax(x: Tensor, axis: int = 1) -> Tensor:
    shifted = x - x.detach().max(axis)
    return shifted - log(exp(shifted).sum(axis))


def softmax(x: Tensor, axis: int = 1) -> Tensor:
    """Its logarithm is taken exactly, however small a probability is."""
    return exp(log_softmax(x, axis))


def huber(error: Tensor) -> Tensor:
    inner = clip(error.detach(), -1.0, 1.0)
    return inner * (error - 0.5 * inner)


def update(name: str, *arrays: Operand, **scalars: Operand) -> None:
    """Change variables in place by one of `formulas.UPDATES`."""
    formula, _ = formulas.UPDATES[name]
    count, names = formulas.array_count(formula), formulas.scalar_names(formula)
    if len(arrays) != count or set(scalars) != set(names):
        raise TypeError(f"{name} takes {count} arrays and the keywords {', '.join(names)}")
    apply(name, *arrays, *(scalars[key] for key in names))


def halt(condition: Tensor, reason: str) -> None:
    """End the program here unless the condition is 0."""
    apply("halt", condition, reason=reason)


def require_finite(x: Tensor, reason: str) -> None:
    if x.size:
        halt(x - x if x.size == 1 else x.reduce("unless_finite"), reason)


class Stream(Variable):
    """A random stream, independent of that of any other name or seed."""

    def __init__(self, name: str) -> None:
        super().__init__(f"random/{name}", (2,), F64, lambda rng: (rng.integers(2**53), 0))

    def uniform(self, shape: Shape, dtype: np.dtype = F32) -> Tensor:
        return apply("uniform", self, shape=rules.as_shape(shape), dtype=dtype)

    def normal(self, shape: Shape) -> Tensor:
        return apply("box_muller", self.uniform(shape), self.uniform(shape))

    def choice(self, logits: Tensor) -> Tensor:
        """An index for each row, with the probabilities softmax(logits): the Gumbel-max trick."""
        return argmax(logits - log(-log(self.uniform(logits.shape))))

    def permutation(self, count: Tensor, length: int) -> Tensor:
        return apply("shuffle", self.uniform((length,), F64), count)
