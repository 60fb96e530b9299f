"""Products whose operands are rounded to bfloat16, and whose sums stay float32.

bfloat16 is the upper half of a float32. A product asks for it with the attribute `bfloat16`, which
its derivatives inherit.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlgraph.graph.rules import Shape

LEAST_ROWS = 16  # With fewer, rounding the weights costs more than the product gains.


def rounded(x: np.ndarray) -> np.ndarray:
    """To the nearest, and to an even last bit in a tie."""
    bits = x.astype(np.float32).view(np.uint32)
    nearest = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return np.where(np.isnan(x), x, nearest.view(np.float32))


def suits(op: str, operands: Sequence[Shape]) -> bool:
    """Terms are taken in pairs, so each axis that it or a derivative sums over must be even."""
    if op not in ("matmul", "conv"):
        return False
    left, right = operands
    return left[0] >= LEAST_ROWS and all(n % 2 == 0 for n in (left[0], left[-1], *right[-2:]))


def optional(function: Callable[..., Any], prepare: Callable[[Any], Any]) -> Callable[..., Any]:
    """A product's rule or meaning, taking that attribute too. With it, operands are prepared."""

    def taking_precision(*operands: Any, bfloat16: bool = False, **attrs: Any) -> Any:
        return function(*map(prepare, operands) if bfloat16 else operands, **attrs)

    return taking_precision
