"""Layers whose state lasts from step to step, and starts afresh with each episode."""

import math
from typing import Annotated

from rlgraph import nn
from rlgraph.layers.initializers import orthogonal, uniform
from rlgraph.nn import Key, Signal, Tensor

Units = Annotated[int, Key(nn.whole(1, 4096), "The size of its output.")]
SHORTEST = 0.5  # steps, the least time for which a unit of lru remembers at first


def _from_input(x: Tensor, name: str, units: int) -> Tensor:
    inputs = x.shape[1]
    return x @ nn.parameter(f"w_{name}", (inputs, units), lambda rng: uniform(rng, inputs, units))


def _gate(x: Tensor, name: str, units: int, bias: float = 0.0) -> tuple[Tensor, Tensor]:
    """What the input adds to a gate, and the matrix by which the last output does."""
    matrix = nn.parameter(f"u_{name}", (units, units), lambda rng: orthogonal(rng, units, units))
    return _from_input(x, name, units) + nn.parameter(f"b_{name}", units, bias), matrix


@nn.layer(unshown=("units",), saturated=lambda y: abs(y) > 0.99)
def gru(x: Tensor, units: Units) -> Signal:
    """A gated recurrent unit. The reset gate applies after its product, as in PyTorch."""
    inputs, (u_reset, u_update, u_new) = zip(
        *(_gate(x, name, units) for name in ("reset", "update", "new")), strict=True
    )

    def step(h: Tensor, reset: Tensor, update: Tensor, new: Tensor) -> Tensor:
        reset, update = nn.sigmoid(h @ u_reset + reset), nn.sigmoid(h @ u_update + update)
        new = nn.tanh(reset * (h @ u_new) + new)
        return new + update * (h - new)

    return Signal(nn.recurrent(step, inputs, units), -1.0, 1.0)


@nn.layer(unshown=("units",), saturated=lambda y: abs(y) > 0.99)
def lstm(x: Tensor, units: Units) -> Signal:
    """Long short-term memory. The forget gate's bias starts at 1."""
    biases = {"input": 0.0, "forget": 1.0, "new": 0.0, "output": 0.0}
    inputs, matrices = zip(*(_gate(x, k, units, bias) for k, bias in biases.items()), strict=True)

    def step(h: Tensor, cell: Tensor, *gates: Tensor) -> tuple[Tensor, Tensor]:
        write, keep, new, show = (h @ u + gate for u, gate in zip(matrices, gates, strict=True))
        cell = nn.sigmoid(keep) * cell + nn.sigmoid(write) * nn.tanh(new)
        return nn.sigmoid(show) * nn.tanh(cell), cell

    return Signal(nn.recurrent(step, inputs, [units, units])[0], -1.0, 1.0)


@nn.layer(unshown=("units",), diagonal=True)
def lru(
    x: Tensor,
    units: Units,
    horizon: Annotated[
        float, Key(nn.number(1, 10**5), "The most steps for which a unit remembers, at first.")
    ] = 100.0,
) -> Tensor:
    """A linear recurrent unit: z ← λ·z + √(1 − |λ|²)·x·W, for units/2 complex numbers z.

    Each has its own learned λ, within the unit circle. It gives their real and imaginary parts.
    """
    n, log_rates = -(-units // 2), (-math.log(horizon), -math.log(SHORTEST))
    rate = nn.exp(nn.parameter("log_rate", n, lambda rng: rng.uniform(*log_rates, n)))
    angle = nn.parameter("angle", n, lambda rng: math.pi * rng.random(n) ** 2)
    radius = nn.exp(-rate)
    gain = nn.sqrt((1.0 + radius * radius) * nn.tanh(rate))  # 1 − radius² would round to 0.
    cos, sin = radius * nn.cos(angle), radius * nn.sin(angle)

    def step(real: Tensor, imag: Tensor, x_real: Tensor, x_imag: Tensor) -> tuple[Tensor, Tensor]:
        return cos * real - sin * imag + x_real, sin * real + cos * imag + x_imag

    inputs = [_from_input(x, part, n) * gain for part in ("real", "imag")]
    return nn.concat(nn.recurrent(step, inputs, [n, n]))[:, :units]
