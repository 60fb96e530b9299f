"""The built-in optimisers. Each changes a parameter in one pass over it."""

from typing import Annotated

from rlgraph import nn
from rlgraph.nn import Gradients, Key, Operand

DECAY = nn.number(0, 0.999999)
Eps = Annotated[float, Key(nn.number(1e-20), "Added to the root of the mean square.")]


@nn.optimizer
class Adam(nn.UpdateRule):
    """Running means of the gradient and its square, corrected for their start at zero."""

    eps: Eps = 1e-8
    beta1: Annotated[float, Key(DECAY, "The decay of the mean.")] = 0.9
    beta2: Annotated[float, Key(DECAY, "The decay of the mean square.")] = 0.999

    def step(self, grads: Gradients, rate: Operand, scale: Operand) -> None:
        powers = [self.state(f"beta{i}_power", init=1.0, dtype=nn.F64) for i in (1, 2)]
        for power, beta in zip(powers, (self.beta1, self.beta2), strict=True):
            power.assign(power * beta)
        root = nn.sqrt(1.0 - powers[1])
        rate, eps = (root * rate / (1.0 - powers[0])).cast(nn.F32), (root * self.eps).cast(nn.F32)
        numbers = {"scale": scale, "rate": rate, "beta1": self.beta1, "beta2": self.beta2}
        for w, g in grads.items():
            mean, square = self.slot("mean", w), self.slot("square", w)
            nn.update("adam", w, mean, square, g, eps=eps, **numbers)


@nn.optimizer
class RMSprop(nn.UpdateRule):
    """Divides each gradient by the root of its running mean square."""

    alpha: Annotated[float, Key(DECAY, "The decay of the mean square.")] = 0.99
    eps: Eps = 1e-5

    def step(self, grads: Gradients, rate: Operand, scale: Operand) -> None:
        numbers = {"scale": scale, "rate": rate, "alpha": self.alpha, "eps": self.eps}
        for w, g in grads.items():
            nn.update("rmsprop", w, self.slot("square", w), g, **numbers)


@nn.optimizer
class SGD(nn.UpdateRule):
    """Plain gradient steps."""

    def step(self, grads: Gradients, rate: Operand, scale: Operand) -> None:
        step = -rate * scale
        for w, g in grads.items():
            nn.update("add_scaled", w, g, step=step)
