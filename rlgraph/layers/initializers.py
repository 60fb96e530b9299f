"""How a dense or convolutional layer's weights start. Biases start at zero, unless stated."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator

from rlgraph.nn import FRACTION, Key, number

LARGE = 1 << 21  # weights whose QR decomposition takes longer than importing SciPy's
Gain = Annotated[float, Key(number(0), "Multiplies the weights.")]


def uniform(rng: Generator, inputs: int, units: int, gain: Gain = 1.0) -> np.ndarray:
    """Uniform within ±gain/√inputs, biases too."""
    return rng.uniform(-1, 1, (inputs, units)) * gain / np.sqrt(inputs)


def glorot(rng: Generator, inputs: int, units: int, gain: Gain = 1.0) -> np.ndarray:
    """Normal with variance 2/(inputs + units)."""
    return rng.normal(0, gain * np.sqrt(2 / (inputs + units)), (inputs, units))


def he(rng: Generator, inputs: int, units: int, gain: Gain = 1.0) -> np.ndarray:
    """Normal with variance 2/inputs."""
    return rng.normal(0, gain * np.sqrt(2 / inputs), (inputs, units))


def orthogonal(rng: Generator, inputs: int, units: int, gain: Gain = 1.0) -> np.ndarray:
    """A random matrix with orthonormal rows or columns."""
    draws = rng.normal(size=(max(inputs, units), min(inputs, units)))
    if draws.size < LARGE:
        q, r = np.linalg.qr(draws)
    else:  # NumPy would work in float64, which takes more than twice as long.
        from scipy.linalg import qr

        q, r = qr(draws.astype(np.float32, order="F"), mode="economic", overwrite_a=True)
    q *= gain * np.sign(np.diag(r))
    return q if inputs >= units else q.T


def sparse(
    rng: Generator,
    inputs: int,
    units: int,
    sparsity: Annotated[float, Key(FRACTION, "The share of each unit's weights that is 0.")] = 0.9,
) -> np.ndarray:
    """Uniform within ±1/√inputs, with most weights zero; each unit keeps at least one."""
    kept = np.arange(inputs) < max(1, round((1 - sparsity) * inputs))
    return uniform(rng, inputs, units) * rng.permuted(np.tile(kept[:, None], units), axis=0)


def zeros(rng: Generator, inputs: int, units: int) -> np.ndarray:
    """All zero."""
    return np.zeros((inputs, units))


INITIALIZERS: dict[str, Callable[..., np.ndarray]] = {
    f.__name__: f for f in (uniform, glorot, he, orthogonal, sparse, zeros)
}
