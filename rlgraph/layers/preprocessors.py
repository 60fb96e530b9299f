"""The preprocessors: layers with no weights, which may remember earlier steps."""

import math
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any

import numpy as np

from rlgraph import nn
from rlgraph.layers.network import affine
from rlgraph.nn import Key, Signal, Tensor

Low = Annotated[Any, Key(nn.NUMBERS, "The bottom of the range; by default the input's own.")]
High = Annotated[Any, Key(nn.NUMBERS, "The top of the range; by default the input's own.")]
COUNT = nn.whole(1, nn.MAX_WIDTH)


@nn.preprocessor
def not_(x: Signal) -> Signal:
    """1 where x is 0, else 0."""
    return nn.binary(nn.equal(x.tensor, 0.0))


@nn.preprocessor
def equals(x: Signal, value: Annotated[float, Key(nn.NUMBER, "The value to look for.")]) -> Signal:
    """1 where x is the value, else 0."""
    return nn.binary(nn.equal(x.tensor, value))


@nn.preprocessor
def features(x: Signal) -> Signal:
    """One-hot encodes whole numbers, on a new last axis."""
    return x.one_hot()


def _range(x: Signal, low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
    """The range's bottom and width; a width of zero is taken as infinite, which maps to 0."""
    bottom = x.bounds()[0] if low is None else x.spread(low, "low")
    top = x.bounds()[1] if high is None else x.spread(high, "high")
    if not np.isfinite([bottom, top]).all():
        raise nn.LayerError(
            "its input has no finite range; give low and high, or put clip before it"
        )
    if (bottom > top).any():
        raise nn.LayerError("low is above high")
    return bottom, np.where(top > bottom, top - bottom, np.inf)


def _cell(x: Signal, cells: int, low: Any, high: Any) -> Tensor:
    bottom, width = _range(x, low, high)
    return nn.clip(nn.floor((x.tensor - bottom) * cells / width), 0.0, cells - 1)


@nn.preprocessor
def partition(
    x: Signal,
    cells: Annotated[int, Key(COUNT, "The number of equal cells, N.")],
    low: Low = None,
    high: High = None,
) -> Signal:
    """The cell that x falls in: ⌊N(x − low)/(high − low)⌋, clamped to 0 … N − 1."""
    return Signal(_cell(x, cells, low, high), 0.0, cells - 1.0, True, categorical=not x.shape)


@nn.preprocessor
def tiles(
    x: Signal,
    count: Annotated[int, Key(COUNT, "The number of tiles across the range, N.")],
    low: Low = None,
    high: High = None,
) -> Signal:
    """Tile coding on a new last axis of 4N + 3: ones at k … k + 3, where k is x's cell of 4N."""
    cell, places = x.positions(_cell(x, 4 * count, low, high), 4 * count + 3)
    covered = nn.absolute(cell - (places - 1.5)) < 2.0
    return nn.binary(covered.reshape(cell.shape[0], *x.shape, -1))


@nn.preprocessor
def mask(
    x: Signal, signal: Annotated[Signal, "The mask, whose shape is a prefix of the input's."]
) -> Signal:
    """x where the mask is non-zero, else 0."""
    if x.shape[: len(signal.shape)] != signal.shape:
        raise nn.LayerError("the mask's shape must be a prefix of the input's")
    rows = (x.tensor.shape[0], signal.size, -1)
    kept = nn.where(signal.tensor.reshape(*rows), x.tensor.reshape(*rows), 0.0)
    low, high = np.minimum(x.low, 0), np.maximum(x.high, 0)
    return replace(x, tensor=kept.reshape(*x.tensor.shape), low=low, high=high)


@nn.preprocessor
def minmax(x: Signal, low: Low = None, high: High = None) -> Signal:
    """Maps the range [low, high] to [0, 1]. Values outside it are not clipped."""
    bottom, width = _range(x, low, high)
    shifted = Signal(x.tensor - bottom, *(bound - bottom for bound in x.bounds()))
    return affine(shifted, 1 / width)


@nn.preprocessor
def scale(
    x: Signal,
    multiply: Annotated[Any, Key(nn.NUMBERS, "The factor.")] = 1.0,
    divide: Annotated[Any, Key(nn.NUMBERS, "The divisor.")] = 1.0,
) -> Signal:
    """Multiplies or divides by a number, or by one for each value."""
    if not np.all(divide):
        raise nn.LayerError("it cannot divide by 0")
    return affine(x, x.spread(multiply, "multiply") / x.spread(divide, "divide"))


@nn.preprocessor(keeps_float64=True)
def select(
    x: Signal,
    indices: Annotated[
        list[int],
        Key(nn.ListOf(nn.whole(-nn.MAX_WIDTH, nn.MAX_WIDTH), "a list of indices"), "From 0."),
    ],
) -> Signal:
    """The values at these places of the flattened input. A negative index counts from the end."""
    if not -x.size <= min(indices) <= max(indices) < x.size:
        raise nn.LayerError(f"the input has {x.size} values, so indices go up to {x.size - 1}")
    places, flat = [index % x.size for index in indices], x.flat()
    runs = [list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    picked = nn.concat([flat.tensor[:, run[0][1] : run[-1][1] + 1] for run in runs])
    low, high = flat.bounds()
    return replace(x, tensor=picked, low=low[places], high=high[places])


@nn.preprocessor
def stack(x: Signal, frames: Annotated[int, Key(nn.whole(1, 1024), "How many steps.")]) -> Signal:
    """The last steps on a new first axis, oldest first. An episode's first step fills it."""
    nn.check_width(frames * x.size)
    low, high = (np.broadcast_to(bound, (frames, *x.shape)) for bound in x.bounds())
    return replace(x, tensor=nn.history(x, frames), low=low, high=high)


@nn.preprocessor
def integrate(
    x: Signal,
    gain: Annotated[Any, Key(nn.NUMBERS, "Multiplies each step's value.")] = 1.0,
    limit: Annotated[float | None, Key(nn.POSITIVE, "Clamps the sum to ±limit.")] = None,
) -> Signal:
    """The running sum of gain·x over the episode, this step included."""
    bound, step = limit or math.inf, (x.tensor * x.spread(gain, "gain")).flat()

    def advance(first: Tensor, last: Tensor) -> Tensor:
        total = nn.where(first, 0.0, last) + step
        return nn.clip(total, -bound, bound) if limit else total

    return Signal(nn.memory(x.size, advance).reshape(*x.tensor.shape), -bound, bound)


@nn.preprocessor
def washout(
    x: Signal,
    steps: Annotated[
        list[float], Key(nn.ListOf(nn.number(1), "a list of steps"), "Each lag's time constant.")
    ],
) -> Tensor:
    """x's recent changes on several time scales, on a new first axis. All are 0 once x is steady.

    x passes through first-order lags in a row, and each gives its input minus its last output. So
    `[1]` gives the change since the last step. An episode starts as if x had long been steady.
    """
    nn.check_width(2 * (width := len(steps) * x.size))

    def advance(first: Tensor, last: Tensor) -> Tensor:
        passed, outputs, changes = x.tensor.flat(), [], []
        for before, time in zip(
            nn.split(last[:, :width], [x.size] * len(steps)), steps, strict=True
        ):
            changes.append(nn.where(first, 0.0, passed - before))
            outputs.append(passed := passed - changes[-1] * (1 - 1 / time))
        return nn.concat(outputs + changes)

    return nn.memory(2 * width, advance)[:, width:].reshape(-1, len(steps), *x.shape)
