"""Chains of ops along each row, which the engine runs as one kernel.

The ops are recorded as any others are, so the oracle, autodiff and the exports know no chains.
"""

from types import SimpleNamespace

from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import with_derivative
from rlgraph.graph.formulas import CHAINS
from rlgraph.graph.tensor import F32, Tensor

_RECORDING = SimpleNamespace(sqrt=fn.sqrt, mean=lambda x: x.mean(1))


def chain(name: str, *matrices: Tensor) -> Tensor:
    """One of `formulas.CHAINS`, on matrices of one shape."""
    result = CHAINS[name](_RECORDING, *matrices)
    if all(x.dtype == F32 for x in matrices):
        result.chain = name, matrices
    return result


def standardize(x: Tensor) -> Tensor:
    """Give each member of the batch mean 0 and variance 1."""
    rows = x.flat()
    (result,) = with_derivative(
        values=[chain("standardize", rows)],
        sources=[rows],
        backward=lambda grads, wanted: [(rows, chain("standardize_grad", grads[0], rows))],
    )
    return result.reshape(x.shape)
