"""Chains of ops along each row, which the engine runs as one kernel.

The ops are recorded as any others are, so the oracle, autodiff and the exports know no chains.
"""

from functools import partial
from types import SimpleNamespace

from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import with_derivative
from rlgraph.graph.formulas import CHAINS
from rlgraph.graph.tensor import F32, Tensor

_RECORDING = SimpleNamespace(sqrt=fn.sqrt, sigmoid=fn.sigmoid, mean=lambda x: x.mean(1))


def chain(name: str, *matrices: Tensor) -> Tensor:
    """One of `formulas.CHAINS`, on matrices of one shape."""
    result = CHAINS[name](_RECORDING, *matrices)
    if all(x.dtype == F32 for x in matrices):
        result.chain = name, matrices
    return result


def _over_members(name: str, x: Tensor) -> Tensor:
    rows = x.flat()
    (result,) = with_derivative(
        values=[chain(name, rows)],
        sources=[rows],
        backward=lambda grads, wanted: [(rows, chain(f"{name}_grad", grads[0], rows))],
    )
    return result.reshape(x.shape)


# Each takes a batch. `standardize` gives each of its members mean 0 and variance 1.
standardize, gelu, silu = (partial(_over_members, x) for x in ("standardize", "gelu", "silu"))
