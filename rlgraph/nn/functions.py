"""Functions of tensors that only networks need."""

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor, apply


def softmax(x: Tensor) -> Tensor:
    """Of each row. Its logarithm is taken exactly, however small a probability is."""
    return fn.exp(fn.log_softmax(x))


def leaky_relu(x: Tensor, slope: float = 0.01) -> Tensor:
    return apply("leak", x, x, slope)
