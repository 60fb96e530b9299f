"""Chooses the kernels for a matrix product from its sizes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from rlgraph.engine.assembler import SHARED_ARRAY, SHARED_PRODUCT, Assembler
from rlgraph.engine.bfloat16 import SUFFIX
from rlgraph.engine.matrix import EPILOGUES, TILE_VECTORS
from rlgraph.engine.memory import whole_lines
from rlgraph.engine.simd import LANES

NARROW = 4  # columns, too few to fill a vector
PACKED = 1 << 14  # elements from which b is packed, panel by panel


def uses_dots(rows: int, depth: int, columns: int, transpose_b: bool) -> bool:
    """Such a product can take in a bias, but no epilogue."""
    return (columns <= NARROW and depth >= 16) or (transpose_b and rows == 1)


def epilogue_number(op: str | None) -> int:
    return EPILOGUES.index(op) if op else -1


@dataclass(frozen=True, kw_only=True)
class Product:
    """out = epilogue(a·b + bias, other), by addresses."""

    out: int
    a: int
    b: int
    rows: int
    depth: int
    columns: int
    transpose_a: bool = False
    transpose_b: bool = False
    bias: int = 0
    epilogue: str | None = None
    other: int = 0
    rectified: bool = False  # whether a came through a ReLU, and may have columns of zeros
    paired: bool = False  # whether a and b hold pairs of bfloat16, which `depth` counts

    def shares(self, code: Assembler) -> Iterator[tuple[int, int]]:
        """Of the result's rows."""
        return code.shares(self.rows, 2, self.rows * self.depth * self.columns >= SHARED_PRODUCT)


@contextmanager
def in_pairs(code: Assembler, x: int, size: int, apart: int) -> Iterator[int]:
    """These `size` values as pairs of bfloat16, whose members lay `apart` from each other."""
    with code.scratch(2 * size) as out:
        code.emit("pair_rows", out, x, size // (2 * apart), apart)
        yield out


def emit_bfloat16_product(code: Assembler, p: Product) -> None:
    with (
        in_pairs(code, p.a, p.rows * p.depth, p.rows if p.transpose_a else 1) as a,
        in_pairs(code, p.b, p.depth * p.columns, 1 if p.transpose_b else p.columns) as b,
    ):
        emit_product(code, replace(p, a=a, b=b, depth=p.depth // 2, paired=True, rectified=False))


def emit_product(code: Assembler, p: Product) -> None:
    dots = uses_dots(p.rows, p.depth, p.columns, p.transpose_b) and not p.paired
    if dots and p.transpose_a:  # aᵀb is (bᵀa)ᵀ, whose rows are long.
        with code.scratch(4 * p.rows * p.columns) as transposed:
            _tiles(code, replace(p, out=transposed, a=p.b, b=p.a, rows=p.columns, columns=p.rows))
            emit_transpose(code, p.out, transposed, p.columns, p.rows)
    elif p.transpose_b != dots and min(p.depth, p.columns) > 1:
        # Dots want b's columns contiguous, and tiles want its rows.
        with code.scratch(4 * p.depth * p.columns) as transposed:
            emit_transpose(
                code, transposed, p.b, *(p.depth, p.columns)[:: -1 if p.transpose_b else 1]
            )
            (_dots if dots else _tiles)(code, replace(p, b=transposed))
    else:
        (_dots if dots else _tiles)(code, p)


def _dots(code: Assembler, p: Product) -> None:
    if p.columns <= NARROW:
        code.emit("matmul_dots", p.out, p.b, p.a, p.bias, p.columns, p.depth, p.rows, 1, p.columns)
    else:
        code.emit("matmul_dots", p.out, p.a, p.b, 0, 1, p.depth, p.columns, 0, 1)


def _tiles(code: Assembler, p: Product) -> None:
    kernel, panel, live = "matmul" + SUFFIX * p.paired, 0, 0
    if p.rows >= 32 and p.depth * p.columns >= PACKED:
        panel = whole_lines(4 * p.depth * TILE_VECTORS * LANES)
        if p.rectified and not p.transpose_a:
            kernel, live = "matmul_live", whole_lines(8 * p.depth)
    elif p.rows == 1 and p.depth >= 32 and not p.transpose_a:
        kernel, live = "matmul_row", whole_lines(8 * p.depth)
    a_row, a_step = (1, p.rows) if p.transpose_a else (p.depth, 1)
    for start, size in p.shares(code):
        skipped = 4 * start * p.columns
        arrays = [p.out + skipped, p.a + 4 * start * a_row, p.b]
        fused = [p.bias, epilogue_number(p.epilogue), p.other and p.other + skipped]
        sizes = [size, p.depth, p.columns, a_row, a_step]
        with code.scratch(panel + live) as scratch:
            code.emit(kernel, *arrays, *fused, *sizes, panel and scratch, scratch + panel)


def emit_transpose(code: Assembler, out: int, x: int, rows: int, columns: int) -> None:
    # With few rows or columns, moving numbers one by one beats turning mostly empty blocks.
    if rows == 1:
        code.emit("copy", out, x, 1, columns, 0, 0)
    elif rows <= min(NARROW, columns):
        for row in range(rows):
            code.emit("copy", out + 4 * row, x + 4 * row * columns, columns, 1, rows, 1)
    elif columns <= NARROW:
        for column in range(columns):
            code.emit("copy", out + 4 * column * rows, x + 4 * column, rows, 1, 1, columns)
    else:
        for start, size in code.shares(columns, LANES, rows * columns >= SHARED_ARRAY):
            code.emit("transpose", out + 4 * start * rows, x + 4 * start, rows, size, columns)
