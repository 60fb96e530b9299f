"""Tensors and variables.

Inside `with Program()`, each operation on tensors is appended to the program, which later runs in
that order. A tensor is a value: once made, it never changes. A variable is named, lasting state,
and an operation reads it as it stands at that point.
"""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NoReturn

import numpy as np

from rlgraph.graph import indexing, rules, scope
from rlgraph.graph.formulas import ELEMENTWISE
from rlgraph.graph.ops import OPS
from rlgraph.graph.rules import F32, F64, U8, Shape

Initial = float | np.ndarray | Callable[[np.random.Generator], Any]
Axes = int | Sequence[int] | None

_serials = itertools.count()


class Tensor:
    """An array whose values exist only when its program runs. A comparison gives 1 or 0."""

    __array_ufunc__ = None  # so that `array * tensor` comes here
    __hash__ = object.__hash__
    derivative: Any = None  # replaces its op's; see `autodiff.with_derivative`
    chain: tuple[str, tuple[Tensor, ...]] | None = None  # a faster way to it, for the engine

    def __init__(
        self, op: str, inputs: tuple[Tensor, ...], attrs: dict, shape: Shape, dtype: np.dtype
    ) -> None:
        self.op, self.inputs, self.attrs, self.shape, self.dtype = op, inputs, attrs, shape, dtype
        self.size, self.ndim = math.prod(shape), len(shape)
        self.serial = next(_serials)
        self.scope: scope.Scope | None = None  # A constant or a variable belongs to no block.
        self.bypassed = False  # whether a simplification has read its input in its place

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{list(self.shape)}>"

    def _no_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "a tensor has no value while its program is being recorded, so Python and NumPy "
            "cannot use it; use the functions of tensors, and `where` or `when` to choose"
        )

    __bool__ = __float__ = __index__ = __array__ = item = _no_value

    def __add__(self, other: Operand) -> Tensor:
        return self.clone() if _is_number(other, 0) else apply("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.clone() if _is_number(other, 0) else apply("sub", self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.clone() if _is_number(other, 1) else apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.clone() if _is_number(other, 1) else apply("div", self, other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return apply("div", other, self)

    def __floordiv__(self, other: Operand) -> Tensor:
        return apply("floor", self / other)

    def __mod__(self, other: Operand) -> Tensor:
        return self - self // other * other

    def __pow__(self, exponent: Operand) -> Tensor:
        """A whole exponent is done by multiplying, which also suits a negative base."""
        if not isinstance(exponent, int | float | np.number) or not float(exponent).is_integer():
            return apply("power", self, exponent)
        count = int(exponent)
        if count < 0:
            return 1.0 / self**-count
        if count < 2:
            return self.clone() if count else constant(np.ones(self.shape), self.dtype)
        half = self ** (count // 2)
        return half * half * self if count % 2 else half * half

    def __rpow__(self, base: Any) -> Tensor:
        return apply("power", base, self)

    def __neg__(self) -> Tensor:
        return self * -1.0

    def __abs__(self) -> Tensor:
        return apply("abs", self)

    def __lt__(self, other: Any) -> Tensor:
        return apply("less", self, other)

    def __gt__(self, other: Any) -> Tensor:
        return apply("less", other, self)

    def __le__(self, other: Any) -> Tensor:
        return (self < other) + (self == other)

    def __ge__(self, other: Any) -> Tensor:
        return (self > other) + (self == other)

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return apply("equal", self, other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return ~(self == other) if _is_numeric(other) else NotImplemented

    def __invert__(self) -> Tensor:
        return self == 0.0

    def __and__(self, other: Operand) -> Tensor:
        return apply("where", other, self != 0.0, 0.0)

    def __or__(self, other: Operand) -> Tensor:
        return apply("where", other, 1.0, self != 0.0)

    def __matmul__(self, other: Operand) -> Tensor:
        """As in NumPy, but the right operand is only ever a vector or a matrix."""
        right = as_tensor(other)
        if not self.ndim or right.ndim not in (1, 2) or self.shape[-1] != right.shape[0]:
            raise ValueError(
                f"cannot multiply the shapes {self.shape} and {right.shape}: the second must be "
                "a vector or a matrix, whose first axis is as long as the first's last"
            )
        rows = self if self.ndim == 2 else self.reshape(math.prod(self.shape[:-1]), self.shape[-1])
        columns = right if right.ndim == 2 else right.reshape(right.size, 1)
        product = apply("matmul", rows, columns, transpose_a=False, transpose_b=False)
        return product.reshape(*self.shape[:-1], *right.shape[1:])

    def __rmatmul__(self, other: Operand) -> Tensor:
        return as_tensor(other) @ self

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Tensor:
        x, (kept, shape) = self, indexing.parse(index, self.shape)
        for axis, runs in enumerate(kept):
            if runs != [(0, x.shape[axis])]:
                parts = [apply("slice", x, axis=axis, start=a, stop=b) for a, b in runs]
                x = apply("concat", *parts, axis=axis) if parts[1:] else parts[0]
        return x.reshape(*shape)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(
            "a tensor cannot be changed in place; make a new one with `where` or `concat`, "
            "or change a variable with `assign`, `put` or `scatter`"
        )

    @property
    def T(self) -> Tensor:
        return apply("transpose", self)

    def clone(self) -> Tensor:
        """The value as it stands now. It is copied only if it is a variable that then changes."""
        return self

    def reshape(self, *sizes: Any) -> Tensor:
        """One size may be −1, for whatever the others leave."""
        shape = tuple(sizes[0]) if len(sizes) == 1 and np.iterable(sizes[0]) else sizes
        if shape.count(-1) == 1 and (others := -math.prod(shape)):
            shape = tuple(self.size // others if n == -1 else n for n in shape)
        if shape == self.shape:
            return self.clone()
        return apply("reshape", self, shape=rules.as_shape(shape))

    def flat(self) -> Tensor:
        """One row for each member of the batch."""
        return self.reshape(len(self), math.prod(self.shape[1:]))

    def cast(self, dtype: np.dtype) -> Tensor:
        return self.clone() if dtype == self.dtype else apply("cast", self, dtype=np.dtype(dtype))

    def detach(self) -> Tensor:
        """The value as it stands now, with no gradient."""
        return apply("detach", self)

    def reduce(self, op: str, axis: Axes = None, keepdims: bool = True) -> Tensor:
        """Reduce along an axis, which stays with size 1, or else to a single number."""
        if axis is None:
            return self.reshape(self.size).reduce(op, 0).reshape()
        axes = [
            rules.as_axis(x, self.shape) for x in (axis if isinstance(axis, Sequence) else [axis])
        ]
        if len(set(axes)) != len(axes) or not axes:
            raise ValueError(f"{axis} must name at least one axis, and each only once")
        x = self
        for at in axes:
            if x.shape[at] != 1 or op not in ("sum", "max"):
                x, op = apply(op, x, axis=at), "max" if op == "max" else "sum"
        return x.reshape(*(n for at, n in enumerate(x.shape) if keepdims or at not in axes))

    def sum(self, axis: Axes = None, keepdims: bool = True) -> Tensor:
        return self.reduce("sum", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = True) -> Tensor:
        return self.reduce("max", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = True) -> Tensor:
        return -(-self).max(axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = True) -> Tensor:
        total = self.sum(axis, keepdims)
        return total * (total.size / self.size) if self.size else total


Operand = Tensor | float | np.ndarray


class Role(Enum):
    """What a variable is for, which decides where it is saved and how it is checked."""

    WEIGHT = auto()  # learned by gradient
    STATISTIC = auto()  # learned by counting, as a normaliser's mean is
    TARGET = auto()  # follows a weight or a statistic
    OPTIMIZER = auto()  # moments and traces
    EXPERIENCE = auto()  # stored steps
    STATE = auto()  # all else that resuming needs
    SCRATCH = auto()  # only passes a value on within a step, and is never saved


class Variable(Tensor):
    """State that lasts between runs of a program, and is saved under its name."""

    def __init__(
        self,
        name: str,
        shape: Shape = (),
        dtype: np.dtype = F32,
        initial: Initial = 0.0,
        role: Role = Role.STATE,
    ) -> None:
        if np.dtype(dtype) not in (F32, F64, U8):
            raise TypeError(f"a variable is float32, float64 or uint8, not {np.dtype(dtype)}")
        super().__init__("variable", (), {}, rules.as_shape(shape), np.dtype(dtype))
        self.name, self.initial, self.role = name, initial, role
        self.starts_as: Variable | None = None  # if set, it begins as a copy of that one

    def initialize(self, array: np.ndarray, seed: int) -> None:
        """Fill a zeroed array. Large zero arrays stay untouched, and so take no memory yet."""
        if callable(self.initial):
            array[...] = self.initial(
                generator(seed, (self if self.starts_as is None else self.starts_as).name)
            )
        elif np.any(self.initial):
            array[...] = self.initial

    def renamed(self, name: str) -> Variable:
        """Another variable like this one."""
        other = copy.copy(self)
        other.name, other.serial = name, next(_serials)
        return other

    def __repr__(self) -> str:
        return f"<variable {self.name} {self.dtype}{list(self.shape)}>"

    def clone(self) -> Tensor:
        return apply("reshape", self, shape=self.shape) if scope.innermost.get() else self

    def _in_place(self, other: Operand) -> Tensor:
        """`w -= step` would only rebind the name, and an optimiser would learn nothing."""
        if self.role is Role.SCRATCH:  # It stands for a value, so Python may go on to `x - step`.
            return NotImplemented
        raise TypeError(f"to change the variable {self.name}, write `x.assign(x + …)`, not `+=`")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place
    __ifloordiv__ = __imod__ = __iand__ = __ior__ = __imatmul__ = _in_place

    def assign(self, value: Operand) -> None:
        """A tensor must have this shape, axes of size 1 apart. Numbers are broadcast."""
        if not isinstance(value, Tensor):
            value = broadcast_to(constant(value), self.shape)
        if self.dtype == U8:
            rules.assign(self.shape, value.shape)
            self.put(0, value.reshape(*self.shape))
        else:
            apply("assign", self, value)

    def put(self, start: Operand, rows: Operand) -> None:
        """Overwrite rows from `start` on. The start is moved back if they would not fit."""
        apply("put", self, start, rows)

    def scatter(self, rows: Operand, values: Operand) -> None:
        """Write row i of `values` to row `rows[i]`, kept in bounds. Of duplicates the last wins."""
        apply("scatter", self, rows, values)


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A random generator for one purpose, independent of that of any other purpose or seed."""
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest, "little"))


def constant(value: Any, dtype: np.dtype = F32) -> Tensor:
    if not isinstance(value, int | float) and np.asarray(value).dtype.kind not in "biuf":
        raise TypeError(f"expected a tensor, a number or an array of numbers, not {value!r}")
    array = np.array(value, np.float64)
    return Tensor("constant", (), {"value": array}, array.shape, rules.floating(dtype))


def as_tensor(x: Operand) -> Tensor:
    return x if isinstance(x, Tensor) else constant(x)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    shape = rules.as_shape(shape)
    sizes = rules.padded(x.shape, len(shape))
    if len(sizes) > len(shape) or any(a not in (1, b) for a, b in zip(sizes, shape, strict=True)):
        raise ValueError(f"cannot broadcast the shape {x.shape} to {shape}")
    x = x.reshape(*sizes)
    for axis, size in enumerate(shape):
        if sizes[axis] != size:
            x = apply("expand", x, axis=axis, size=size)
    return x


def _is_number(operand: Operand, number: float) -> bool:
    return isinstance(operand, int | float) and operand == number


def _is_numeric(operand: Any) -> bool:
    return isinstance(operand, Tensor | int | float | np.generic | np.ndarray | list | tuple)


def apply(op: str, *operands: Operand, **attrs: Any) -> Tensor:
    """Record a primitive op, with its operands cast as its type rule says, or refuse it."""
    definition, inputs = OPS[op], [as_tensor(x) for x in operands]
    shapes = [x.shape for x in inputs]
    try:
        shape = definition.shape(*shapes, **attrs)
        dtypes, dtype = definition.types(*[x.dtype for x in inputs], **attrs)
        _check_stored(inputs, dtypes, definition.writes)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{op} of {', '.join(map(repr, inputs))}: {error}") from None

    if 0 in shape or (definition.effect and any(0 in x for x in shapes)):  # There is no work.
        return constant(np.zeros(shape), dtype)
    if not definition.effect and all(x.op == "constant" for x in inputs):
        with np.errstate(all="ignore"):
            return constant(definition.meaning(*(x.attrs["value"] for x in inputs), **attrs), dtype)

    inputs = [x if x.dtype == to else x.cast(to) for x, to in zip(inputs, dtypes, strict=True)]
    if len(shape) > 2 and op in ELEMENTWISE and len(rules.merged_axes(*shapes)) > 2:
        inputs = [broadcast_to(x, shape) if x.size > 1 else x for x in inputs]
    if writes := definition.writes:  # A kernel must not read what it is overwriting.
        written = set(inputs[:writes])
        inputs[writes:] = [x.clone() if x in written else x for x in inputs[writes:]]
    return _record(Tensor(op, tuple(inputs), attrs, shape, dtype), writes)


def _check_stored(inputs: list[Tensor], dtypes: Sequence[np.dtype], writes: int) -> None:
    """Neither a variable that is written nor one of bytes can be cast on the way."""
    for at, (x, dtype) in enumerate(zip(inputs, dtypes, strict=True)):
        if at < writes and not isinstance(x, Variable):
            raise TypeError("only a variable can be changed")
        if x.dtype != dtype and x.dtype == U8:
            raise TypeError("uint8 is only stored; read its rows with `take`")
        if x.dtype != dtype and at < writes:
            raise TypeError(f"the variable must be {dtype}")
    if writes > 1 and len(set(inputs[:writes])) < writes:
        raise ValueError("it cannot change one variable twice")


def _record(tensor: Tensor, writes: int) -> Tensor:
    tensor.scope = block = scope.current()
    for x in tensor.inputs:
        block.require_visible(x)
    for variable in tensor.inputs[:writes]:
        block.writes.setdefault(variable, []).append(tensor)
    block.body.append(tensor)
    return tensor
