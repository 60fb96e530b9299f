"""An optimiser that takes the correlations out of each weight matrix's gradient."""

import math
from typing import Annotated

import numpy as np

from rlgraph import nn
from rlgraph.algorithms.optimizers import DECAY
from rlgraph.nn import Gradients, Key, Operand, Tensor, Variable

PERIOD = 16  # steps between new roots
LONGEST_SIDE = 256  # A root costs the cube of this.
SIZE_DECAY = 0.95


@nn.optimizer
class Shampoo(nn.UpdateRule):
    """Steps along L^(−½)·M·R^(−½), where M, L and R are running means of G, G·Gᵀ and Gᵀ·G.

    Steps are about as long as Adam's. A side of more than 256 weights is not decorrelated.
    """

    beta1: Annotated[float, Key(DECAY, "The decay of M.")] = 0.9
    beta2: Annotated[float, Key(DECAY, "The decay of L and R.")] = 0.99
    damping: Annotated[
        float, Key(nn.number(1e-4, 1), "Added to L and R, as a share of their mean eigenvalue.")
    ] = 1e-3

    def step(self, grads: Gradients, rate: Operand, scale: Operand) -> None:
        count = self.state("count", dtype=nn.F64)
        due = nn.maximum(count < PERIOD, nn.modulo(count, PERIOD) == 0)
        count.assign(count + 1)
        weight = self.state("size_weight")
        weight.assign(weight * SIZE_DECAY + 1.0)
        for w, gradient in grads.items():
            g = white = (gradient * scale).reshape(-1, *w.shape[-1:] or (1,))
            direction: Tensor
            direction = mean = self.state(f"mean/{w.name}", g.shape)
            mean.assign(mean * self.beta1 + g * (1 - self.beta1))
            if 1 < g.shape[0] <= LONGEST_SIDE:
                left = self._inverse_root(f"left/{w.name}", g @ g.T, due)
                direction, white = left @ direction, left @ white
            if 1 < g.shape[1] <= LONGEST_SIDE:
                right = self._inverse_root(f"right/{w.name}", g.T @ g, due)
                direction, white = direction @ right, white @ right
            size = self.state(f"size/{w.name}")
            size.assign(size * SIZE_DECAY + nn.square(white).mean())
            step = direction * (rate / (nn.sqrt(size / weight) + 1e-20))
            w.assign(w - step.reshape(*w.shape))

    def _inverse_root(self, name: str, product: Tensor, due: Tensor) -> Variable:
        """Of the products' mean, scaled to a mean eigenvalue of 1, by Newton–Schulz iteration."""
        n, identity = len(product), np.eye(len(product), dtype=np.float32)
        total, inverse = (self.state(f"{kind}/{name}", (n, n)) for kind in ("sum", "inverse_root"))
        total.assign(total * self.beta2 + product)
        with nn.when(due):
            root = Variable(f"{inverse.name}/root", (n, n), role=nn.Role.SCRATCH)
            root.assign(total / ((total * identity).sum() + 1e-30) + identity * (self.damping / n))
            inverse.assign(identity)
            # A round multiplies a small eigenvalue by 2.25, and the last few converge.
            with nn.repeat(int(math.log(n / self.damping, 2.25)) + 4):
                factor = identity * 1.5 - (inverse @ root) * 0.5
                root.assign(root @ factor)
                inverse.assign(factor @ inverse)
            inverse.assign(inverse * n**-0.5)
        return inverse
