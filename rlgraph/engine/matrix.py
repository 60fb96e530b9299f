"""Vector kernels for matrices. Each sums in a fixed order, however its rows are shared out."""

from collections.abc import Callable

from rlgraph.engine.simd import LANES, REGISTERS, Cell, Code, Value
from rlgraph.graph.formulas import ELEMENTWISE, array_count

TILE_ROWS = (6, 4, 2, 1)
TILE_VECTORS = 4 if REGISTERS == 32 else 2  # The largest tile's sums fill the registers.
ROW_VECTORS = 10
DOTS = min(8, LANES)
# Ops that a product can apply to its result while that is still in registers.
EPILOGUES = ("relu", "relu_grad", "tanh", "tanh_grad")
GATHERED_EPILOGUES = EPILOGUES[:1]  # Each one more makes the engine slower to compile.


class TiledProduct:
    """out = epilogue(a·b + bias, other). It indexes EPILOGUES or is −1; an absent array is at 0."""

    epilogues: tuple[str, ...] = EPILOGUES

    def __init__(self, code: Code) -> None:
        self.code = code
        self.out, self.a, self.b, self.bias, self.epilogue, self.other = code.arguments(6)
        self.rows, self.depth, self.columns, self.a_row, self.a_step = code.arguments(5)
        self.packed, self.live = code.arguments(2)  # scratch areas

    def panels(self, most: int, emit: Callable[[Value, int], None]) -> None:
        """Emit code for each panel of columns, for each width in vectors that it may have."""
        code = self.code
        with code.loop(0, self.columns, most * LANES) as column:
            needed = code.minimum((self.columns - column + (LANES - 1)) // LANES, most)
            for vectors in range(1, most + 1):
                with code.when(needed == vectors):
                    emit(column, vectors)

    def begin(self, row: Value, height: int, column: Value, vectors: int) -> list[list[Cell]]:
        code = self.code
        first = [Cell(code.full(0)) for _ in range(vectors)]
        with code.when(self.bias > 0):
            for v, cell in enumerate(first):
                cell.value = code.load(self.bias, column + v * LANES)
        return [[Cell(cell.value) for cell in first] for _ in range(height)]

    def find_live(self) -> Value:
        """List the columns of a that are not all zero, and count them. The others add nothing."""
        code, found = self.code, Cell(self.code.integer(0))
        with code.loop(0, self.depth, LANES) as first:
            size = Cell(code.full(0))
            with code.loop(0, self.rows) as row:
                size.value = size.value + code.abs(code.load(self.a, row * self.a_row + first))
            bits = code.nonzero_bits(size.value)
            with code.loop(0, code.minimum(self.depth - first, LANES)) as lane:
                code.store_integer(self.live, found.value, first + lane)
                found.value = found.value + ((bits >> lane) & 1)
        return found.value

    def factor(self, row: Value, i: int, k: Value) -> Value:
        """The value of a in column k, and in row i of the tile that begins at `row`."""
        return self.code.load_one(self.a, (row + i) * self.a_row + k * self.a_step)

    def accumulate(self, sums: list[list[Cell]], row: Value, k: Value, b: Value, at: Value) -> None:
        """Add column k of a, from `row` down, times the vectors of b from `at` on."""
        across = [self.code.load(b, at + v * LANES) for v in range(len(sums[0]))]
        for i, cells in enumerate(sums):
            factor = self.factor(row, i, k)
            for cell, vector in zip(cells, across, strict=True):
                cell.value = self.multiply_add(cell.value, factor, vector)

    def multiply_add(self, total: Value, a: Value, b: Value) -> Value:
        return total + a * b

    def finish(self, sums: list[list[Cell]], row: Value, column: Value) -> None:
        code, last = self.code, len(sums[0]) - 1
        places = [
            (cell, (row + i) * self.columns + column + v * LANES, v)
            for i, cells in enumerate(sums)
            for v, cell in enumerate(cells)
        ]
        for number, formula in enumerate(ELEMENTWISE[op] for op in self.epilogues):
            with code.when(self.epilogue == number):
                for cell, at, _ in places:
                    other = [code.load(self.other, at)] if array_count(formula) > 1 else []
                    cell.value = formula(code, cell.value, *other)
        remaining = self.columns - column - last * LANES
        for cell, at, v in places:
            code.store(self.out, at, cell.value, remaining if v == last else None)


class GatheredProduct(TiledProduct):
    """`a_row` and `a_step` are tables of each row's and column's offset in a. It may add to out."""

    epilogues = GATHERED_EPILOGUES

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        (self.adds,) = code.arguments(1)

    def begin(self, row: Value, height: int, column: Value, vectors: int) -> list[list[Cell]]:
        sums = super().begin(row, height, column, vectors)
        with self.code.when(self.adds > 0):
            for i, cells in enumerate(sums):
                for v, cell in enumerate(cells):
                    at = (row + i) * self.columns + column + v * LANES
                    cell.value = self.code.load(self.out, at)
        self.starts = [
            self.a + self.code.load_integer(self.a_row, row + i) * 4 for i in range(height)
        ]
        return sums

    def factor(self, row: Value, i: int, k: Value) -> Value:
        return self.code.load_one(self.starts[i], self.code.load_integer(self.a_step, k))


def matmul(code: Code, only_live: bool = False, kind: type[TiledProduct] = TiledProduct) -> None:
    """Tiles of the result stay in registers. Given room for it, each panel of b is packed."""
    product = kind(code)
    count = product.find_live() if only_live else product.depth

    def place(i: Value) -> Value:
        return code.load_integer(product.live, i) if only_live else i

    def emit(column: Value, vectors: int) -> None:
        panel, stride = Cell(product.b + column * 4), Cell(product.columns)
        with code.when(product.packed > 0):
            with code.loop(0, count) as i:
                for v in range(vectors):
                    vector = code.load(panel.value, place(i) * product.columns + v * LANES)
                    code.store(product.packed, (i * vectors + v) * LANES, vector)
            panel.value, stride.value = product.packed, code.integer(vectors * LANES)
        done = Cell(code.integer(0))
        for height in TILE_ROWS:
            with code.loop(done.value, product.rows - (height - 1), height) as row:
                sums = product.begin(row, height, column, vectors)
                with code.loop(0, count) as i:
                    product.accumulate(sums, row, place(i), panel.value, i * stride.value)
                product.finish(sums, row, column)
                done.value = row + height

    product.panels(TILE_VECTORS, emit)


def matmul_live(code: Code) -> None:
    """Always packed. In a wide ReLU layer, nearly half the units may be off for a whole batch."""
    matmul(code, only_live=True)


def matmul_gathered(code: Code) -> None:
    """For convolutions, whose patches are read where they lie in the pictures."""
    matmul(code, kind=GatheredProduct)


def matmul_row(code: Code) -> None:
    """One row times a matrix, reading only the matrix's rows that meet a non-zero value."""
    product, zero = TiledProduct(code), code.integer(0)
    count = product.find_live()

    def emit(column: Value, vectors: int) -> None:
        sums = product.begin(zero, 1, column, vectors)
        with code.loop(0, count) as i:
            k = code.load_integer(product.live, i)
            product.accumulate(sums, zero, k, product.b, k * product.columns + column)
        product.finish(sums, zero, column)

    product.panels(ROW_VECTORS, emit)


def matmul_dots(code: Code) -> None:
    """out[i, j] = few[i] · many[j] + bias[i], for a result too narrow to fill a tile."""
    out, few, many, bias, rows, depth, columns, out_row, out_step = code.arguments(9)
    whole = depth & -LANES
    rest = code.lanes_below(depth - whole)
    with code.loop(0, columns, DOTS) as column, code.loop(0, rows) as row:
        # Past the last column, the last is worked out and stored again.
        picks = [code.minimum(column + j, columns - 1) for j in range(DOTS)]
        sums = [Cell(code.full(0)) for _ in picks]

        def accumulate(k: Value, masked: bool) -> None:
            vector = code.load(few, row * depth + k)
            for cell, pick in zip(sums, picks, strict=True):
                term = vector * code.load(many, pick * depth + k)
                cell.value = cell.value + (code.where(rest, term, 0.0) if masked else term)

        with code.loop(0, whole, LANES) as k:
            accumulate(k, masked=False)
        with code.when(whole < depth):
            accumulate(whole, masked=True)
        dots = Cell(_sum_each(code, [cell.value for cell in sums]))
        with code.when(bias > 0):
            dots.value = dots.value + code.load_one(bias, row)
        for j, pick in enumerate(picks):
            code.store_lane(out, row * out_row + pick * out_step, dots.value, j)


def _sum_each(code: Code, vectors: list[Value]) -> Value:
    """Lane j of the result is the sum of the lanes of vector j."""
    evens, odds = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)
    vectors = vectors + [code.full(0)] * (LANES - len(vectors))
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [code.shuffle(a, b, evens) + code.shuffle(a, b, odds) for a, b in pairs]
    return vectors[0]


def transpose(code: Code) -> None:
    """Square blocks are turned in registers, by interleaving their halves again and again."""
    out, x, rows, columns, x_row = code.arguments(5)
    half = LANES // 2
    lower = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    upper = [lane + half for lane in lower]
    with code.loop(0, columns, LANES) as column, code.loop(0, rows, LANES) as row:
        block = [
            code.load(x, code.minimum(row + i, rows - 1) * x_row + column) for i in range(LANES)
        ]
        for _ in range(LANES.bit_length() - 1):
            block = [
                code.shuffle(block[i], block[i + half], picks)
                for i in range(half)
                for picks in (lower, upper)
            ]
        whole = (columns - column >= LANES) & (rows - row >= LANES)
        with code.when(whole):
            for i, vector in enumerate(block):
                code.store(out, (column + i) * rows + row, vector)
        with code.when(whole == 0):
            for i, vector in enumerate(block):
                with code.when(column + i < columns):
                    code.store(out, (column + i) * rows + row, vector, rows - row)


def copy(code: Code) -> None:
    """Copy rows of 4-byte words between arrays with different row strides."""
    out, x, rows, width, out_row, x_row = code.arguments(6)
    with code.when(width == 1), code.loop(0, rows) as row:
        code.store_lane(out, row * out_row, code.load_one(x, row * x_row))
    with code.when(width > 1), code.loop(0, rows) as row:
        _copy_row(code, out + row * out_row * 4, x + row * x_row * 4, width)


def take(code: Code) -> None:
    """Gather rows of 4-byte words. What a whole vector runs over is the next row or padding."""
    out, x, indices, rows, last, width = code.arguments(6)
    with code.when(width == 1), code.loop(0, rows) as row:
        code.store_lane(out, row, code.load_one(x, code.load_index(indices, row, last)))
    with code.when(width > 1), code.loop(0, rows) as row:
        first = code.load_index(indices, row, last) * width
        with code.loop(0, width, LANES) as at:
            code.store(out, row * width + at, code.load(x, first + at))


def take_grad(code: Code) -> None:
    """Add each row of x to the row of a zeroed result that it was taken from."""
    out, x, indices, rows, last, width = code.arguments(6)
    size = (last + 1) * width
    with code.loop(0, size, code.lanes) as at:
        code.store(out, at, code.full(0), size - at)
    with code.loop(0, rows) as row:
        first = code.load_index(indices, row, last) * width
        with code.loop(0, width, code.lanes) as at:
            total = code.load(out, first + at) + code.load(x, row * width + at)
            code.store(out, first + at, total, width - at)


def scatter(code: Code) -> None:
    """Write runs of `length` words, each from the start of a row of `width` words."""
    out, x, indices, runs, last, width, length = code.arguments(7)
    with code.when(length == 1), code.loop(0, runs) as run:
        code.store_lane(out, code.load_index(indices, run, last), code.load_one(x, run))
    with code.when(length == 2), code.loop(0, runs) as run:  # such as one float64
        target = out + code.load_index(indices, run, last) * width * 4
        code.store_integer(target, 0, code.load_integer(x, run))
    with code.when(length > 2), code.loop(0, runs) as run:
        target = out + code.load_index(indices, run, last) * width * 4
        _copy_row(code, target, x + run * length * 4, length)


def _copy_row(code: Code, out: Value, x: Value, width: Value) -> None:
    with code.loop(0, width, LANES) as at:
        code.store(out, at, code.load(x, at), width - at)
