"""The preprocessors' sources and layers. They are defined like layers, with no gradients."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import Annotated, Any

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.model import layers
from rlgraph.model.forward import Site
from rlgraph.model.signal import MAX_WIDTH, LayerError, Signal, binary, check_width, same_shape
from rlgraph.spaces import MAX_INTEGER
from rlgraph.spec import kinds
from rlgraph.spec.kinds import NAME, NUMBER, NUMBERS, POSITIVE, Key, ListOf

PREPROCESSORS: dict[str, Callable[..., Any]] = {"clip": layers.clip}
preprocessor = layers.registered_in(PREPROCESSORS)

Low = Annotated[Any, Key(NUMBERS, "The bottom of the range; by default the input's own.")]
High = Annotated[Any, Key(NUMBERS, "The top of the range; by default the input's own.")]
COUNT = kinds.whole(1, MAX_WIDTH)


def _zeros(parts: tuple[Signal, ...]) -> list[Tensor]:
    same_shape(parts)
    return [fn.equal(part.tensor, 0.0) for part in parts]


def and_(site: Site, *parts: Signal) -> Signal:
    """1 where all inputs are non-zero, else 0."""
    return binary(1.0 - reduce(fn.maximum, _zeros(parts)))


def or_(site: Site, *parts: Signal) -> Signal:
    """1 where any input is non-zero, else 0."""
    return binary(1.0 - reduce(fn.minimum, _zeros(parts)))


def decode(site: Site, *parts: Signal) -> Signal:
    """One number for several whole numbers: x0 + n0·x1 + n0·n1·x2 …, each counted from its low."""
    same_shape(parts)
    terms, place = [], np.ones(parts[0].shape)
    for part in parts:
        counts = part.counts()
        terms.append((part.tensor - part.bounds()[0]) * place)
        place = place * counts
        if place.max() > MAX_INTEGER:
            raise LayerError(f"it would have more than the limit of {MAX_INTEGER:,} values")
    return Signal(fn.total(terms), 0.0, place - 1, True, categorical=not parts[0].shape)


SOURCES: dict[str, Callable[..., Any]] = {
    "input": layers.identity,
    "concat": layers.concat,
    "and": and_,
    "or": or_,
    "decode": decode,
}


@preprocessor
def not_(site: Site, x: Signal) -> Signal:
    """1 where x is 0, else 0."""
    return binary(fn.equal(x.tensor, 0.0))


@preprocessor
def equals(
    site: Site, x: Signal, value: Annotated[float, Key(NUMBER, "The value to look for.")]
) -> Signal:
    """1 where x is the value, else 0."""
    return binary(fn.equal(x.tensor, value))


@preprocessor
def features(site: Site, x: Signal) -> Signal:
    """One-hot encodes whole numbers, on a new last axis."""
    return x.one_hot()


def _range(x: Signal, low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
    """The range's bottom and width; a width of zero is taken as infinite, which maps to 0."""
    bottom = x.bounds()[0] if low is None else x.spread(low, "low")
    top = x.bounds()[1] if high is None else x.spread(high, "high")
    if not np.isfinite([bottom, top]).all():
        raise LayerError("its input has no finite range; give low and high, or put clip before it")
    if (bottom > top).any():
        raise LayerError("low is above high")
    return bottom, np.where(top > bottom, top - bottom, np.inf)


def _cell(x: Signal, cells: int, low: Any, high: Any) -> Tensor:
    bottom, width = _range(x, low, high)
    return fn.clip(fn.floor((x.tensor - bottom) * cells / width), 0.0, cells - 1)


@preprocessor
def partition(
    site: Site,
    x: Signal,
    cells: Annotated[int, Key(COUNT, "The number of equal cells, N.")],
    low: Low = None,
    high: High = None,
) -> Signal:
    """The cell that x falls in: ⌊N(x − low)/(high − low)⌋, clamped to 0 … N − 1."""
    return Signal(_cell(x, cells, low, high), 0.0, cells - 1.0, True, categorical=not x.shape)


@preprocessor
def tiles(
    site: Site,
    x: Signal,
    count: Annotated[int, Key(COUNT, "The number of tiles across the range, N.")],
    low: Low = None,
    high: High = None,
) -> Signal:
    """Tile coding on a new last axis of 4N + 3: ones at k … k + 3, where k is x's cell of 4N."""
    cell, places = x.positions(_cell(x, 4 * count, low, high), 4 * count + 3)
    covered = fn.absolute(cell - (places - 1.5)) < 2.0
    return binary(covered.reshape(cell.shape[0], *x.shape, -1))


@preprocessor
def mask(
    site: Site,
    x: Signal,
    by: Signal,
    signal: Annotated[str, Key(NAME, "The mask, whose shape is a prefix of the input's.")],
) -> Signal:
    """x where the mask is non-zero, else 0."""
    if x.shape[: len(by.shape)] != by.shape:
        raise LayerError("the mask's shape must be a prefix of the input's")
    rows = (x.tensor.shape[0], by.size, -1)
    kept = fn.where(by.tensor.reshape(*rows), x.tensor.reshape(*rows), 0.0).reshape(*x.tensor.shape)
    return replace(x, tensor=kept, low=np.minimum(x.low, 0), high=np.maximum(x.high, 0))


@preprocessor
def minmax(site: Site, x: Signal, low: Low = None, high: High = None) -> Signal:
    """Maps the range [low, high] to [0, 1]. Values outside it are not clipped."""
    bottom, width = _range(x, low, high)
    shifted = Signal(x.tensor - bottom, *(bound - bottom for bound in x.bounds()))
    return layers.affine(shifted, 1 / width)


@preprocessor
def normalize(
    site: Site,
    x: Signal,
    clip: Annotated[float, Key(POSITIVE, "Limits the result to ±clip.")] = 10.0,
) -> Signal:
    """Standardises each value by the mean and variance of all steps collected so far."""
    site.node.adaptive = True
    center, gain, shift = (
        site.statistic(name, (x.size,), initial)
        for name, initial in (("center", 0.0), ("gain", 1.0), ("shift", 0.0))
    )
    # The mean is center − shift/gain: two float32 parts, for a large mean with a small spread.
    standard = (x.tensor.flat() - center) * gain + shift
    return Signal(fn.clip(standard, -clip, clip).reshape(*x.tensor.shape), -clip, clip)


@preprocessor
def scale(
    site: Site,
    x: Signal,
    multiply: Annotated[Any, Key(NUMBERS, "The factor.")] = 1.0,
    divide: Annotated[Any, Key(NUMBERS, "The divisor.")] = 1.0,
) -> Signal:
    """Multiplies or divides by a number, or by one for each value."""
    if not np.all(divide):
        raise LayerError("it cannot divide by 0")
    return layers.affine(x, x.spread(multiply, "multiply") / x.spread(divide, "divide"))


@preprocessor
def select(
    site: Site,
    x: Signal,
    indices: Annotated[
        list[int], Key(ListOf(kinds.whole(-MAX_WIDTH, MAX_WIDTH), "a list of indices"), "From 0.")
    ],
) -> Signal:
    """The values at these places of the flattened input. A negative index counts from the end."""
    if not -x.size <= min(indices) <= max(indices) < x.size:
        raise LayerError(f"the input has {x.size} values, so indices go up to {x.size - 1}")
    places, flat = [index % x.size for index in indices], x.flat()
    runs = [list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    picked = fn.concat([flat.tensor[:, run[0][1] : run[-1][1] + 1] for run in runs])
    low, high = flat.bounds()
    return replace(x, tensor=picked, low=low[places], high=high[places])


@preprocessor
def stack(
    site: Site, x: Signal, frames: Annotated[int, Key(kinds.whole(1, 1024), "How many steps.")]
) -> Signal:
    """The last steps on a new first axis, oldest first. An episode's first step fills it."""
    check_width(frames * x.size)
    low, high = (np.broadcast_to(bound, (frames, *x.shape)) for bound in x.bounds())
    return replace(x, tensor=site.history(x, frames), low=low, high=high)


@preprocessor
def integrate(
    site: Site,
    x: Signal,
    gain: Annotated[Any, Key(NUMBERS, "Multiplies each step's value.")] = 1.0,
    limit: Annotated[float | None, Key(POSITIVE, "Clamps the sum to ±limit.")] = None,
) -> Signal:
    """The running sum of gain·x over the episode, this step included."""
    if site.node.inputs[0].adaptive:
        raise LayerError("it would add up values under changing statistics; normalize after it")
    bound, step = limit or math.inf, (x.tensor * x.spread(gain, "gain")).flat()

    def advance(first: Tensor, last: Tensor) -> Tensor:
        total = fn.where(first, 0.0, last) + step
        return fn.clip(total, -bound, bound) if limit else total

    return Signal(site.remember(x.size, advance).reshape(*x.tensor.shape), -bound, bound)
