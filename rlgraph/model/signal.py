"""A tensor together with what is known about its values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlgraph.errors import UsageError
from rlgraph.graph import functions as fn
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import Tensor
from rlgraph.model.task import UNBOUNDED

MAX_WIDTH = 2**22  # values in one node, for one observation


class LayerError(UsageError):
    """A layer cannot work on its input. The compiler adds the file, line and node."""


@dataclass(frozen=True)
class Signal:
    tensor: Tensor  # its first axis is the batch
    low: Any = -np.inf  # a number, or an array of the signal's shape
    high: Any = np.inf
    integer: bool = False
    categorical: bool = False  # Discrete: a network one-hot encodes it
    probabilities: bool = False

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
        low, high = (np.ravel(x) if np.ndim(x) else x for x in (self.low, self.high))
        return replace(self, tensor=self.tensor.flat(), low=low, high=high)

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
        positions = self.positions(self.tensor - self.bounds()[0], int(self.counts().max()))
        return binary(fn.equal(*positions).reshape(self.tensor.shape[0], *self.shape, -1))

    def positions(self, index: Tensor, count: int) -> tuple[Tensor, np.ndarray]:
        """Each index and 0 … count − 1, to be compared along a new last axis."""
        check_width(self.size * count)
        return index.reshape(index.shape[0], -1, 1), np.arange(count)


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
    return Signal(fn.concat([part.tensor for part in parts]), low, high, integer)


def same_shape(parts: Sequence[Signal]) -> None:
    if len({part.shape for part in parts}) > 1:
        raise LayerError("its inputs must have one shape")
