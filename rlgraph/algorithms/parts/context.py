"""What an algorithm is given: its model and clock, each step, and somewhere to report."""

from dataclasses import dataclass, field
from typing import Any

from rlgraph.errors import DIVERGED
from rlgraph.experience.clock import Clock
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, constant
from rlgraph.model.model import Model
from rlgraph.model.statistics import Normalizers
from rlgraph.model.task import Frame


@dataclass
class Step:
    """Transitions, one a row: a step of every copy, or a batch of stored ones."""

    frame: Frame
    action: Tensor  # in the network's units
    reward: Tensor
    next_frame: Frame  # before any reset
    alive: Tensor  # 0 if the episode terminated; a time limit leaves it 1, and so bootstraps
    first: Tensor  # 1 if the step began an episode

    def row(self, i: int) -> "Step":
        def cut(x: Any) -> Any:
            return {name: cut(v) for name, v in x.items()} if isinstance(x, dict) else x[i : i + 1]

        return Step(**cut(vars(self)))


@dataclass
class Context:
    model: Model
    copies: int
    time_limit: int | None
    normalizers: Normalizers
    first: Tensor  # while acting, 1 for each copy that begins an episode
    clock: Clock = field(default_factory=Clock)
    exploration: fn.Stream = field(default_factory=lambda: fn.Stream("exploration"))
    dropout: fn.Stream = field(default_factory=lambda: fn.Stream("dropout"))
    # For each group of metrics, their sums and then how often they were reported.
    reports: dict[tuple[str, ...], Variable] = field(default_factory=dict)

    def report(self, **values: Tensor | float) -> None:
        """Add to the means in the next row of metrics. The run stops if one is not finite."""
        names = tuple(values)
        sums = self.reports.setdefault(
            names, Variable(f"report/{'+'.join(names)}", (len(names) + 1,), F64)
        )
        numbers = [x if isinstance(x, Tensor) else constant(x) for x in (*values.values(), 1)]
        row = fn.concat([x.cast(F32).reshape(1) for x in numbers], 0)
        fn.require_finite(row, DIVERGED + " or ".join(names))
        sums.assign(sums + row)

    def count_update(self) -> None:
        self.clock.updates.assign(self.clock.updates + 1)
