"""Functions of tensors: the primitives by name, and small expressions over them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rlgraph.graph import formulas
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import F32, F64, Operand, Tensor, Variable, apply, computed_as

exp = partial(apply, "exp")
sqrt = partial(apply, "sqrt")
tanh = partial(apply, "tanh")
floor = partial(apply, "floor")
absolute = partial(apply, "abs")
relu = partial(apply, "relu")
sigmoid = partial(apply, "sigmoid")
softplus = partial(apply, "softplus")
maximum = partial(apply, "maximum")
minimum = partial(apply, "minimum")
equal = partial(apply, "equal")
where = partial(apply, "where")
argmax = partial(apply, "argmax")
scan = partial(apply, "scan")


def log(x: Tensor) -> Tensor:
    """log(exp(y)) is y, which keeps probabilities in log space from softmax to the loss."""
    return x.inputs[0] if x.op == "exp" else apply("log", x)


def power(base: Operand, exponent: Operand) -> Tensor:
    return exp(apply("mul", exponent, log(base) if isinstance(base, Tensor) else np.log(base)))


def square(x: Tensor) -> Tensor:
    return x * x


def clip(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return minimum(maximum(x, low), high)


def modulo(x: Tensor, divisor: Operand) -> Tensor:
    return x - floor(x / divisor) * divisor


def total(terms: Sequence[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def concat(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    return parts[0] if len(parts) == 1 else apply("concat", *parts, axis=axis)


def split(x: Tensor, widths: Sequence[int]) -> list[Tensor]:
    stops = np.cumsum(widths).tolist()
    return [x[:, stop - width : stop] for stop, width in zip(stops, widths, strict=True)]


def expand(x: Tensor, axis: int, size: int) -> Tensor:
    """Repeat an axis of size 1."""
    return x if x.shape[axis] == size else apply("expand", x, axis=axis, size=size)


def take(x: Tensor, rows: Tensor) -> Tensor:
    return apply("take", x, rows.cast(F64), dtype=computed_as(x.dtype))


def one_hot(index: Tensor, size: int) -> Tensor:
    """From [batch, 1] to [batch, size]."""
    return equal(index, np.arange(size))


def pick(values: Tensor, index: Tensor) -> Tensor:
    """One value from each row."""
    return where(one_hot(index, values.shape[1]), values, 0.0).sum(1)


def log_softmax(x: Tensor) -> Tensor:
    shifted = x - x.detach().max(1)
    return shifted - log(exp(shifted).sum(1))


def huber(error: Tensor) -> Tensor:
    inner = clip(error.detach(), -1.0, 1.0)
    return inner * (error - 0.5 * inner)


def update(name: str, *arrays: Operand, **scalars: Operand) -> None:
    """Change variables in place by one of `formulas.UPDATES`."""
    numbers = [scalars[key] for key in formulas.scalar_names(formulas.UPDATES[name][0])]
    apply(name, *arrays, *(x.cast(F32) if isinstance(x, Tensor) else x for x in numbers))


def halt(condition: Tensor, reason: str) -> None:
    """End the program here unless the condition is 0."""
    apply("halt", condition, reason=reason)


def require_finite(x: Tensor, reason: str) -> None:
    halt(x.reduce("unless_finite"), reason)


class Stream(Variable):
    """A random stream, independent of that of any other name or seed."""

    def __init__(self, name: str) -> None:
        super().__init__(f"random/{name}", (2,), F64, lambda rng: (rng.integers(2**53), 0))

    def uniform(self, shape: Shape, dtype: np.dtype = F32) -> Tensor:
        return apply("uniform", self, dtype=dtype, shape=shape, bits=np.finfo(dtype).nmant)

    def normal(self, shape: Shape) -> Tensor:
        return apply("box_muller", self.uniform(shape), self.uniform(shape))

    def choice(self, logits: Tensor) -> Tensor:
        """An index for each row, with the probabilities softmax(logits): the Gumbel-max trick."""
        return argmax(logits - log(-log(self.uniform(logits.shape))))

    def permutation(self, count: Tensor, length: int) -> Tensor:
        return apply("shuffle", self.uniform((length,), F64), count)
