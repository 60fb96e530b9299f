"""Chooses the instructions for the ops on pictures.

A convolution is a product whose left matrix is never stored: the value at row i and column k is
at the origin of patch i plus the offset of place k, and the kernel is given both as tables. The
filters' gradient is the same product with the two tables exchanged.
"""

import math
from dataclasses import dataclass

from rlgraph.engine.assembler import Assembler
from rlgraph.engine.bfloat16 import SUFFIX
from rlgraph.engine.matrix import TILE_VECTORS
from rlgraph.engine.products import (
    Product,
    emit_product,
    emit_transpose,
    epilogue_number,
    in_pairs,
)
from rlgraph.engine.simd import LANES
from rlgraph.graph.rules import Shape, resized
from rlgraph.graph.windows import Pair, offsets, patch_axes

PANEL_ROW = 4 * TILE_VECTORS * LANES  # bytes
SUMMED = (1 << 14) // PANEL_ROW  # patches at a time, so that their panel stays in the first cache
SPREAD = 1 << 15  # values of patches at a time, so that they stay in the second
CACHED = 1 << 16  # values of pictures at a time, likewise


def _table(code: Assembler, sizes: Shape, steps: Shape) -> int:
    return code.pool.hold(offsets(sizes, steps))


def runs_of(code: Assembler, member: Shape, sizes: Shape, steps: Shape) -> list[int]:
    """A strided reading as runs of neighbours: the member's size, their table, count and length."""
    length, axes = 1, len(sizes)
    while axes and (steps[axes - 1] == length or sizes[axes - 1] == 1):
        length, axes = length * sizes[axes - 1], axes - 1
    starts = _table(code, sizes[:axes], steps[:axes])
    return [math.prod(member), starts, math.prod(sizes[:axes]), length]


@dataclass
class Convolution:
    code: Assembler
    pictures: Shape
    filters: Shape
    stride: Pair
    paired: bool = False  # whether the sums are over pairs of bfloat16, which the shapes count

    def __post_init__(self) -> None:
        window = self.filters[0], self.filters[1]
        self.sizes, self.steps = patch_axes(self.pictures, window, self.stride)
        self.batch, self.member = self.pictures[0], math.prod(self.pictures[1:])
        self.each = self.sizes[0] * self.sizes[1]  # patches in a picture
        self.depth, self.columns = math.prod(self.filters[:3]), self.filters[3]

    def _tables(self) -> tuple[int, int]:
        origins = _table(self.code, (self.batch, *self.sizes[:2]), (self.member, *self.steps[:2]))
        return origins, _table(self.code, self.sizes[2:], self.steps[2:])

    def forward(self, out: int, x: int, w: int, bias: int, epilogue: str | None) -> None:
        """A few pictures at a time, since each panel of filters reads them again."""
        origins, places = self._tables()
        few = max(CACHED * self.code.threads // self.member, 1)
        for first in range(0, self.batch, few):
            done = first * self.each
            product = Product(
                out=out + 4 * done * self.columns,
                a=x,
                b=w,
                rows=min(few, self.batch - first) * self.each,
                depth=self.depth,
                columns=self.columns,
                bias=bias,
                epilogue=epilogue,
            )
            self._gathered(product, origins + 8 * done, places, adds=False)

    def filter_gradient(self, out: int, x: int, gradient: int) -> None:
        (origins, places), count = self._tables(), self.batch * self.each
        for first in range(0, count, SUMMED):
            product = Product(
                out=out,
                a=x,
                b=gradient + 4 * first * self.columns,
                rows=self.depth,
                depth=min(SUMMED, count - first),
                columns=self.columns,
            )
            self._gathered(product, places, origins + 8 * first, adds=first > 0)

    def _gathered(self, p: Product, row_table: int, depth_table: int, adds: bool) -> None:
        kernel = "matmul_gathered" + SUFFIX * self.paired
        for start, size in p.shares(self.code):
            arrays = [p.out + 4 * start * p.columns, p.a, p.b]
            fused = [p.bias, epilogue_number(p.epilogue), 0]
            sizes = [size, p.depth, p.columns, row_table + 8 * start, depth_table]
            with self.code.scratch(p.depth * PANEL_ROW) as panel:
                self.code.emit(kernel, *arrays, *fused, *sizes, panel, 0, adds)

    def input_gradient(self, out: int, gradient: int, w: int) -> None:
        """The gradient of a few pictures' patches at a time, added up where they overlap."""
        code, values = self.code, self.each * self.depth
        few = min(max(SPREAD // values, 1), self.batch)
        runs = runs_of(code, self.pictures[1:], self.sizes, self.steps)
        with (
            code.scratch(4 * self.depth * self.columns) as transposed,
            code.scratch(4 * few * values) as patches,
        ):
            emit_transpose(code, transposed, w, self.depth, self.columns)
            for first in range(0, self.batch, few):
                count = min(few, self.batch - first)
                product = Product(
                    out=patches,
                    a=gradient + 4 * first * self.each * self.columns,
                    b=transposed,
                    rows=count * self.each,
                    depth=self.columns,
                    columns=self.depth,
                    paired=self.paired,
                )
                emit_product(code, product)
                code.emit("strided_grad", out + 4 * first * self.member, patches, count, *runs)


class Bfloat16Convolution(Convolution):
    """Each part pairs its operands along an axis that it sums over, and halves that axis."""

    def forward(self, out: int, x: int, w: int, bias: int, epilogue: str | None) -> None:
        half = self._on_pairs(_halved(self.pictures, 3), _halved(self.filters, 2))
        with (
            in_pairs(self.code, x, self.batch * self.member, 1) as x,
            in_pairs(self.code, w, self.depth * self.columns, self.columns) as w,
        ):
            half.forward(out, x, w, bias, epilogue)

    def filter_gradient(self, out: int, x: int, gradient: int) -> None:
        half = self._on_pairs(_halved(self.pictures, 0), self.filters)
        results = self.each * self.columns
        with (
            in_pairs(self.code, x, self.batch * self.member, self.member) as x,
            in_pairs(self.code, gradient, self.batch * results, results) as gradient,
        ):
            half.filter_gradient(out, x, gradient)

    def input_gradient(self, out: int, gradient: int, w: int) -> None:
        half = self._on_pairs(self.pictures, _halved(self.filters, 3))
        with (
            in_pairs(self.code, gradient, self.batch * self.each * self.columns, 1) as gradient,
            in_pairs(self.code, w, self.depth * self.columns, 1) as w,
        ):
            half.input_gradient(out, gradient, w)

    def _on_pairs(self, pictures: Shape, filters: Shape) -> Convolution:
        return Convolution(self.code, pictures, filters, self.stride, paired=True)


def _halved(shape: Shape, axis: int) -> Shape:
    return resized(shape, axis, shape[axis] // 2)
