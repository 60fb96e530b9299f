"""A tensor together with what is known about its values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlgraph.errors import UsageError
from rlgraph.graph import functions as fn
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import F32, Tensor
from rlgraph.model.task import UNBOUNDED

MAX_WIDTH = 2**22  # values in one node, for one observation
WIDE = 64  # values of a one-hot code, past which a product with it only looks rows up


class LayerError(UsageError):
    """A layer cannot work on its input. The compiler adds the file, line and node."""


@dataclass(frozen=True)
class Segment:
    """Neighbouring values of a signal: `values` themselves, or their one-hot codes of `count`."""

    values: Tensor
    count: int = 0


@dataclass(frozen=True)
class Signal:
    tensor: Tensor  # its first axis is the batch
    low: Any = -np.inf  # a number, or an array of the signal's shape
    high: Any = np.inf
    integer: bool = False
    categorical: bool = False  # Discrete: a network one-hot encodes it
    probabilities: bool = False
    picture: bool = False  # made by a layer for pictures: layers that can keep its shape do
    # These two describe this very tensor, so `replace` drops them.
    folded: Shape = field(default=(), init=False)  # its shape before it was flattened
    segments: tuple[Segment, ...] = field(default=(), init=False)  # if it holds a wide one-hot code

    @property
    def shape(self) -> Shape:
        return self.tensor.shape[1:]

    @property
    def size(self) -> int:
        return self.tensor.size // self.tensor.shape[0]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = (np.broadcast_to(bound, self.shape) for bound in (self.low, self.high))
        return np.where(low > -UNBOUNDED, low, -np.inf), np.where(high < UNBOUNDED, high, np.inf)

    def spread(self, values: Any, key: str) -> np.ndarray:
        """A setting as an array of this signal's shape."""
        array = np.array(values, float)
        if array.size == self.size:
            return array.reshape(self.shape)
        if array.size != 1 and array.shape != self.shape[-1:]:
            raise LayerError(f"{key} has {array.size} values, but the input has {self.size}")
        return np.broadcast_to(array, self.shape)

    def cast(self, dtype: np.dtype) -> Signal:
        return self if self.tensor.dtype == dtype else replace(self, tensor=self.tensor.cast(dtype))

    def flat(self) -> Signal:
        flat = replace(self.reshaped((math.prod(self.shape),)), picture=False)
        return flat.noting(self.shape if self.shape[1:] else self.folded, self.segments)

    def unfolded(self) -> Signal:
        """In the shape that it had before layers that work value by value flattened it."""
        return self.reshaped(self.folded) if self.folded else self

    def reshaped(self, shape: Shape) -> Signal:
        low, high = (np.reshape(x, shape) if np.ndim(x) else x for x in (self.low, self.high))
        return replace(
            self, tensor=self.tensor.reshape(len(self.tensor), *shape), low=low, high=high
        )

    def noting(self, folded: Shape = (), segments: Sequence[Segment] = ()) -> Signal:
        noted = replace(self)
        vars(noted).update(folded=folded, segments=tuple(segments))
        return noted

    def encoded(self) -> Signal:
        """As a network reads it."""
        return self.one_hot().flat() if self.categorical else self.flat()

    def counts(self) -> np.ndarray:
        """How many values each element of an integer signal can take."""
        low, high = self.bounds()
        if not self.integer or not np.isfinite([low, high]).all():
            raise LayerError("it needs bounded whole numbers; put partition before it")
        return high - low + 1

    def one_hot(self) -> Signal:
        index, count = self.tensor - self.bounds()[0], int(self.counts().max())
        codes = fn.equal(*self.positions(index, count)).reshape(len(index), *self.shape, -1)
        return binary(codes).noting(segments=[Segment(index.flat(), count)] if count > WIDE else ())

    def __matmul__(self, w: Tensor) -> Tensor:
        """Of a flat signal. A wide one-hot code costs one row of `w`, and is never written out."""
        return _looked_up(self.segments, w) if self.segments else self.tensor @ w

    def positions(self, index: Tensor, count: int) -> tuple[Tensor, np.ndarray]:
        """Each index and 0 … count − 1, to be compared along a new last axis."""
        check_width(self.size * count)
        return index.reshape(index.shape[0], -1, 1), np.arange(count)


def _looked_up(segments: Sequence[Segment], w: Tensor) -> Tensor:
    """All rows are taken at once, so that the gradient is one table."""
    places, valid, plain, plain_rows, start = [], [], [], [], 0
    for segment in segments:
        x, count = segment.values.cast(F32), segment.count
        rows = start + np.arange(x.shape[1]) * (count or 1)
        start += x.shape[1] * (count or 1)
        if count:
            index = fn.clip(fn.floor(x), 0.0, count - 1.0)
            places.append(index + rows)
            valid.append(fn.equal(x, index))  # The code of any other value is all zeros.
        else:
            plain.append(x)
            plain_rows.append(rows)
    chosen = fn.concat(places)
    taken = fn.take(w, fn.concat([chosen.reshape(-1), *plain_rows], 0))
    vectors = taken[: chosen.size].reshape(*chosen.shape, -1) * fn.concat(valid)[..., None]
    total = vectors.sum(1, keepdims=False)
    return fn.concat(plain) @ taken[chosen.size :] + total if plain else total


def binary(tensor: Tensor) -> Signal:
    return Signal(tensor, 0.0, 1.0, integer=True)


def check_width(width: float) -> None:
    if width > MAX_WIDTH:
        raise LayerError(f"it would give {width:,.0f} values, past the limit of {MAX_WIDTH:,}")


def joined(parts: Sequence[Signal]) -> Signal:
    """Flat signals side by side."""
    if len(parts) == 1:
        return parts[0]
    check_width(sum(part.size for part in parts))
    low, high = np.concatenate([part.bounds() for part in parts], axis=1)
    integer = all(part.integer for part in parts)
    whole = Signal(fn.concat([part.tensor for part in parts]), low, high, integer)
    if not any(part.segments for part in parts):
        return whole
    return whole.noting(segments=[x for p in parts for x in p.segments or [Segment(p.tensor)]])


def same_shape(parts: Sequence[Signal]) -> None:
    if len({part.shape for part in parts}) > 1:
        raise LayerError("its inputs must have one shape")
