"""Turns a scheduled program into a table of instructions over fixed addresses."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rlgraph.engine.assembler import SHARED_PASS, Assembler, Table
from rlgraph.engine.interpreter import WIDE
from rlgraph.engine.memory import Pool
from rlgraph.engine.products import Product, emit_product
from rlgraph.engine.schedule import Step, schedule
from rlgraph.engine.simd import LANES
from rlgraph.graph import formulas
from rlgraph.graph.ops import OPS, Shape
from rlgraph.graph.tensor import F64, U8, Program, Tensor, Variable

BYTES = "_bytes"  # the suffix of a kernel that moves rows to or from uint8


class Lowering:
    def __init__(
        self, arrays: Mapping[str, np.ndarray], pool: Pool, mailboxes: Sequence[int]
    ) -> None:
        self.arrays, self.pool, self.code = arrays, pool, Assembler(pool, mailboxes)
        self.addresses: dict[Tensor, int] = {}
        self.constants: dict[bytes, int] = {}

    def lower(self, program: Program) -> Table:
        for step in schedule(program):
            inputs = [self.address(x) for x in step.inputs]
            if step.is_view:
                self.addresses[step.out] = inputs[0] + _slice_offset(step)
                continue
            if step.op in OPS and not OPS[step.op].effect:
                self.addresses[step.out] = self._place(step)
            self._rule(step.op)(step, self.addresses.get(step.out, 0), *inputs)
            for x in step.frees:
                self.pool.release(self.addresses[x])
        return self.code.finish()

    def address(self, x: Tensor) -> int:
        if isinstance(x, Variable):
            return self.arrays[x.name].ctypes.data
        if x.op == "constant":
            with np.errstate(over="ignore"):
                value = x.attrs["value"].astype(x.dtype)
            if value.tobytes() not in self.constants:
                self.constants[value.tobytes()] = self.pool.hold(value)
            return self.constants[value.tobytes()]
        return self.addresses[x]

    def _place(self, step: Step) -> int:
        """An elementwise result overwrites an input that nothing else needs."""
        out = step.out
        if step.op in formulas.ELEMENTWISE and all(x.size in (1, out.size) for x in step.inputs):
            alone = all(x.size > 1 or x.op in ("constant", "variable") for x in step.inputs)
            for x in step.frees:
                if x in step.inputs and x.size == out.size and alone:
                    step.frees.remove(x)
                    return self.addresses[x]
        return self.pool.acquire(out.size * out.dtype.itemsize)

    def _rule(self, op: str) -> Callable[..., None]:
        if op in formulas.ELEMENTWISE or op in formulas.UPDATES:
            return self._elementwise
        if op in formulas.REDUCTIONS:
            return self._reduce
        return self._assign_to_result if op in ("reshape", "detach") else getattr(self, f"_{op}")

    # Control.

    def _enter(self, step: Step, out: int, count: int) -> None:
        self.code.enter(count, step.inputs[0].dtype == F64)

    def _leave(self, step: Step, out: int) -> None:
        self.code.leave()

    def _halt(self, step: Step, out: int, condition: int) -> None:
        self.code.halt(condition, step.inputs[0].dtype == F64, step.attrs["reason"])

    # Arithmetic.

    def _elementwise(self, step: Step, out: int, *inputs: int) -> None:
        in_place = step.op in formulas.UPDATES
        count = formulas.array_count(formulas.UPDATES[step.op][0]) if in_place else len(inputs)
        shapes, addresses = [x.shape for x in step.inputs[:count]], list(inputs[:count])
        if not in_place:
            shapes, addresses = [step.out.shape, *shapes], [out, *addresses]
        rows, columns, patterns = _as_rows(shapes)
        shared = rows * columns >= SHARED_PASS and self.code.threads > 1
        if step.out.dtype != F64 and not shared and (rows == 1 or not in_place):
            columns = -(-columns // LANES) * LANES  # as in `_whole_vectors`, from one on

        def args(thread: int, start: int, size: int) -> list[int]:
            words = [1, size] if rows == 1 else [size, columns]
            for address, (stride, varies) in zip(addresses, patterns, strict=True):
                skipped = start * (varies if rows == 1 else stride)
                words += [address + skipped * step.out.dtype.itemsize, stride, -varies]
            return [*words, *inputs[count:]]

        total = columns if rows == 1 else rows
        self.code.emit_shared(_named_by_width(step), total, LANES if shared else total, args)

    def _reduce(self, step: Step, out: int, x: int) -> None:
        self.code.emit(
            _named_by_width(step), out, x, *_around(step.inputs[0].shape, step.attrs["axis"])
        )

    def _matmul(self, step: Step, out: int, a: int, b: int, *fused: int) -> None:
        attrs, (rows, columns), left = step.attrs, step.out.shape, step.inputs[0]
        bias, other = (self.address(attrs[x]) if x in attrs else 0 for x in ("bias", "other"))
        product = Product(
            *(
                out,
                a,
                b,
                rows,
                left.size // rows,
                columns,
                attrs["transpose_a"],
                attrs["transpose_b"],
            ),
            *(bias, attrs.get("then"), other, left.op in ("relu", "relu_grad")),
        )
        emit_product(self.code, product)

    def _argmax(self, step: Step, out: int, x: int) -> None:
        self.code.emit("argmax", out, x, *step.inputs[0].shape)

    def _scan(self, step: Step, out: int, x: int, carry: int) -> None:
        self.code.emit("scan", out, x, carry, step.out.size, step.out.size // step.out.shape[0])

    # Moving data, in 4-byte words whatever its type.

    def _cast(self, step: Step, out: int, x: int) -> None:
        self.code.emit("widen" if step.out.dtype == F64 else "narrow", out, x, step.out.size)

    def _assign(self, step: Step, _: int, variable: int, value: int) -> None:
        self.code.emit("copy", variable, value, 1, _whole_vectors(_words(step.inputs[0])), 0, 0)

    def _assign_to_result(self, step: Step, out: int, x: int) -> None:
        self._assign(step, 0, out, x)

    def _slice(self, step: Step, out: int, x: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        width, x_row = _words(step.out) // rows, _words(step.inputs[0]) // rows
        self.code.emit(
            "copy", out, x + _slice_offset(step), rows, _whole_vectors(width), width, x_row
        )

    def _concat(self, step: Step, out: int, *parts: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        for part, address in zip(step.inputs, parts, strict=True):
            width = _words(part) // rows
            self.code.emit("copy", out, address, rows, width, _words(step.out) // rows, width)
            out += 4 * width

    def _expand(self, step: Step, out: int, x: int) -> None:
        outer, size, _ = _around(step.out.shape, step.attrs["axis"])
        self.code.emit("expand", out, x, outer, size, _words(step.inputs[0]) // outer)

    def _take(self, step: Step, out: int, x: int, indices: int) -> None:
        source, rows = step.inputs
        kernel, width = "take" + BYTES * (source.dtype == U8), _words(step.out) // rows.size
        self.code.emit(kernel, out, x, indices, rows.size, source.shape[0] - 1, width)

    def _scatter(self, step: Step, _: int, target: int, indices: int, x: int) -> None:
        """Also `put`, which writes all its rows as one run."""
        variable, starts, values = step.inputs
        kernel, runs = "scatter" + BYTES * (variable.dtype == U8), starts.size
        last = variable.shape[0] - values.shape[0] // runs
        width, length = _words(values) // values.shape[0], _words(values) // runs
        self.code.emit(kernel, target, x, indices, runs, last, width, length)

    _put = _scatter

    # Sampling.

    def _uniform(self, step: Step, out: int, stream: int) -> None:
        self.code.emit("uniform", out, stream, step.out.size, step.attrs["bits"])

    def _shuffle(self, step: Step, out: int, draws: int, count: int) -> None:
        self.code.emit("shuffle", out, draws, count, step.out.size)

    def _tree_set(self, step: Step, _: int, tree: int, leaves: int, values: int) -> None:
        count, first = step.inputs[1].size, step.inputs[0].size // 2
        self.code.emit("tree_set", tree, leaves, values, count, first)

    def _tree_find(self, step: Step, out: int, tree: int, masses: int) -> None:
        self.code.emit("tree_find", out, tree, masses, step.out.size, step.inputs[0].size // 2)


def _named_by_width(step: Step) -> str:
    return step.op + WIDE * (step.out.dtype == F64)


def _whole_vectors(width: int) -> int:
    """Whole vectors are faster, and what runs over lands in the next row or in padding."""
    return width if width == 1 else -(-width // LANES) * LANES


def _words(x: Tensor) -> int:
    return x.size * x.dtype.itemsize // 4


def _around(shape: Shape, axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _slice_offset(step: Step) -> int:
    if step.op != "slice":
        return 0
    _, _, inner = _around(step.out.shape, step.attrs["axis"])
    return step.attrs["start"] * inner * step.out.dtype.itemsize


def _as_rows(shapes: Sequence[Shape]) -> tuple[int, int, list[tuple[int, int]]]:
    """See shapes that broadcast to the first as rows × columns.

    Each gets its row stride, and 1 if it varies along a row.
    """
    full = shapes[0]
    padded = [(1,) * (len(full) - len(shape)) + shape for shape in shapes]
    groups: list[tuple[int, list[bool]]] = []
    for axis, size in enumerate(full):
        varies = [shape[axis] > 1 for shape in padded]
        if size > 1:
            merged = groups.pop()[0] if groups and groups[-1][1] == varies else 1
            groups.append((merged * size, varies))
    if len(groups) > 2:
        raise NotImplementedError(f"broadcasting {shapes} needs more than rows and columns")
    (rows, down), (columns, along) = [(1, [True] * len(shapes))] * (2 - len(groups)) + groups
    patterns = zip(down, along, strict=True)
    return rows, columns, [(d * (columns if a else 1), int(a)) for d, a in patterns]
