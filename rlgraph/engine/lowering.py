"""Turns a scheduled program into a table of instructions over fixed addresses."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from rlgraph.engine.interpreter import OPCODES, WIDE
from rlgraph.engine.matrix import TILE_VECTORS
from rlgraph.engine.memory import Pool
from rlgraph.engine.schedule import NARROW, Step, is_narrow, schedule
from rlgraph.engine.simd import LANES
from rlgraph.graph import formulas
from rlgraph.graph.ops import OPS, Shape
from rlgraph.graph.tensor import F64, Program, Tensor, Variable

SHARED_PRODUCT = 1 << 20  # multiply-adds from which a product is worth sharing between threads
SHARED_PASS = 1 << 15  # elements, likewise
PACKED = 1 << 14  # elements from which a product's right matrix is packed, panel by panel


@dataclass
class Table:
    words: np.ndarray
    reasons: dict[int, str]  # for the address of each halt

    @property
    def span(self) -> tuple[int, int]:
        return self.words.ctypes.data, self.words.ctypes.data + self.words.nbytes


class Lowering:
    def __init__(
        self, arrays: Mapping[str, np.ndarray], pool: Pool, mailboxes: Sequence[int]
    ) -> None:
        self.arrays, self.pool, self.mailboxes = arrays, pool, mailboxes
        self.addresses: dict[Tensor, int] = {}
        self.constants: dict[bytes, int] = {}
        self.words: list[int] = []
        self.reasons: dict[int, str] = {}
        self.relative: list[int] = []  # words that hold a place in the table itself
        self.open_blocks: list[tuple[int, int]] = []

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
        words = np.array(self.words, np.int64)
        words[self.relative] += words.ctypes.data
        return Table(words, {words.ctypes.data + at: why for at, why in self.reasons.items()})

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

    def emit(self, kernel: str, *args: int) -> None:
        self.words += [OPCODES[kernel], 8 * (2 + len(args)), *args]

    def emit_shared(
        self, kernel: str, total: int, grain: int, args: Callable[[int, int, int], Sequence[int]]
    ) -> None:
        """Split `total` units between the threads; `args` takes a thread, a start and a count."""
        size = -(-total // (grain * (len(self.mailboxes) + 1))) * grain
        own, *others = (
            args(thread, start, min(size, total - start))
            for thread, start in enumerate(range(0, total, size))
        )
        offers = []
        for mailbox, _ in zip(self.mailboxes, others, strict=False):
            self.emit("offer", mailbox, 0)
            offers.append(len(self.words) - 1)
        self.emit(kernel, *own)
        for mailbox, offer, share in zip(self.mailboxes, offers, others, strict=False):
            self.emit("reclaim", mailbox, 0, 8 * (2 + len(share)))
            self.relative += [offer, len(self.words) - 2]
            self.words[offer] = self.words[-2] = 8 * len(self.words)
            self.emit(kernel, *share)

    @contextmanager
    def scratch(self, size: int) -> Iterator[int]:
        address = self.pool.acquire(size)
        yield address
        self.pool.release(address)

    @contextmanager
    def indices(self, numbers: Tensor, last: int) -> Iterator[int]:
        with self.scratch(8 * numbers.size) as address:
            self.emit("index", address, self.address(numbers), numbers.size, last)
            yield address

    # Control.

    def _enter(self, step: Step, out: int, count: int) -> None:
        counter = self.pool.reserve(8)
        self.emit("enter", count, step.inputs[0].dtype == F64, counter, 0)
        self.open_blocks.append((counter, len(self.words)))

    def _leave(self, step: Step, out: int) -> None:
        counter, begin = self.open_blocks.pop()
        self.emit("again", counter, 0)
        length = 8 * (len(self.words) - begin)
        self.words[begin - 1], self.words[-1] = length, -length

    def _halt(self, step: Step, out: int, condition: int) -> None:
        self.reasons[8 * len(self.words)] = step.attrs["reason"]
        self.emit("halt", condition, step.inputs[0].dtype == F64)

    # Arithmetic.

    def _elementwise(self, step: Step, out: int, *inputs: int) -> None:
        in_place = step.op in formulas.UPDATES
        count = formulas.array_count(formulas.UPDATES[step.op][0]) if in_place else len(inputs)
        shapes, addresses = [x.shape for x in step.inputs[:count]], list(inputs[:count])
        if not in_place:
            shapes, addresses = [step.out.shape, *shapes], [out, *addresses]
        rows, columns, patterns = _as_rows(shapes)
        shared = rows * columns >= SHARED_PASS and bool(self.mailboxes)
        if step.out.dtype != F64 and not shared and (rows == 1 or not in_place):
            # Whole vectors are faster, and what runs over lands in the next row or in padding.
            columns = -(-columns // LANES) * LANES

        def args(thread: int, start: int, size: int) -> list[int]:
            words = [1, size] if rows == 1 else [size, columns]
            for address, (stride, varies) in zip(addresses, patterns, strict=True):
                skipped = start * (varies if rows == 1 else stride)
                words += [address + skipped * step.out.dtype.itemsize, stride, -varies]
            return [*words, *inputs[count:]]

        total = columns if rows == 1 else rows
        self.emit_shared(_named_by_width(step), total, LANES if shared else total, args)

    def _reduce(self, step: Step, out: int, x: int) -> None:
        self.emit(_named_by_width(step), out, x, *_around(step.inputs[0].shape, step.attrs["axis"]))

    def _matmul(self, step: Step, out: int, a: int, b: int, *fused: int) -> None:
        attrs, (rows, columns) = step.attrs, step.out.shape
        depth = step.inputs[0].size // rows
        bias, gate = (self.address(attrs[key]) if key in attrs else 0 for key in ("bias", "gate"))
        extras = (bias, int("relu" in attrs), gate)
        narrow = is_narrow(rows, depth, columns)
        if attrs["flip_a"] and narrow:  # aᵀb is (bᵀa)ᵀ, whose rows are long.
            with self.scratch(4 * rows * columns) as turned:
                self._tiles(turned if columns > 1 else out, b, a, columns, depth, rows, True)
                if columns > 1:
                    self._transpose(out, turned, columns, rows)
        elif attrs["flip_b"] and rows == 1 and not narrow:
            self.emit("matmul_dots", out, a, b, 0, 1, depth, columns, 0, 1)
        else:
            with self.scratch(4 * depth * columns) as turned:
                # Dots want b's columns contiguous, and tiles want its rows.
                if attrs["flip_b"] != narrow and min(depth, columns) > 1:
                    self._transpose(turned, b, *step.inputs[1].shape)
                    b = turned
                if narrow:
                    self.emit("matmul_dots", out, b, a, bias, columns, depth, rows, 1, columns)
                else:
                    self._tiles(out, a, b, rows, depth, columns, attrs["flip_a"], extras)

    def _tiles(
        self, out: int, a: int, b: int, rows: int, depth: int, columns: int, flip_a: bool,
        extras: tuple[int, int, int] = (0, 0, 0),
    ) -> None:  # fmt: skip
        (bias, relu, gate), (a_row, a_step) = extras, (1, rows) if flip_a else (depth, 1)
        sparse = rows == 1 and depth >= 32 and not flip_a
        packed = rows >= 32 and depth * columns >= PACKED
        needed = 8 * depth if sparse else 4 * depth * TILE_VECTORS * LANES * packed
        scratches = [self.pool.acquire(needed) for _ in range(len(self.mailboxes) + 1) if needed]

        def args(thread: int, start: int, size: int) -> list[int]:
            skipped = 4 * start * columns
            arrays = [out + skipped, a + 4 * start * a_row, b, bias, relu, gate and gate + skipped]
            return [*arrays, size, depth, columns, a_row, a_step, needed and scratches[thread]]

        grain = 2 if rows * depth * columns >= SHARED_PRODUCT else rows
        self.emit_shared("matmul_row" if sparse else "matmul", rows, grain, args)
        for address in reversed(scratches):
            self.pool.release(address)

    def _transpose(self, out: int, x: int, rows: int, columns: int) -> None:
        if min(rows, columns) <= NARROW:  # Moving numbers one by one beats turning empty blocks.
            for row in range(rows if rows < columns else 0):
                self.emit("copy", out + 4 * row, x + 4 * row * columns, columns, 1, rows, 1)
            for column in range(columns if columns <= rows else 0):
                self.emit("copy", out + 4 * column * rows, x + 4 * column, rows, 1, 1, columns)
            return

        def args(thread: int, start: int, size: int) -> list[int]:
            return [out + 4 * start * rows, x + 4 * start, rows, size, columns]

        grain = LANES if rows * columns >= SHARED_PASS else columns
        self.emit_shared("transpose", columns, grain, args)

    def _argmax(self, step: Step, out: int, x: int) -> None:
        self.emit("argmax", out, x, *step.inputs[0].shape)

    def _scan(self, step: Step, out: int, x: int, carry: int) -> None:
        self.emit("scan", out, x, carry, step.out.size, step.out.size // step.out.shape[0])

    # Moving data, in 4-byte words whatever its type.

    def _cast(self, step: Step, out: int, x: int) -> None:
        self.emit("widen" if step.out.dtype == F64 else "narrow", out, x, step.out.size)

    def _assign(self, step: Step, _: int, variable: int, value: int) -> None:
        size = _words(step.inputs[0])
        self.emit(
            "copy", variable, value, 1, size if size == 1 else -(-size // LANES) * LANES, 0, 0
        )

    def _assign_to_result(self, step: Step, out: int, x: int) -> None:
        self._assign(step, 0, out, x)

    def _slice(self, step: Step, out: int, x: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        width, x_row = _words(step.out) // rows, _words(step.inputs[0]) // rows
        copied = width if width == 1 else -(-width // LANES) * LANES
        self.emit("copy", out, x + _slice_offset(step), rows, copied, width, x_row)

    def _concat(self, step: Step, out: int, *parts: int) -> None:
        rows = math.prod(step.out.shape[: step.attrs["axis"]])
        for part, address in zip(step.inputs, parts, strict=True):
            width = _words(part) // rows
            self.emit("copy", out, address, rows, width, _words(step.out) // rows, width)
            out += 4 * width

    def _expand(self, step: Step, out: int, x: int) -> None:
        outer, size, _ = _around(step.out.shape, step.attrs["axis"])
        self.emit("expand", out, x, outer, size, _words(step.inputs[0]) // outer)

    def _take(self, step: Step, out: int, x: int, _: int) -> None:
        source, rows = step.inputs
        with self.indices(rows, source.shape[0] - 1) as indices:
            self.emit("take", out, x, indices, rows.size, _words(source) // source.shape[0])

    def _put(self, step: Step, _: int, target: int, __: int, values: int) -> None:
        variable, start, rows = step.inputs
        with self.indices(start, variable.shape[0] - rows.shape[0]) as index:
            self.emit("put", target, values, index, _words(rows) // rows.shape[0], _words(rows))

    # Sampling.

    def _uniform(self, step: Step, out: int, stream: int) -> None:
        self.emit("uniform", out, stream, step.out.size, step.attrs["bits"])

    def _shuffle(self, step: Step, out: int, draws: int, count: int) -> None:
        self.emit("shuffle", out, draws, count, step.out.size)

    def _tree_set(self, step: Step, _: int, tree: int, __: int, values: int) -> None:
        leaves, first = step.inputs[1], step.inputs[0].size // 2
        with self.indices(leaves, first - 1) as indices:
            self.emit("tree_set", tree, indices, values, leaves.size, first)

    def _tree_find(self, step: Step, out: int, tree: int, masses: int) -> None:
        self.emit("tree_find", out, tree, masses, step.out.size, step.inputs[0].size // 2)


def _named_by_width(step: Step) -> str:
    return step.op + WIDE * (step.out.dtype == F64)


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
