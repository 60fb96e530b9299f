"""Steps as an algorithm sees them: as they happen, and in batches."""

from dataclasses import dataclass, field
from typing import Any

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.model.task import Frame


@dataclass
class Transition:
    """One step in each row."""

    obs: Frame
    action: Tensor  # in the network's units
    reward: Tensor
    next_obs: Frame  # before any reset
    alive: Tensor  # 0 if the episode terminated; a time limit leaves it 1, and so bootstraps
    first: Tensor  # 1 if the step began an episode
    extras: dict[str, Tensor] = field(default_factory=dict)  # what acting asked to remember
    active: Tensor | None = None  # if copies can sit a step out, 0 for those that did

    def row(self, i: int) -> "Transition":
        def cut(x: Any) -> Any:
            if isinstance(x, dict):
                return {name: cut(member) for name, member in x.items()}
            return None if x is None else x[i : i + 1]

        return Transition(**cut(vars(self)))


@dataclass(kw_only=True)
class Batch(Transition):
    """Stored steps, with scaled rewards. A value's target is reward + discount · V(next_obs)."""

    discount: Tensor
    rows: Tensor  # where they are in the buffer
    weight: Tensor | None = None  # of each row in a mean: 0 for padding, or undoing a priority

    def mean(self, x: Tensor) -> Tensor:
        if _pairs_all_rows(x, len(self.alive)):
            raise ValueError(
                "a [batch] met a [batch, 1], which pairs all rows; make both [batch, 1]"
            )
        return (x if self.weight is None or not x.shape else x * self.weight).mean()

    def variance(self, x: Tensor) -> Tensor:
        return self.mean(fn.square(x - self.mean(x)))

    def standardized(self, x: Tensor) -> Tensor:
        if x.size == 1:  # It would always be 0, and nothing would be learned.
            return x
        centred = x - self.mean(x)
        return centred / (fn.sqrt(self.mean(fn.square(centred))) + 1e-8)


def _pairs_all_rows(x: Tensor, rows: int) -> bool:
    """Whether x is a square that broadcasting made of two computed vectors."""
    if x.shape != (rows, rows) or rows == 1 or x.op == "matmul":
        return False
    shapes = {y.shape for y in x.inputs if y.inputs}
    return {(rows,), (rows, 1)} <= shapes or any(_pairs_all_rows(y, rows) for y in set(x.inputs))
