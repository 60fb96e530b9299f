"""Running means and variances in float64, and the `normalize` layers that follow them."""

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable
from rlgraph.model.forward import Pass
from rlgraph.model.model import Model

VARIANCE_FLOOR = 1e-8


class Moments:
    """Welford's method, a batch at a time."""

    def __init__(self, name: str, width: int) -> None:
        self.count = Variable(f"{name}/count", (), F64)
        self.mean = Variable(f"{name}/mean", (1, width), F64)
        self.squares = Variable(f"{name}/squares", (1, width), F64)

    def add(self, rows: Tensor) -> None:
        rows = rows.cast(F64)
        before = rows - self.mean
        self.count.assign(self.count + rows.shape[0])
        self.mean.assign(self.mean + before.sum(0) / self.count)
        self.squares.assign(self.squares + (before * (rows - self.mean)).sum(0))

    def gain(self) -> Tensor:
        """One over the deviation; 1 until there are two different values."""
        variance = fn.maximum(self.squares / self.count, VARIANCE_FLOOR)
        return fn.where(self.squares > 0, 1.0 / fn.sqrt(variance), 1.0)


class Normalizers:
    """They learn from each collected step, but a layer changes only when they are published."""

    def __init__(self, model: Model) -> None:
        self.weights = model.weights
        self.moments = {
            node: Moments(f"preprocess/{node.key}", node.output.size)
            for node in model.nodes
            if node.type == "normalize"
        }

    def observe(self, forward: Pass) -> None:
        for node, moments in self.moments.items():
            moments.add(forward.signal(node.inputs[0]).tensor.flat())

    def publish(self) -> None:
        for node, moments in self.moments.items():
            layer, center, gain = self.weights.of[node], moments.mean.cast(F32), moments.gain()
            layer["center"].assign(center)
            layer["gain"].assign(gain)
            layer["shift"].assign((center - moments.mean) * gain)
