"""Vector kernels generated from the formulas: elementwise ops, updates, reductions and chains."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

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
        guard = nullcontext()
        if formulas.array_names(formula)[-1] == "live":  # If it varies, no row is skipped.
            guard = code.when(code.nonzero_bits(firsts[-1]) - arrays[-1][2] > 0)
        with guard, code.loop(0, columns, code.lanes) as column:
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


def chain(formula: formulas.Formula, code: Code) -> None:
    """Each mean takes a sweep of the row, which is in cache, and a last sweep gives the result.

    Every sweep emits the whole formula, and LLVM drops what that sweep does not need.
    """
    out, rows, columns, *arrays = code.arguments(3 + formulas.array_count(formula))
    means: list[Value] = []

    def evaluate(at: Value) -> tuple[Value, list[Value]]:
        """The result, which is right once all means are known, and what each mean is of."""
        terms: list[Value] = []

        def mean(term: Value) -> Value:
            terms.append(term)
            return means[len(terms) - 1] if len(terms) <= len(means) else term

        sigmoid = partial(formulas.ELEMENTWISE["sigmoid"], code)
        xp = SimpleNamespace(sqrt=code.sqrt, sigmoid=sigmoid, mean=mean)
        return formula(xp, *(code.load(x, at) for x in arrays)), terms

    share, whole = 1.0 / code.as_float(columns), columns & -code.lanes
    rest = code.lanes_below(columns - whole)
    with code.loop(0, rows) as row:
        first = row * columns
        while len(means) < len(terms := evaluate(first + whole)[1]):
            total = Cell(code.where(rest, terms[len(means)], 0.0))
            with code.loop(0, whole, code.lanes) as column:
                total.value = total.value + evaluate(first + column)[1][len(means)]
            means.append(_across_lanes(code, total.value, Value.__add__) * share)
        with code.loop(0, columns, code.lanes) as column:
            code.store(out, first + column, evaluate(first + column)[0], columns - column)


def _across_lanes(code: Code, x: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Every lane of the result holds all the lanes of x, combined."""
    half = code.lanes
    while half := half // 2:
        x = combine(x, code.shuffle(x, x, [lane ^ half for lane in range(code.lanes)]))
    return x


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
            code.store_lane(out, row, _across_lanes(code, result.value, combine))
    with code.when(inner > 1), code.loop(0, outer) as row, code.loop(0, inner, code.lanes) as at:
        code.store(out, row * inner + at, fold(row * count * inner + at, inner, count), inner - at)
