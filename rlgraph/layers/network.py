"""The network's layers. A docstring is the layer's entry in the reference."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from rlgraph import nn
from rlgraph.layers.initializers import INITIALIZERS
from rlgraph.nn import Key, Signal, Tensor

INIT = nn.Choice("init", INITIALIZERS, partial(nn.function_keys, inputs=3))
Init = Annotated[Any, Key(INIT, "How the weights start.")]
DROP = nn.number(0, 0.999)


@nn.layer(unshown=("units", "init", "max_abs_weight"))
def dense(
    x: Signal,
    units: nn.Units,
    init: Init = "uniform",
    max_abs_weight: Annotated[
        float | None, Key(nn.POSITIVE, "Clips the weights, not the biases, after each update.")
    ] = None,
    dropout: Annotated[float, Key(DROP, "The probability of dropping each input.")] = 0.0,
) -> Tensor:
    """x·W + b, with learned W and b. It flattens a picture."""
    w, b = weights_and_biases((x.size, units), init, max_abs_weight)
    return (_drop(x.tensor, dropout) if dropout and nn.is_training() else x) @ w + b


def weights_and_biases(
    shape: tuple[int, ...], init: Any, bound: float | None = None
) -> tuple[Tensor, Tensor]:
    """The last axis is the units, and the others are each unit's inputs."""
    name, settings = nn.chosen(init)
    inputs, units, start = math.prod(shape[:-1]), shape[-1], INITIALIZERS[name]
    w = nn.parameter(
        "w", shape, lambda rng: start(rng, inputs, units, **settings).reshape(shape), bound
    )
    spread = settings["gain"] / math.sqrt(inputs) if name == "uniform" else 0.0
    return w, nn.parameter("b", (units,), lambda rng: rng.uniform(-spread, spread, units))


@nn.layer(unshown=("units",))
def bilinear(
    x: Signal, signal: Annotated[Signal, "What the gains multiply."], units: nn.Units = 1
) -> Tensor:
    """K·signal, where the matrix of gains K is x·W + b, learned from zero.

    It is 0 wherever the signal is, whatever x and the weights are.
    """
    nn.check_width(size := units * signal.size)
    w, b = weights_and_biases((x.size, size), "zeros")
    gains = (x @ w + b).reshape(-1, units, signal.size)
    return (gains * signal.tensor.reshape(-1, 1, signal.size)).sum(2, keepdims=False)


def _drop(x: Tensor, rate: float) -> Tensor:
    if rate and nn.is_training():
        return x * nn.where(nn.random().uniform(x.shape) < rate, 0.0, 1 / (1 - rate))
    return x


@nn.layer(keeps_shape=True)
def dropout(x: Tensor, rate: Annotated[float, Key(DROP, "The probability of dropping.")]) -> Tensor:
    """In training, zeroes values at random and scales the others up. Off when acting."""
    return _drop(x, rate)


@nn.layer(keeps_shape=True, dead=lambda y: y == 0)
def relu(x: Tensor) -> Signal:
    """max(x, 0)."""
    return Signal(nn.relu(x), low=0.0)


@nn.layer(keeps_shape=True)
def leaky_relu(
    x: Tensor, slope: Annotated[float, Key(nn.NUMBER, "The slope below zero.")] = 0.01
) -> Tensor:
    """x above zero, slope·x below."""
    return nn.leaky_relu(x, slope)


@nn.layer(keeps_shape=True)
def elu(
    x: Tensor, alpha: Annotated[float, Key(nn.NUMBER, "It tends to −α below zero.")] = 1.0
) -> Tensor:
    """x above zero, α·(exp(x) − 1) below."""
    return nn.where(x > 0.0, x, (nn.exp(nn.minimum(x, 0.0)) - 1.0) * alpha)


@nn.layer(keeps_shape=True)
def silu(x: Tensor) -> Tensor:
    """x·sigmoid(x)."""
    return nn.silu(x)


@nn.layer(keeps_shape=True)
def gelu(x: Tensor) -> Tensor:
    """x·Φ(x), in the usual approximation by tanh."""
    return nn.gelu(x)


@nn.layer(keeps_shape=True, saturated=lambda y: abs(y) > 0.99)
def tanh(x: Tensor) -> Signal:
    """The hyperbolic tangent, in (−1, 1)."""
    return Signal(nn.tanh(x), -1.0, 1.0)


@nn.layer(keeps_shape=True, saturated=lambda y: abs(2 * y - 1) > 0.99)
def sigmoid(x: Tensor) -> Signal:
    """1/(1 + exp(−x)), in (0, 1)."""
    return Signal(nn.sigmoid(x), 0.0, 1.0)


@nn.layer(keeps_shape=True)
def softplus(x: Tensor) -> Signal:
    """ln(1 + exp(x)), which is positive."""
    return Signal(nn.softplus(x), low=0.0)


@nn.layer(saturated=lambda y: (y.max(-1) > 0.99) & (y.shape[-1] > 1))
def softmax(
    x: Tensor,
    temperature: Annotated[float, Key(nn.number(1e-6), "Divides the input first.")] = 1.0,
) -> Signal:
    """Probabilities in proportion to exp(x/temperature)."""
    logits = x * (1 / temperature)
    return Signal(nn.softmax(logits), 0.0, 1.0, probabilities=True)


@nn.layer
def epsilon_mix(
    x: Signal, epsilon: Annotated[float, Key(nn.FRACTION, "The uniform share, ε.")]
) -> Signal:
    """(1 − ε)·p + ε/n, so that no action's probability vanishes."""
    if not x.probabilities:
        raise nn.LayerError("it mixes probabilities; put softmax before it")
    if epsilon == 0:
        return x
    floor = math.log(epsilon / x.size)
    rest = nn.log(x.tensor) + (math.log(max(1 - epsilon, 1e-300)) - floor)
    return replace(x, tensor=nn.exp(nn.softplus(rest) + floor))


@nn.layer(keeps_shape=True)
def linear(
    x: Signal,
    w: Annotated[Any, Key(nn.NUMBERS, "The factor.")] = 1.0,
    b: Annotated[Any, Key(nn.NUMBERS, "The offset.")] = 0.0,
) -> Signal:
    """A fixed w·x + b, which learns nothing. PyTorch's `Linear` is `dense`."""
    return affine(x, x.spread(w, "w"), x.spread(b, "b"))


def affine(x: Signal, factor: np.ndarray, offset: np.ndarray | float = 0.0) -> Signal:
    ends = np.where(factor == 0, 0.0, x.bounds()) * factor + offset
    shifted = x.tensor * factor + offset if np.any(offset) else x.tensor * factor
    return Signal(shifted, ends.min(0), ends.max(0))


@nn.layer(keeps_shape=True)
@nn.preprocessor
def clip(
    x: Signal, range: Annotated[Any, Key(nn.BOUNDS, "The lowest and highest value.")]
) -> Signal:
    """Limits values to [low, high]."""
    low, high = x.spread(range[0], "low"), x.spread(range[1], "high")
    if (low > high).any():
        raise nn.LayerError("low is above high; write [low, high]")
    integer = x.integer and not np.any([low % 1, high % 1])
    lowest, highest = np.clip(x.bounds(), low, high)
    return Signal(nn.clip(x.tensor, low, high), lowest, highest, integer, integer and x.categorical)


@nn.layer(keeps_shape=True)
def layer_norm(
    x: Tensor,
    affine: Annotated[bool, Key(nn.BOOLEAN, "Whether a learned scale and offset follow.")] = False,
) -> Tensor:
    """Gives each input vector, or whole picture, mean 0 and variance 1."""
    return _learned_affine(nn.standardize(x)) if affine else nn.standardize(x)


@nn.layer(keeps_shape=True)
def batch_norm(
    x: Signal,
    momentum: Annotated[
        float, Key(nn.number(0, 1, above=True), "Each batch's share of the stored statistics.")
    ] = 0.01,
) -> Tensor:
    """Standardises each value, or each channel of a picture, over the batch, then applies a learned
    scale and offset.

    Acting, targets and a batch of one use the stored statistics. A batch of one has a 32nd of the
    momentum: else the statistics would follow the last few steps, and erase what those show.
    """
    mean, variance = nn.statistic("mean", x.shape[-1]), nn.statistic("variance", x.shape[-1], 1.0)
    rows, training = x.tensor.reshape(-1, x.shape[-1]), nn.is_training()
    own = training and len(x.tensor) > 1
    centred = rows - (rows.mean(0) if own else mean)
    spread = nn.square(centred).mean(0)
    y = centred * (1.0 / nn.sqrt((spread if own else variance) + nn.VARIANCE_FLOOR))
    if training:
        share = momentum if own else momentum / 32
        unbiased = spread * (len(rows) / (len(rows) - 1) if own else 1.0)
        nn.update("blend", mean, rows.mean(0).reshape(-1), tau=share)
        nn.update("blend", variance, unbiased.reshape(-1), tau=share)
    return _learned_affine(y).reshape(x.tensor.shape)


def _learned_affine(y: Tensor) -> Tensor:
    return y * nn.parameter("scale", y.shape[-1], 1.0) + nn.parameter("offset", y.shape[-1])


@nn.layer(consumes=1)
def dueling(x: Signal) -> Tensor:
    """Reads 1 + n values, the state's value V first, and gives V + A − mean(A)."""
    if x.size < 2:
        raise nn.LayerError("it needs the state's value and at least one advantage")
    value, advantages = x.tensor[:, :1], x.tensor[:, 1:]
    return advantages + (value - advantages.mean(1))
