"""How a block joins its inputs."""

from functools import reduce

import numpy as np

from rlgraph import nn
from rlgraph.model.layer import NETWORK_SOURCES, PREPROCESS_SOURCES, registered_in
from rlgraph.model.signal import joined, same_shape
from rlgraph.spaces import MAX_INTEGER

source = registered_in(NETWORK_SOURCES, PREPROCESS_SOURCES)
network_source, preprocess_source = map(registered_in, (NETWORK_SOURCES, PREPROCESS_SOURCES))


@source(keeps_float64=True, keeps_shape=True)
def input_(x: nn.Signal) -> nn.Signal:
    """The one signal or block named."""
    return x


@source(keeps_float64=True)
def concat(*parts: nn.Signal) -> nn.Signal:
    """The inputs, flattened, side by side."""
    return joined([part.flat() for part in parts])


@network_source(keeps_shape=True)
def sum_(*parts: nn.Signal) -> nn.Signal:
    """The sum of inputs of one size, or of pictures of one shape."""
    same_shape(parts)
    low, high = sum(part.low for part in parts), sum(part.high for part in parts)
    return nn.Signal(nn.total([part.tensor for part in parts]), low, high)


def _zeros(parts: tuple[nn.Signal, ...]) -> list[nn.Tensor]:
    same_shape(parts)
    return [nn.equal(part.tensor, 0.0) for part in parts]


@preprocess_source
def and_(*parts: nn.Signal) -> nn.Signal:
    """1 where all inputs are non-zero, else 0."""
    return nn.binary(1.0 - reduce(nn.maximum, _zeros(parts)))


@preprocess_source
def or_(*parts: nn.Signal) -> nn.Signal:
    """1 where any input is non-zero, else 0."""
    return nn.binary(1.0 - reduce(nn.minimum, _zeros(parts)))


@preprocess_source
def decode(*parts: nn.Signal) -> nn.Signal:
    """One number for several whole numbers: x0 + n0·x1 + n0·n1·x2 …, each counted from its low."""
    same_shape(parts)
    terms, place = [], np.ones(parts[0].shape)
    for part in parts:
        counts = part.counts()
        terms.append((part.tensor - part.bounds()[0]) * place)
        place = place * counts
        if place.max() > MAX_INTEGER:
            raise nn.LayerError(f"it would have more than the limit of {MAX_INTEGER:,} values")
    return nn.Signal(nn.total(terms), 0.0, place - 1, True, categorical=not parts[0].shape)
