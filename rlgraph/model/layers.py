"""The network's sources and layers.

A layer is one function of its site and its input. Its annotated parameters are its keys, the first
being the main one, and its docstring is its entry in the reference. It returns a tensor, or a
signal if it knows the range of its values.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor, apply
from rlgraph.model.forward import Site
from rlgraph.model.initializers import INITIALIZERS
from rlgraph.model.signal import MAX_WIDTH, LayerError, Signal, joined, same_shape
from rlgraph.spec import kinds
from rlgraph.spec.kinds import BOOLEAN, FRACTION, NUMBER, POSITIVE, Choice, Either, Key

LAYERS: dict[str, Callable[..., Any]] = {}
UNITS = Either(kinds.whole(1, MAX_WIDTH), kinds.word("auto"))
INIT = Choice("init", INITIALIZERS)
DROP = kinds.number(0, 0.999)
VARIANCE_FLOOR = 1e-5


def registered_in(table: dict[str, Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: table.setdefault(function.__name__.rstrip("_"), function)


layer = registered_in(LAYERS)


def identity(site: Site, x: Signal) -> Signal:
    """The one signal or block named."""
    return x


def concat(site: Site, *parts: Signal) -> Signal:
    """The inputs, flattened, side by side."""
    return joined([part.flat() for part in parts])


def sum_(site: Site, *parts: Signal) -> Signal:
    """The sum of inputs of one size."""
    same_shape(parts)
    low, high = sum(part.low for part in parts), sum(part.high for part in parts)
    return Signal(fn.total([part.tensor for part in parts]), low, high)


SOURCES: dict[str, Callable[..., Any]] = {"input": identity, "concat": concat, "sum": sum_}


@layer
def dense(
    site: Site,
    x: Signal,
    units: Annotated[int, Key(UNITS, "`auto` is the size of the one output that it feeds.")],
    init: Annotated[Any, Key(INIT, "How the weights start.")] = "uniform",
    max_abs_weight: Annotated[
        float | None, Key(POSITIVE, "Clips the weights, not the biases, after each update.")
    ] = None,
    dropout: Annotated[float, Key(DROP, "The probability of dropping each input.")] = 0.0,
) -> Tensor:
    """x·W + b, with learned W and b."""
    name, settings = kinds.chosen(init)
    inputs, start = x.size, INITIALIZERS[name]
    w = site.parameter(
        "w", (inputs, units), lambda rng: start(rng, inputs, units, **settings), max_abs_weight
    )
    spread = settings["gain"] / math.sqrt(inputs) if name == "uniform" else 0.0
    b = site.parameter("b", (units,), lambda rng: rng.uniform(-spread, spread, units))
    return _drop(site, x.tensor, dropout) @ w + b


def _drop(site: Site, x: Tensor, rate: float) -> Tensor:
    if rate and site.is_learning():
        return x * fn.where(site.uniform(x.shape) < rate, 0.0, 1 / (1 - rate))
    return x


@layer
def dropout(
    site: Site, x: Signal, rate: Annotated[float, Key(DROP, "The probability of dropping.")]
) -> Tensor:
    """While learning, zeroes values at random and scales the others up. Off when acting."""
    return _drop(site, x.tensor, rate)


@layer
def relu(site: Site, x: Signal) -> Signal:
    """max(x, 0)."""
    return Signal(fn.relu(x.tensor), low=0.0)


@layer
def leaky_relu(
    site: Site, x: Signal, slope: Annotated[float, Key(NUMBER, "The slope below zero.")] = 0.01
) -> Tensor:
    """x above zero, slope·x below."""
    return apply("leak", x.tensor, x.tensor, slope)


@layer
def tanh(site: Site, x: Signal) -> Signal:
    """The hyperbolic tangent, in (−1, 1)."""
    return Signal(fn.tanh(x.tensor), -1.0, 1.0)


@layer
def sigmoid(site: Site, x: Signal) -> Signal:
    """1/(1 + exp(−x)), in (0, 1)."""
    return Signal(fn.sigmoid(x.tensor), 0.0, 1.0)


@layer
def softplus(site: Site, x: Signal) -> Signal:
    """ln(1 + exp(x)), which is positive."""
    return Signal(fn.softplus(x.tensor), low=0.0)


@layer
def softmax(
    site: Site,
    x: Signal,
    temperature: Annotated[float, Key(kinds.number(1e-6), "Divides the input first.")] = 1.0,
) -> Signal:
    """Probabilities in proportion to exp(x/temperature)."""
    logits = x.tensor * (1 / temperature)
    return Signal(fn.exp(fn.log_softmax(logits)), 0.0, 1.0, probabilities=True)


@layer
def epsilon_mix(
    site: Site, x: Signal, epsilon: Annotated[float, Key(FRACTION, "The uniform share, ε.")]
) -> Signal:
    """(1 − ε)·p + ε/n, so that no action's probability vanishes."""
    if not x.probabilities:
        raise LayerError("it mixes probabilities; put softmax before it")
    if epsilon == 0:
        return x
    floor = math.log(epsilon / x.size)
    rest = fn.log(x.tensor) + (math.log(max(1 - epsilon, 1e-300)) - floor)
    return replace(x, tensor=fn.exp(fn.softplus(rest) + floor))


@layer
def linear(
    site: Site,
    x: Signal,
    w: Annotated[Any, Key(kinds.NUMBERS, "The factor.")] = 1.0,
    b: Annotated[Any, Key(kinds.NUMBERS, "The offset.")] = 0.0,
) -> Signal:
    """A fixed w·x + b, which learns nothing. PyTorch's `Linear` is `dense`."""
    return affine(x, x.spread(w, "w"), x.spread(b, "b"))


def affine(x: Signal, factor: np.ndarray, offset: np.ndarray | float = 0.0) -> Signal:
    ends = np.where(factor == 0, 0.0, x.bounds()) * factor + offset
    shifted = x.tensor * factor + offset if np.any(offset) else x.tensor * factor
    return Signal(shifted, ends.min(0), ends.max(0))


@layer
def clip(
    site: Site, x: Signal, range: Annotated[Any, Key(kinds.BOUNDS, "The lowest and highest value.")]
) -> Signal:
    """Limits values to [low, high]."""
    low, high = x.spread(range[0], "low"), x.spread(range[1], "high")
    if (low > high).any():
        raise LayerError("low is above high; write [low, high]")
    integer = x.integer and not np.any([low % 1, high % 1])
    lowest, highest = np.clip(x.bounds(), low, high)
    return Signal(fn.clip(x.tensor, low, high), lowest, highest, integer, integer and x.categorical)


@layer
def layer_norm(
    site: Site,
    x: Signal,
    affine: Annotated[bool, Key(BOOLEAN, "Whether a learned scale and offset follow.")] = False,
) -> Tensor:
    """Gives each input vector mean 0 and variance 1."""
    centred = x.tensor - x.tensor.mean(1)
    y = centred * (1.0 / fn.sqrt(fn.square(centred).mean(1) + VARIANCE_FLOOR))
    return _learned_affine(site, y) if affine else y


@layer
def batch_norm(
    site: Site,
    x: Signal,
    momentum: Annotated[
        float, Key(kinds.number(0, 1, above=True), "Each batch's share of the stored statistics.")
    ] = 0.01,
) -> Tensor:
    """Standardises each value over the batch, then applies a learned scale and offset.

    Acting, targets and a batch of one use the stored statistics.
    """
    mean, variance = site.statistic("mean", x.shape), site.statistic("variance", x.shape, 1.0)
    batch, learning = x.tensor.shape[0], site.is_learning()
    own = learning and batch > 1
    centred = x.tensor - (x.tensor.mean(0) if own else mean)
    spread = fn.square(centred).mean(0)
    y = centred * (1.0 / fn.sqrt((spread if own else variance) + VARIANCE_FLOOR))
    if learning:
        unbiased = spread * (batch / max(batch - 1, 1))
        fn.update("blend", mean, x.tensor.mean(0).reshape(-1), tau=momentum)
        fn.update("blend", variance, unbiased.reshape(-1), tau=momentum)
    return _learned_affine(site, y)


def _learned_affine(site: Site, y: Tensor) -> Tensor:
    return y * site.parameter("scale", y.shape[1:], 1.0) + site.parameter("offset", y.shape[1:])


@layer
def dueling(site: Site, x: Signal) -> Tensor:
    """Reads 1 + n values, the state's value V first, and gives V + A − mean(A)."""
    if x.size < 2:
        raise LayerError("it needs the state's value and at least one advantage")
    value, advantages = x.tensor[:, :1], x.tensor[:, 1:]
    return advantages + (value - advantages.mean(1))
