"""Vector code written as Python: running a kernel on a `Code` emits its LLVM instructions.

LLVM maps the vectors to AVX-512, AVX2, SSE or NEON. A load always reads a whole vector, so every
array is followed by padding; a store writes only the lanes that it is asked to.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from rlgraph.jit import FEATURES, TRIPLE, counted_loop, declare_function, stack_slot

ARM = TRIPLE.startswith(("aarch64", "arm64"))
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES.split(",") else 4
REGISTERS = 32 if ARM or LANES == 16 else 16
HAS_BFLOAT16 = LANES == 16 and "+avx512bf16" in FEATURES

I32, I64 = ir.IntType(32), ir.IntType(64)
# tanh(x) ≈ x·P(x²)/Q(x²): a minimax fit on [0, 9] with a relative error of 2.2e-8.
TANH_P = (1.0, 0.1338268713, 0.003497457508, 2.063581941e-05, 1.338428639e-08)
TANH_Q = (1.0, 0.4671600838, 0.02588436031, 0.0003288517062, 7.790247393e-07)
LN2_HIGH = 355 / 512  # so few bits that its product with an exponent is exact


def _arithmetic(integer: str, real: str, swap: bool = False) -> Any:
    def method(self: Value, other: Any) -> Value:
        pair = (self.raw, self.like(other).raw)[:: -1 if swap else 1]
        if self.is_integer:
            return Value(self.builder, getattr(self.builder, integer)(*pair))
        return Value(self.builder, getattr(self.builder, real)(*pair, flags=("contract",)))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: Value, other: Any) -> Value:
        compare = self.builder.icmp_signed if self.is_integer else self.builder.fcmp_ordered
        return Value(self.builder, compare(symbol, self.raw, self.like(other).raw))

    return method


class Value:
    """An integer, an address or a vector, in the code being emitted."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw
        self.is_integer = isinstance(getattr(raw.type, "element", raw.type), ir.IntType)

    def like(self, other: Any) -> Value:
        if isinstance(other, Value):
            return other
        kind = self.raw.type
        literal = [other] * kind.count if isinstance(kind, ir.VectorType) else other
        return Value(self.builder, ir.Constant(kind, literal))

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swap=True)
    __floordiv__, __and__ = _arithmetic("sdiv", ""), _arithmetic("and_", "")
    __lshift__, __rshift__ = _arithmetic("shl", ""), _arithmetic("ashr", "")
    __lt__, __gt__, __ge__, __eq__ = map(_comparison, ("<", ">", ">=", "=="))


class Cell:
    """A local variable, for what a loop carries from one round to the next."""

    def __init__(self, first: Value) -> None:
        self.builder = first.builder
        self.slot = stack_slot(self.builder, first.raw.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(self.builder, self.builder.load(self.slot))

    @value.setter
    def value(self, new: Value) -> None:
        self.builder.store(new.raw, self.slot)


class Code:
    """Emits one kernel, and is the `xp` of its formulas. A float64 vector has a single lane."""

    def __init__(self, builder: ir.IRBuilder, arguments: ir.Value, wide: bool) -> None:
        self.builder, self.wide = builder, wide
        self._next = Value(builder, arguments)
        self.lanes, self.itemsize = (1, 8) if wide else (LANES, 4)
        self.vector = ir.VectorType(ir.DoubleType() if wide else ir.FloatType(), self.lanes)
        self._suffix = f"v{self.lanes}f{8 * self.itemsize}"

    # Control.

    def arguments(self, count: int) -> list[Value]:
        """The instruction's next arguments."""
        first, self._next = self._next, self._next + 8 * count
        return [self.load_integer(first, i) for i in range(count)]

    def integer(self, value: Any) -> Value:
        return self._next.like(value)

    @contextmanager
    def loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
        bounds = (self.integer(x).raw for x in (start, stop, step))
        with counted_loop(self.builder, *bounds) as (index, _):
            yield Value(self.builder, index)

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.raw)

    # Memory. An address counts bytes and an index counts elements.

    def _pointer(self, address: Value, index: Any, element: ir.Type, kind: ir.Type) -> ir.Value:
        base = self.builder.inttoptr(address.raw, element.as_pointer())
        moved = self.builder.gep(base, [self.integer(index).raw])
        return self.builder.bitcast(moved, kind.as_pointer())

    def load_integer(self, address: Value, index: Any) -> Value:
        return Value(
            self.builder, self.builder.load(self._pointer(address, index, I64, I64), align=4)
        )

    def load_index(self, address: Value, index: Any, last: Value) -> Value:
        """A float64 row number as an integer from 0 to `last`, whatever it was."""
        builder, double = self.builder, ir.DoubleType()
        number = Value(builder, builder.load(self._pointer(address, index, double, double)))
        limit = Value(builder, builder.sitofp(last.raw, double))
        positive = self.where(number > 0.0, number, 0.0)
        return Value(
            builder, builder.fptosi(self.where(positive < limit, positive, limit).raw, I64)
        )

    def store_integer(self, address: Value, index: Any, value: Value) -> None:
        self.builder.store(value.raw, self._pointer(address, index, I64, I64), align=4)

    def load(self, address: Value, index: Any = 0) -> Value:
        pointer = self._pointer(address, index, self.vector.element, self.vector)
        return Value(self.builder, self.builder.load(pointer, align=self.itemsize))

    def load_one(self, address: Value, index: Any = 0) -> Value:
        """One number in every lane."""
        element = self.vector.element
        return self._splat(self.builder.load(self._pointer(address, index, element, element)))

    def store(self, address: Value, index: Any, value: Value, count: Value | None = None) -> None:
        """Store the vector, or only its first `count` lanes if it has more."""
        pointer = self._pointer(address, index, self.vector.element, self.vector)
        if count is None or self.wide:
            self.builder.store(value.raw, pointer, align=self.itemsize)
            return
        with self.builder.if_else((count >= self.lanes).raw, likely=True) as (whole, part):
            with whole:
                self.store(address, index, value)
            with part:
                operands = (value.raw, pointer, I32(self.itemsize), self.lanes_below(count).raw)
                self._call(f"llvm.masked.store.{self._suffix}.p0", ir.VoidType(), operands)

    def store_lane(self, address: Value, index: Any, value: Value, lane: int = 0) -> None:
        element = self.vector.element
        number = self.builder.extract_element(value.raw, I32(lane))
        self.builder.store(number, self._pointer(address, index, element, element))

    # Lanes.

    def full(self, number: Any) -> Value:
        if isinstance(number, Value):
            return number
        return Value(self.builder, ir.Constant(self.vector, [float(number)] * self.lanes))

    def as_float(self, integer: Value) -> Value:
        return self._splat(self.builder.sitofp(integer.raw, self.vector.element))

    def _splat(self, scalar: ir.Value) -> Value:
        empty = ir.Constant(ir.VectorType(scalar.type, self.lanes), None)
        first = Value(self.builder, self.builder.insert_element(empty, scalar, I32(0)))
        return self.shuffle(first, first, [0] * self.lanes)

    def shuffle(self, a: Value, b: Value, picks: Sequence[int]) -> Value:
        mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
        return Value(self.builder, self.builder.shuffle_vector(a.raw, b.raw, mask))

    def lanes_below(self, count: Value) -> Value:
        order = ir.Constant(ir.VectorType(I32, self.lanes), list(range(self.lanes)))
        return Value(self.builder, order) < self._splat(self.builder.trunc(count.raw, I32))

    def nonzero_bits(self, value: Value) -> Value:
        """An integer with a bit set for each lane that is not zero; NaN is not."""
        differs = self.builder.fcmp_unordered("!=", value.raw, self.full(0).raw)
        bits = self.builder.bitcast(differs, ir.IntType(self.lanes))
        return Value(self.builder, self.builder.zext(bits, I64))

    # Maths. NaN passes through every function, so that divergence shows.

    def _call(self, name: str, result: ir.Type, operands: Sequence[ir.Value]) -> Value:
        kind = ir.FunctionType(result, [x.type for x in operands])
        function = declare_function(self.builder.module, kind, name)
        return Value(self.builder, self.builder.call(function, operands))

    def _builtin(self, name: str, x: Value) -> Value:
        return self._call(f"llvm.{name}.{self._suffix}", self.vector, [x.raw])

    def where(self, condition: Value, a: Any, b: Any) -> Value:
        kind = next((x for x in (a, b) if isinstance(x, Value)), self.full(0))
        pair = kind.like(a).raw, kind.like(b).raw
        return Value(self.builder, self.builder.select(condition.raw, *pair))

    def maximum(self, x: Value, other: Any) -> Value:
        return self._replaced(x, other, x < other)

    def minimum(self, x: Value, other: Any) -> Value:
        return self._replaced(x, other, x > other)

    def _replaced(self, x: Value, other: Any, condition: Value) -> Value:
        """`other` where the condition holds or it is NaN, else x."""
        result = self.where(condition, other, x)
        if x.is_integer or not isinstance(other, Value):
            return result
        return self.where(other == other, result, other)

    def sin(self, x: Value) -> Value:
        return self._builtin("sin", x)

    def cos(self, x: Value) -> Value:
        return self._builtin("cos", x)

    def sqrt(self, x: Value) -> Value:
        return self._builtin("sqrt", x)

    def floor(self, x: Value) -> Value:
        return self._builtin("floor", x)

    def abs(self, x: Value) -> Value:
        return self._builtin("fabs", x)

    def tanh(self, x: Value) -> Value:
        if self.wide:
            return 1.0 - 2.0 / (self.exp(2.0 * x) + 1.0)
        x = self.minimum(self.maximum(x, -9.0), 9.0)
        square = x * x
        ratio = x * _polynomial(square, TANH_P) / _polynomial(square, TANH_Q)
        return self.minimum(self.maximum(ratio, -1.0), 1.0)

    def exp(self, x: Value) -> Value:
        """2ⁿ·eʳ, with r so small that its series is short."""
        if self.wide:
            return self._builtin("exp", x)
        rounder = 1.5 * 2**23  # Adding it leaves the nearest whole number in the low bits.
        shifted = x * (1 / math.log(2)) + rounder
        n = shifted - rounder
        r = x - n * LN2_HIGH - n * (math.log(2) - LN2_HIGH)
        power = self.from_bits((self.bits(shifted) + 127) << 23)
        result = _polynomial(r, [1 / math.factorial(k) for k in range(8)]) * power
        return self.where(x < -87.3, 0.0, self.where(x > 88.37, math.inf, result))

    def log(self, x: Value) -> Value:
        """n·ln 2 + ln m, with m so near 1 that the series of 2·atanh((m − 1)/(m + 1)) is short."""
        if self.wide:
            return self._builtin("log", x)
        exponent = (self.bits(x) - self.bits(self.full(math.sqrt(0.5)))) >> 23
        m = self.from_bits(self.bits(x) - (exponent << 23))
        s = (m - 1.0) / (m + 1.0)
        n = Value(self.builder, self.builder.sitofp(exponent.raw, self.vector))
        result = n * math.log(2) + s * _polynomial(s * s, [2 / k for k in range(1, 11, 2)])
        outside = self.where(x == 0.0, -math.inf, math.nan)
        return self.where(x > 0.0, self.where(x < math.inf, result, x), outside)

    def add_pair_products(self, total: Value, a: Value, b: Value) -> Value:
        """Each lane of a and b holds two bfloat16. Without the instruction, this emulates it."""
        a, b = self.bits(a), self.bits(b)
        if HAS_BFLOAT16:
            operands = total.raw, a.raw, b.raw
            return self._call("llvm.x86.avx512bf16.dpbf16ps.512", self.vector, operands)
        total = total + self.from_bits(a & -0x10000) * self.from_bits(b & -0x10000)
        return total + self.from_bits(a << 16) * self.from_bits(b << 16)

    def bits(self, x: Value) -> Value:
        return Value(self.builder, self.builder.bitcast(x.raw, ir.VectorType(I32, self.lanes)))

    def from_bits(self, bits: Value) -> Value:
        return Value(self.builder, self.builder.bitcast(bits.raw, self.vector))


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result
