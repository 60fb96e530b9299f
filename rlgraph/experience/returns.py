"""Returns and advantages, as pure functions of [time, copy] tensors."""

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor


def generalized_advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    discount: Tensor,
    decay: Tensor,
    *,
    td_clip: float | None = None,
) -> Tensor:
    """Aₜ = δₜ + decayₜ·Aₜ₊₁, where δ = reward + discount·next_value − value.

    With `td_clip`, no |δ| but a termination's is more than that many times the mean of all.
    """
    error = reward + discount * next_value - value
    if td_clip:
        limit = abs(error).mean() * td_clip
        error = fn.where(discount, fn.minimum(fn.maximum(error, -limit), limit), error)
    return fn.scan(error, decay)
