"""Tensors, variables, and the programs that record what is done with them.

Inside `with Program()`, each operation on tensors is appended to the program, which later runs in
that order. A tensor is a value: once made, it never changes. A variable is named, lasting state,
and an operation reads it as it stands at that point.
"""

from __future__ import annotations

import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from rlgraph.graph.ops import OPS, Shape

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
U8 = np.dtype(np.uint8)  # only stored: rows are written from float32, and taken as float32
Initial = float | np.ndarray | Callable[[np.random.Generator], Any]

_recording: ContextVar[list[Tensor | Repeat]] = ContextVar("recording")
_serials = itertools.count()


class Tensor:
    __array_ufunc__ = None  # so that `array * tensor` comes here

    def __init__(
        self, op: str, inputs: tuple[Tensor, ...], attrs: dict, shape: Shape, dtype: np.dtype
    ) -> None:
        self.op, self.inputs, self.attrs, self.shape, self.dtype = op, inputs, attrs, shape, dtype
        self.size = math.prod(shape)
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value while a program is being recorded; use `when`")

    def __add__(self, other: Operand) -> Tensor:
        return self if _is_number(other, 0) else apply("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return self if _is_number(other, 0) else apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self if _is_number(other, 1) else apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self if _is_number(other, 1) else apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return apply("div", other, self)

    def __neg__(self) -> Tensor:
        return self * -1.0

    def __lt__(self, other: Any) -> Tensor:
        return apply("less", self, other)

    def __gt__(self, other: Any) -> Tensor:
        return apply("less", other, self)

    def __matmul__(self, other: Tensor) -> Tensor:
        return apply("matmul", self, other, transpose_a=False, transpose_b=False)

    __radd__ = __add__
    __rmul__ = __mul__

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Tensor:
        x = self
        for axis, part in enumerate(index if isinstance(index, tuple) else (index,)):
            start, stop, _ = part.indices(x.shape[axis])
            if stop - start != x.shape[axis]:
                x = apply("slice", x, axis=axis, start=start, stop=stop)
        return x

    def reshape(self, *shape: int) -> Tensor:
        shape = tuple(self.size // -math.prod(shape) if n == -1 else n for n in shape)
        if math.prod(shape) != self.size:
            raise ValueError(f"cannot reshape {self.shape} to {shape}")
        return self if shape == self.shape else apply("reshape", self, shape=shape)

    def flat(self) -> Tensor:
        """One row for each member of the batch."""
        return self.reshape(self.shape[0], -1)

    def cast(self, dtype: np.dtype) -> Tensor:
        return self if dtype == self.dtype else apply("cast", self, dtype=dtype)

    def detach(self) -> Tensor:
        """The value as it stands now, with no gradient."""
        return apply("detach", self)

    def reduce(self, op: str, axis: int | None = None) -> Tensor:
        """Reduce along an axis, which stays with size 1, or else to a single number."""
        if axis is None:
            return self.reshape(-1).reduce(op, 0).reshape()
        trivial = self.shape[axis] == 1 and op in ("sum", "max")
        return self if trivial else apply(op, self, axis=axis)

    def sum(self, axis: int | None = None) -> Tensor:
        return self.reduce("sum", axis)

    def max(self, axis: int | None = None) -> Tensor:
        return self.reduce("max", axis)

    def mean(self, axis: int | None = None) -> Tensor:
        return self.sum(axis) * (1 / (self.size if axis is None else self.shape[axis]))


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
        super().__init__("variable", (), {}, shape, dtype)
        self.name, self.initial, self.role = name, initial, role
        # If set, it counts the rows in use, or holds their start and stop. No others are saved.
        self.rows_in_use: Variable | None = None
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

    def assign(self, value: Operand) -> None:
        if not isinstance(value, Tensor):
            value = constant(np.broadcast_to(value, self.shape))
        if self.dtype == U8:
            self.put(constant(0), value.reshape(*self.shape))
        else:
            apply("assign", self, value.reshape(*self.shape).cast(self.dtype))

    def put(self, start: Tensor, rows: Tensor) -> None:
        """Overwrite rows from `start` on. The start is moved back if they would not fit."""
        dtype = computed_as(self.dtype)
        apply("put", self, start.cast(F64), rows.cast(dtype), dtype=dtype)

    def scatter(self, rows: Tensor, values: Tensor) -> None:
        """Write row i of `values` to row `rows[i]`, kept in bounds. Of duplicates the last wins."""
        dtype = computed_as(self.dtype)
        apply("scatter", self, rows.cast(F64), values.cast(dtype), dtype=dtype)


def computed_as(dtype: np.dtype) -> np.dtype:
    return F32 if dtype == U8 else dtype


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A random generator for one purpose, independent of that of any other purpose or seed."""
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest, "little"))


def constant(value: Any, dtype: np.dtype = F32) -> Tensor:
    array = np.array(value, np.float64)
    return Tensor("constant", (), {"value": array}, array.shape, dtype)


def _is_number(operand: Operand, number: float) -> bool:
    return isinstance(operand, int | float) and operand == number


def apply(op: str, *operands: Operand, dtype: np.dtype | None = None, **attrs: Any) -> Tensor:
    """Record a primitive op. Unless `dtype` is given, all operands take the widest one's type."""
    if dtype is None:
        wide = any(isinstance(x, Tensor) and x.dtype == F64 for x in operands)
        dtype = F64 if wide else F32
        operands = tuple(x.cast(dtype) if isinstance(x, Tensor) else x for x in operands)
    inputs = tuple(x if isinstance(x, Tensor) else constant(x, dtype) for x in operands)
    definition = OPS[op]
    if dtype == U8 or any(x.dtype == U8 for x in inputs[op in ("take", "put", "scatter") :]):
        raise TypeError(f"{op}: uint8 is only stored; read its rows with `take`")
    if not definition.effect and all(x.op == "constant" for x in inputs):
        with np.errstate(all="ignore"):
            return constant(definition.meaning(*(x.attrs["value"] for x in inputs), **attrs), dtype)
    tensor = Tensor(op, inputs, attrs, definition.shape(*(x.shape for x in inputs), **attrs), dtype)
    _recording.get().append(tensor)
    return tensor


@dataclass(eq=False)
class Repeat:
    count: Tensor
    body: list[Tensor | Repeat] = field(default_factory=list)


@contextmanager
def repeat(count: Tensor | int) -> Iterator[None]:
    """Run the ops recorded inside `count` times. Tensors made inside are not for use outside."""
    block = Repeat(count if isinstance(count, Tensor) else constant(count, F64))
    _recording.get().append(block)
    token = _recording.set(block.body)
    try:
        yield
    finally:
        _recording.reset(token)


when = repeat  # A condition is 0 or 1.


class Program:
    """Ops in the order in which they run. Those that reach no variable are dropped."""

    def __init__(self) -> None:
        self.body: list[Tensor | Repeat] = []
        self.variables: dict[str, Variable] = {}

    def __enter__(self) -> Program:
        self._token = _recording.set(self.body)
        return self

    def __exit__(self, *error: object) -> None:
        _recording.reset(self._token)
        needed: set[Tensor] = set()
        self.body = _prune(self.body, needed)
        for x in sorted(needed, key=lambda x: x.serial):
            if isinstance(x, Variable) and self.variables.setdefault(x.name, x) is not x:
                raise ValueError(f"two variables are named {x.name}")

    def __add__(self, other: Program) -> Program:
        """One program and then the other."""
        both = Program()
        both.body, both.variables = self.body + other.body, self.variables | other.variables
        return both

    def tensors(self) -> Iterator[Tensor]:
        """Every op once, in order, whichever block it is in."""
        pending = self.body[::-1]
        while pending:
            step = pending.pop()
            if isinstance(step, Repeat):
                pending += step.body[::-1]
            else:
                yield step


def _prune(body: list[Tensor | Repeat], needed: set[Tensor]) -> list[Tensor | Repeat]:
    kept: list[Tensor | Repeat] = []
    for step in reversed(body):
        if isinstance(step, Repeat):
            step.body = _prune(step.body, needed)
            if step.body:
                needed.add(step.count)
                kept.append(step)
        elif OPS[step.op].effect or step in needed:
            needed.update(step.inputs)
            kept.append(step)
    return kept[::-1]
