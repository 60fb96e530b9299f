"""Kernels for products in bfloat16.

One instruction multiplies two neighbouring terms of a sum. Such a pair fills a 4-byte word, so with
its operands paired, a product is the float32 one at half the depth, with another multiply-add.
"""

from collections.abc import Callable
from functools import partial

from rlgraph.engine import matrix
from rlgraph.engine.simd import LANES, Code, Value

SUFFIX = "_bfloat16"  # of a product's kernel


def _nearest(code: Code, x: Value) -> Value:
    """The bits of x, with its nearest bfloat16 in their upper half."""
    bits = code.bits(x)
    return code.where(x == x, bits + 0x7FFF + ((bits >> 16) & 1), 0x7FC00000)


def _paired(code: Code, first: Value, second: Value) -> Value:
    lower = (_nearest(code, first) >> 16) & 0xFFFF
    return code.from_bits(lower + (_nearest(code, second) & -0x10000))


def pair_rows(code: Code) -> None:
    """Round the rows of x, and join each even one with the next."""
    out, x, pairs, width = code.arguments(4)
    evens, odds = range(0, 2 * LANES, 2), range(1, 2 * LANES, 2)
    with code.when(width == 1), code.loop(0, pairs, LANES) as at:
        a = code.load(x, 2 * at)
        # No load may begin beyond the array, whose padding is one vector.
        b = code.load(x, code.minimum(2 * at + LANES, 2 * pairs))
        code.store(out, at, _paired(code, code.shuffle(a, b, evens), code.shuffle(a, b, odds)))
    with code.when(width > 1), code.loop(0, pairs) as pair, code.loop(0, width, LANES) as at:
        first, second = (code.load(x, (2 * pair + i) * width + at) for i in range(2))
        code.store(out, pair * width + at, _paired(code, first, second))


class _OnPairs(matrix.TiledProduct):
    def multiply_add(self, total: Value, a: Value, b: Value) -> Value:
        return self.code.add_pair_products(total, a, b)


class _GatheredOnPairs(_OnPairs, matrix.GatheredProduct):
    pass


KERNELS: dict[str, Callable[[Code], None]] = {
    "pair_rows": pair_rows,
    "matmul" + SUFFIX: partial(matrix.matmul, kind=_OnPairs),
    "matmul_gathered" + SUFFIX: partial(matrix.matmul, kind=_GatheredOnPairs),
}
