"""Vector kernels generated from the formulas: elementwise ops, updates and reductions."""

import math

from rlgraph.engine.simd import Cell, Code, Value
from rlgraph.graph import formulas

UNROLL = 4  # independent sums, so that each addition need not wait for the one before


def elementwise(formula: formulas.Formula, writes: int, code: Code) -> None:
    """Apply a formula over rows × columns. It changes its first `writes` arrays, or fills `out`.

    Each array comes as its address, its row stride, and a mask for the column index: −1, or 0 for
    an array with one value a row.
    """
    rows, columns = code.arguments(2)
    out = [] if writes else [code.arguments(3)]
    arrays = [code.arguments(3) for _ in range(formulas.array_count(formula))]
    scalars = {name: code.load_one(*code.arguments(1)) for name in formulas.scalar_names(formula)}
    varies = [code.lanes_below(mask & code.lanes) for _, _, mask in arrays]
    with code.loop(0, rows) as row:
        firsts = [code.load_one(address, row * stride) for address, stride, _ in arrays]
        with code.loop(0, columns, code.lanes) as column:
            values = [
                code.load(address, row * stride + column)
                if i < writes
                else code.where(
                    varies[i], code.load(address, row * stride + (column & mask)), firsts[i]
                )
                for i, (address, stride, mask) in enumerate(arrays)
            ]
            results = formula(code, *values, **scalars)
            targets = zip(arrays, results, strict=False) if writes else [(out[0], results)]
            for (address, stride, _), result in targets:
                code.store(address, row * stride + column, result, columns - column)


def scalar(formula: formulas.Formula, code: Code) -> None:
    """Apply a formula to single numbers, as most of a program's bookkeeping does."""
    out, *inputs = code.arguments(1 + formulas.array_count(formula))
    code.store(out, 0, formula(code, *map(code.load_one, inputs)))


def reduce(reduction: formulas.Reduction, code: Code) -> None:
    """Reduce the middle axis of [outer, count, inner]."""
    out, x, outer, count, inner = code.arguments(5)
    identity = code.full(-math.inf if reduction.largest else 0.0)

    def combine(a: Value, b: Value) -> Value:
        return code.maximum(a, b) if reduction.largest else a + b

    def fold(start: Value, stride: Value | int, vectors: Value) -> Value:
        def gather(cell: Cell, i: Value) -> None:
            term = reduction.term(code, code.load(x, start + i * stride))
            cell.value = combine(cell.value, term)

        cells = [Cell(identity) for _ in range(UNROLL)]
        unrolled = vectors & -UNROLL
        with code.loop(0, unrolled, UNROLL) as i:
            for offset, cell in enumerate(cells):
                gather(cell, i + offset)
        with code.loop(unrolled, vectors) as i:
            gather(cells[0], i)
        a, b, c, d = (cell.value for cell in cells)
        return combine(combine(a, b), combine(c, d))

    with code.when(inner == 1):
        whole = count & -code.lanes
        rest = code.lanes_below(count - whole)
        with code.loop(0, outer) as row:
            last = reduction.term(code, code.load(x, row * count + whole))
            result = Cell(code.where(rest, last, identity))
            with code.when(whole > 0):
                body = fold(row * count, code.lanes, whole // code.lanes)
                result.value = combine(result.value, body)
            folded, half = result.value, code.lanes
            while half := half // 2:
                swapped = [lane ^ half for lane in range(code.lanes)]
                folded = combine(folded, code.shuffle(folded, folded, swapped))
            code.store_lane(out, row, folded)
    with code.when(inner > 1), code.loop(0, outer) as row, code.loop(0, inner, code.lanes) as at:
        code.store(out, row * inner + at, fold(row * count * inner + at, inner, count), inner - at)
