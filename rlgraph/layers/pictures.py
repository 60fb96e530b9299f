"""The layers for pictures, which are height × width × channels, and for whole numbers."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np

from rlgraph import nn
from rlgraph.graph.pictures import pair
from rlgraph.layers.network import Init, weights_and_biases
from rlgraph.nn import Key, Signal, Tensor

COUNT = nn.whole(1, nn.MAX_WIDTH)
SIZE = nn.Either(COUNT, nn.ListOf(COUNT, "a height and a width", 2, 2))
Size = Annotated[Any, Key(SIZE, "The window's side, or its [height, width].")]
PoolStride = Annotated[Any, Key(SIZE, "From one window to the next; by default its size.")]


def _picture(x: Signal) -> Tensor:
    """Two axes mean one channel."""
    if len(x.shape) not in (2, 3):
        remedy = "transpose and reshape" if x.shape[1:] else "reshape"
        raise nn.LayerError(
            "it needs a picture, of height × width × channels; "
            f"put it before any layer that flattens, or make one with {remedy} under preprocess"
        )
    return x.tensor.reshape(len(x.tensor), *x.shape[:2], -1)


def _require_fit(picture: Tensor, size: Any) -> None:
    (height, width), (down, across) = picture.shape[1:3], pair(size)
    if down > height or across > width:
        raise nn.LayerError(
            f"a window of {down}×{across} does not fit in {height}×{width}; make it smaller, "
            "or, if the channels come first, put {transpose: [1, 2, 0]} under preprocess"
        )


@nn.layer(reads_shape=True, unshown=("filters", "init"))
def conv2d(
    x: Signal,
    filters: Annotated[int, Key(COUNT, "The number of channels that it gives.")],
    size: Size = 3,
    stride: Annotated[Any, Key(SIZE, "From one window to the next.")] = 1,
    padding: Annotated[
        Literal["valid", "same"], "`same` adds zeros around, for ⌈side/stride⌉ windows."
    ] = "valid",
    init: Init = "uniform",
) -> Signal:
    """A learned convolution over height × width × channels. Two axes mean one channel."""
    picture = _picture(x)
    if padding == "same":
        for axis, window, step in zip((1, 2), pair(size), pair(stride), strict=True):
            missing = max(window - (picture.shape[axis] - 1) % step - 1, 0)
            picture = nn.pad(picture, axis, missing // 2, missing - missing // 2)
    _require_fit(picture, size)
    w, b = weights_and_biases((*pair(size), picture.shape[3], filters), init)
    y = Signal(nn.convolve(picture, w, stride) + b, picture=True)
    nn.check_width(y.size)
    return y


def _pooled(x: Signal, size: Any, stride: Any, reduce: Any) -> Signal:
    picture, (low, high) = _picture(x), x.bounds()
    _require_fit(picture, size)
    windows = nn.patches(picture, size, stride or size)
    return Signal(reduce(windows, 3, keepdims=False), low.min(), high.max(), picture=True)


@nn.layer(reads_shape=True)
def max_pool(x: Signal, size: Size = 2, stride: PoolStride = None) -> Signal:
    """The largest value of each channel in each window."""
    return _pooled(x, size, stride, Tensor.max)


@nn.layer(reads_shape=True)
def avg_pool(x: Signal, size: Size = 2, stride: PoolStride = None) -> Signal:
    """The mean of each channel in each window."""
    return _pooled(x, size, stride, Tensor.mean)


@nn.layer(reads_shape=True, unshown=("units",))
def embedding(x: Signal, units: nn.Units) -> Signal:
    """A learned vector for each value of a whole-numbered signal. A grid becomes a picture."""
    x.counts()  # It refuses any other signal.
    low, high = x.bounds()[0].min(), x.bounds()[1].max()
    shape = (int(high - low) + 1, units)
    if shape[0] > nn.MAX_WIDTH:
        raise nn.LayerError(f"its input has {shape[0]:,} values; put clip before it")
    nn.check_width(x.size * units)
    table = nn.parameter("w", shape, lambda rng: rng.normal(size=shape))
    vectors = nn.take(table, (x.tensor - float(low)).reshape(-1))
    is_grid = len(x.shape) in (2, 3)
    axes = x.shape[:2] if is_grid else x.shape
    return Signal(vectors.reshape(len(x.tensor), *axes, -1), picture=is_grid)


@nn.preprocessor
def transpose(
    x: Signal,
    axes: Annotated[
        list[int], Key(nn.ListOf(nn.whole(0, 63), "a list of axes"), "Their new order, from 0.")
    ],
) -> Signal:
    """Reorders the axes. [1, 2, 0] moves a picture's channels from first to last."""
    if sorted(axes) != list(range(len(x.shape))):
        raise nn.LayerError(f"axes must name each of the input's {len(x.shape)} axes once, from 0")
    low, high = (bound.transpose(axes) for bound in x.bounds())
    moved = nn.permute(x.tensor, [0, *(axis + 1 for axis in axes)])
    return replace(x, tensor=moved, low=low, high=high)


@nn.preprocessor(keeps_float64=True)
def reshape(
    x: Signal,
    shape: Annotated[
        list[int],
        Key(
            nn.ListOf(nn.whole(-1, nn.MAX_WIDTH), "a list of sizes", 1, 16),
            "One size may be −1, for what the others leave.",
        ),
    ],
) -> Signal:
    """The same values in the same order, in another shape."""
    try:
        return x.reshaped(np.empty(x.size, bool).reshape(shape).shape)
    except ValueError:
        raise nn.LayerError(f"{x.size:,} values do not make the shape {shape}") from None
