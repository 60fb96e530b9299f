"""Real-time recurrent learning: gradients through all earlier steps, with none of them stored.

A state's sensitivity to a weight, S = ∂state/∂w, follows S ← (∂state/∂last)·S + ∂step/∂w. In a
diagonal cell only unit j depends on a weight's column j, so S is no larger than the weight.
"""

from collections.abc import Sequence

from rlgraph import nn
from rlgraph.nn import Tensor


def online_gradients(
    objective: Tensor,
    parameters: Sequence[nn.Parameter],
    forward: nn.ForwardPass,
    first: Tensor,
    copy: int,
) -> nn.Gradients:
    """Of one step's objective. It must be called for every step of that copy."""
    starts = [x for states in forward.states.values() for x in states.start]
    targets = [*parameters, *starts]
    grads = dict(zip(targets, nn.gradients(objective, targets), strict=True))
    for node, (start, after) in forward.states.items():
        own, parts = forward.weights.parameters([node]), range(len(start))
        # For each part of the new state, each unit's derivatives by its weights and its last state.
        slopes = [nn.gradients(x.sum(), [*start, *own]) for x in after]
        for i, w in enumerate(own, len(start)):
            if all(slopes[k][i].op == "constant" for k in parts):  # The state does not read it.
                continue
            kept = [
                nn.Variable(f"sensitivity/{copy}/{k}/{w.name}", w.shape, role=nn.Role.OPTIMIZER)
                for k in parts
            ]
            grads[w] += _combined([grads[x] for x in start], kept, first)
            carried = [_combined(slopes[k][: len(start)], kept, first) for k in parts]
            for k in parts:
                kept[k].assign(carried[k] + slopes[k][i])
    return {w: grads[w] for w in parameters}


def _combined(factors: Sequence[Tensor], sensitivities: Sequence[Tensor], first: Tensor) -> Tensor:
    """Each unit's factors times its sensitivities, of which an episode's start has none."""
    terms = zip(factors, sensitivities, strict=True)
    return nn.total([nn.where(first, 0.0, factor).reshape(-1) * s for factor, s in terms])
