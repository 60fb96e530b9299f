"""Running means and variances, in float64."""

from collections.abc import Callable

from rlgraph.graph import functions as fn
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import F64, Tensor, Variable

LEAST_VARIANCE = 1e-60  # One over its root still fits float32.


class Moments:
    """Welford's method, a batch at a time. `declare(name, shape)` gives a float64 variable."""

    def __init__(self, width: int, declare: Callable[[str, Shape], Variable]) -> None:
        self.count = declare("count", ())
        self.mean, self.squares = (declare(name, (1, width)) for name in ("mean", "squares"))

    def add(self, rows: Tensor) -> None:
        rows = rows.cast(F64)
        # Measured from zero, the first rows would lose a small spread beside a large mean.
        origin = fn.where(self.count, self.mean, rows[:1])
        before = rows - origin
        self.count.assign(self.count + rows.shape[0])
        self.mean.assign(origin + before.sum(0) / self.count)
        self.squares.assign(self.squares + (before * (rows - self.mean)).sum(0))

    def variance(self) -> Tensor:
        return self.squares / fn.maximum(self.count, 1.0)


def inverse_root(variance: Tensor) -> Tensor:
    """The gain that makes this variance 1; itself 1 while there is no variance."""
    return fn.where(variance > 0, 1.0 / fn.sqrt(fn.maximum(variance, LEAST_VARIANCE)), 1.0)
