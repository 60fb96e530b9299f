"""Turns a scheduled program into a table of instructions over fixed addresses."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import numpy as np

from rlgraph.engine.assembler import SHARED_ARRAY, Assembler, Table
from rlgraph.engine.convolution import Bfloat16Convolution, Convolution, runs_of
from rlgraph.engine.interpreter import SCALAR, SCALAR_OPS, WIDE
from rlgraph.engine.memory import Pool
from rlgraph.engine.operation import Operation
from rlgraph.engine.passes import SHARE_ROWS, batch_inputs, share_of
from rlgraph.engine.products import Product, emit_bfloat16_product, emit_product, emit_transpose
from rlgraph.engine.schedule import schedule
from rlgraph.engine.simd import LANES
from rlgraph.graph import formulas
from rlgraph.graph.program import Program
from rlgraph.graph.rules import Shape, around, merged_axes
from rlgraph.graph.tensor import F64, U8, Tensor, Variable

BYTES = "_bytes"  # the suffix of a kernel that moves rows to or from uint8


class Lowering:
    def __init__(
        self, arrays: Mapping[str, np.ndarray], pool: Pool, mailboxes: Sequence[int]
    ) -> None:
        self.arrays, self.pool, self.code = arrays, pool, Assembler(pool, mailboxes)
        self.addresses: dict[Tensor, int] = {}
        self.constants: dict[bytes, int] = {}

    def lower(self, program: Program) -> Table:
        for number, steps in groupby(schedule(program, self.code.threads), lambda x: x.shared_pass):
            if number is not None:
                self._lower_pass(list(steps))
                continue
            for step in steps:
                self._allocate(step)
                if not step.is_view:
                    inputs = map(self.address, step.inputs)
                    self._rule(step.op)(step, self.addresses.get(step.out, 0), *inputs)
                self._release(step.frees)
        return self.code.finish()

    def _lower_pass(self, steps: list[Operation]) -> None:
        """Only its own buffers are reused within it, since a thread has the same part of each."""
        own, rows = {step.out for step in steps}, len(steps[0].out)
        others = [x for step in steps for x in step.frees if x not in own]
        for step in steps:
            step.frees = [x for x in step.frees if x in own]
            self._allocate(step)
            self._release(step.frees)
        for start, count in self.code.shares(rows, SHARE_ROWS):
            for step in (x for x in steps if not x.is_view):
                split = batch_inputs(step)
                inputs = [self.address(x, start * (i in split)) for i, x in enumerate(step.inputs)]
                self._rule(step.op)(share_of(step, count), self.address(step.out, start), *inputs)
        self._release(others)

    def _allocate(self, step: Operation) -> None:
        if step.is_view:
            offset = step.offset * step.out.dtype.itemsize
            self.addresses[step.out] = self.address(step.inputs[0]) + offset
        elif step.gives_value:
            self.addresses[step.out] = self._place(step)

    def _release(self, buffers: Sequence[Tensor]) -> None:
        for x in buffers:
            self.pool.release(self.addresses[x])

    def address(self, x: Tensor, row: int = 0) -> int:
        if row:
            return self.address(x) + row * (x.size // len(x)) * x.dtype.itemsize
        if isinstance(x, Variable):
            return self.arrays[x.name].ctypes.data
        if x.op == "constant":
            with np.errstate(over="ignore"):
                value = x.attrs["value"].astype(x.dtype)
            if value.tobytes() not in self.constants:
                self.constants[value.tobytes()] = self.pool.hold(value)
            return self.constants[value.tobytes()]
        return self.addresses[x]

    def _place(self, step: Operation) -> int:
        """An elementwise result overwrites an input that nothing else needs."""
        out = step.out
        if step.home is not None:
            return self.address(step.home)
        if step.op in formulas.ELEMENTWISE and all(x.size in (1, out.size) for x in step.inputs):
            alone = all(x.size > 1 or x.op in ("constant", "variable") for x in step.inputs)
            for at, x in enumerate(step.frees):
                if x in set(step.inputs) and x.size == out.size and alone:
                    return self.addresses[step.frees.pop(at)]
        return self.pool.acquire(out.size * out.dtype.itemsize)

    def _rule(self, op: str) -> Callable[..., None]:
        if op in formulas.ELEMENTWISE or op in formulas.UPDATES:
            return self._elementwise
        if op in formulas.REDUCTIONS:
            return self._reduce
        if op in formulas.CHAINS:
            return self._chain
        return self._assign_to_result if op in ("reshape", "detach") else getattr(self, f"_{op}")

    # Control.

    def _enter(self, step: Operation, out: int, count: int) -> None:
        self.code.enter(count, step.inputs[0].dtype == F64)

    def _branch(self, step: Operation, out: int, condition: int) -> None:
        self.code.branch(condition, step.inputs[0].dtype == F64)

    def _leave(self, step: Operation, out: int) -> None:
        self.code.leave()

    def _halt(self, step: Operation, out: int, condition: int) -> None:
        self.code.halt(condition, step.inputs[0].dtype == F64, step.attrs["reason"])

    # Arithmetic.

    def _elementwise(self, step: Operation, out: int, *inputs: int) -> None:
        if step.out.size == 1 and step.op in SCALAR_OPS:
            return self.code.emit(_named_by_width(step, SCALAR), out, *inputs)
        in_place = step.op in formulas.UPDATES
        count = formulas.array_count(formulas.UPDATES[step.op][0]) if in_place else len(inputs)
        shapes, addresses = [x.shape for x in step.inputs[:count]], list(inputs[:count])
        if not in_place:
            shapes, addresses = [step.out.shape, *shapes], [out, *addresses]
        rows, columns, patterns = _as_rows(shapes)
        shared = rows * columns >= SHARED_ARRAY and self.code.threads > 1
        if step.out.dtype != F64 and not shared and (rows == 1 or not in_place):
            columns = self._whole_vectors(columns, least=1)
        for start, size in self.code.shares(columns if rows == 1 else rows, LANES, shared):
            words = [1, size] if rows == 1 else [size, columns]
            for address, (stride, varies) in zip(addresses, patterns, strict=True):
                skipped = start * (varies if rows == 1 else stride)
                words += [address + skipped * step.out.dtype.itemsize, stride, -varies]
            self.code.emit(_named_by_width(step), *words, *inputs[count:])

    def _chain(self, step: Operation, out: int, *inputs: int) -> None:
        self.code.emit(step.op, out, *step.out.shape, *inputs)

    def _reduce(self, step: Operation, out: int, x: int) -> None:
        self.code.emit(
            _named_by_width(step), out, x, *around(step.inputs[0].shape, step.attrs["axis"])
        )

    def _matmul(self, step: Operation, out: int, a: int, b: int, *fused: int) -> None:
        attrs, (rows, columns), left = step.attrs, step.out.shape, step.inputs[0]
        product = Product(
            out=out,
            a=a,
            b=b,
            rows=rows,
            depth=left.size // rows,
            columns=columns,
            transpose_a=attrs["transpose_a"],
            transpose_b=attrs["transpose_b"],
            bias=fused[0] if "bias" in attrs else 0,
            epilogue=attrs.get("epilogue"),
            other=fused[-1] if "other" in attrs else 0,
            rectified=_is_rectified(left),
        )
        (emit_bfloat16_product if "bfloat16" in attrs else emit_product)(self.code, product)

    def _transpose(self, step: Operation, out: int, x: int) -> None:
        emit_transpose(self.code, out, x, *step.inputs[0].shape)

    def _argmax(self, step: Operation, out: int, x: int) -> None:
        self.code.emit("argmax", out, x, step.out.size, step.inputs[0].shape[-1])

    def _take_grad(self, step: Operation, out: int, x: int, indices: int) -> None:
        count, rows = step.inputs[1].size, len(step.out)
        self.code.emit(
            _named_by_width(step), out, x, indices, count, rows - 1, step.out.size // rows
        )

    def _scan(self, step: Operation, out: int, x: int, carry: int) -> None:
        self.code.emit("scan", out, x, carry, step.out.size, step.out.size // step.out.shape[0])

    # Pictures.

    def _convolution(self, step: Operation, pictures: Tensor, filters: Tensor) -> Convolution:
        kind = Bfloat16Convolution if "bfloat16" in step.attrs else Convolution
        return kind(self.code, pictures.shape, filters.shape, step.attrs["stride"])

    def _conv(self, step: Operation, out: int, x: int, w: int, bias: int = 0) -> None:
        convolution = self._convolution(step, *step.inputs[:2])
        convolution.forward(out, x, w, bias, step.attrs.get("epilogue"))

    def _conv_grad_x(self, step: Operation, out: int, gradient: int, w: int) -> None:
        self._convolution(step, step.out, step.inputs[1]).input_gradient(out, gradient, w)

    def _conv_grad_w(self, step: Operation, out: int, x: int, gradient: int) -> None:
        self._convolution(step, step.inputs[0], step.out).filter_gradient(out, x, gradient)

    def _strided(self, step: Operation, out: int, x: int) -> None:
        runs = runs_of(self.code, step.inputs[0].shape[1:], step.out.shape[1:], step.attrs["steps"])
        self.code.emit("strided", out, x, len(step.out), *runs)

    def _strided_grad(self, step: Operation, out: int, x: int) -> None:
        runs = runs_of(self.code, step.out.shape[1:], step.inputs[0].shape[1:], step.attrs["steps"])
        self.code.emit("strided_grad", out, x, len(step.out), *runs)

    # Moving data, in 4-byte words whatever its type.

    def _cast(self, step: Operation, out: int, x: int) -> None:
        self.code.emit("widen" if step.out.dtype == F64 else "narrow", out, x, step.out.size)

    def _assign(self, step: Operation, _: int, variable: int, value: int) -> None:
        if variable != value:
            width = self._whole_vectors(_words(step.inputs[0]))
            self.code.emit("copy", variable, value, 1, width, 0, 0)

    def _whole_vectors(self, width: int, least: int = 2) -> int:
        """They are faster. What runs over lands in the next row or in padding, but for a share."""
        return (
            width if width < least or self.code.thread is not None else -(-width // LANES) * LANES
        )

    def _assign_to_result(self, step: Operation, out: int, x: int) -> None:
        self._assign(step, 0, out, x)

    def _slice(self, step: Operation, out: int, x: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        width, x_row = _words(step.out) // rows, _words(step.inputs[0]) // rows
        self.code.emit(
            "copy",
            out,
            x + step.offset * step.out.dtype.itemsize,
            rows,
            self._whole_vectors(width),
            width,
            x_row,
        )

    def _concat(self, step: Operation, out: int, *parts: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        for part, address in zip(step.inputs, parts, strict=True):
            width = _words(part) // rows
            self.code.emit("copy", out, address, rows, width, _words(step.out) // rows, width)
            out += 4 * width

    def _expand(self, step: Operation, out: int, x: int) -> None:
        outer, size, _ = around(step.out.shape, step.attrs["axis"])
        self.code.emit("expand", out, x, outer, size, _words(step.inputs[0]) // outer)

    def _take(self, step: Operation, out: int, x: int, indices: int) -> None:
        source, rows = step.inputs
        kernel, width = "take" + BYTES * (source.dtype == U8), _words(step.out) // rows.size
        self.code.emit(kernel, out, x, indices, rows.size, source.shape[0] - 1, width)

    def _scatter(self, step: Operation, _: int, target: int, indices: int, x: int) -> None:
        """Also `put`, which writes all its rows as one run."""
        variable, starts, values = step.inputs
        kernel, runs = "scatter" + BYTES * (variable.dtype == U8), starts.size
        last = variable.shape[0] - values.shape[0] // runs
        width, length = _words(values) // values.shape[0], _words(values) // runs
        self.code.emit(kernel, target, x, indices, runs, last, width, length)

    _put = _scatter

    # Sampling.

    def _uniform(self, step: Operation, out: int, stream: int) -> None:
        self.code.emit("uniform", out, stream, step.out.size, np.finfo(step.out.dtype).nmant)

    def _shuffle(self, step: Operation, out: int, draws: int, count: int) -> None:
        self.code.emit("shuffle", out, draws, count, step.out.size)

    def _tree_set(self, step: Operation, _: int, tree: int, leaves: int, values: int) -> None:
        count, first = step.inputs[1].size, step.inputs[0].size // 2
        self.code.emit("tree_set", tree, leaves, values, count, first)

    def _tree_find(self, step: Operation, out: int, tree: int, masses: int) -> None:
        self.code.emit("tree_find", out, tree, masses, step.out.size, step.inputs[0].size // 2)


def _is_rectified(x: Tensor) -> bool:
    return _is_rectified(x.inputs[0]) if x.op == "reshape" else x.op in ("relu", "relu_grad")


def _named_by_width(step: Operation, version: str = "") -> str:
    return step.op + version + WIDE * (step.out.dtype == F64)


def _words(x: Tensor) -> int:
    return x.size * x.dtype.itemsize // 4


def _as_rows(shapes: Sequence[Shape]) -> tuple[int, int, list[tuple[int, int]]]:
    """See shapes that broadcast to the first as rows × columns.

    Each gets its row stride, and 1 if it varies along a row.
    """
    groups = list(merged_axes(*shapes))
    (rows, down), (columns, along) = [(1, [True] * len(shapes))] * (2 - len(groups)) + groups
    patterns = zip(down, along, strict=True)
    return rows, columns, [(d * (columns if a else 1), int(a)) for d, a in patterns]
