"""Functions of pictures, which are [batch, height, width, channels]."""

from collections.abc import Sequence

import numpy as np

from rlgraph.graph import rules
from rlgraph.graph.functions import concat
from rlgraph.graph.tensor import Operand, Tensor, apply
from rlgraph.graph.windows import Pair, patch_axes, steps_of


def pair(sizes: int | Sequence[int]) -> Pair:
    """One number stands for both down and across."""
    both = rules.as_shape(sizes)
    rules.require(len(both) in (1, 2), f"expected one size, or a height and a width, not {sizes}")
    return both[0], both[-1]


def convolve(x: Tensor, filters: Operand, stride: int | Sequence[int] = 1) -> Tensor:
    """Each patch times `filters`, which are [height, width, channels, filters]."""
    return apply("conv", x, filters, stride=pair(stride))


def patches(x: Tensor, size: int | Sequence[int], stride: int | Sequence[int] = 1) -> Tensor:
    """The windows that fit, as [batch, row, column, place in the window, channel]."""
    sizes, steps = patch_axes(x.shape, pair(size), pair(stride))
    windows = apply("strided", x, sizes=sizes, steps=steps)
    return windows.reshape(len(x), *sizes[:2], sizes[2] * sizes[3], sizes[4])


def pad(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    """With zeros at both ends of an axis."""
    ends = [np.zeros(rules.resized(x.shape, axis, size)) for size in (before, after)]
    return concat([part for part in (ends[0], x, ends[1]) if part.size], axis)


def permute(x: Tensor, axes: Sequence[int]) -> Tensor:
    """With its axes in this order. The batch stays first."""
    if sorted(axes) != list(range(x.ndim)) or axes[0] != 0:
        raise ValueError(f"{list(axes)} is no order of the axes of {x} that begins with 0")
    if list(axes) == sorted(axes):
        return x.clone()
    sizes, steps = (tuple(of[axis] for axis in axes[1:]) for of in (x.shape, steps_of(x.shape)))
    return apply("strided", x, sizes=sizes, steps=steps)
