"""Returns and advantages, as pure functions of [time, copy] tensors."""

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor


def generalized_advantages(
    reward: Tensor, value: Tensor, next_value: Tensor, discount: Tensor, decay: Tensor
) -> Tensor:
    """Aₜ = δₜ + decayₜ·Aₜ₊₁, where δ = reward + discount·next_value − value."""
    return fn.scan(reward + discount * next_value - value, decay)
