"""What the parts of a learning agent share: its model, clock, variables and reports."""

from dataclasses import dataclass, field

from rlgraph.errors import DIVERGED
from rlgraph.experience.clock import Clock
from rlgraph.experience.rewards import RewardScaler
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, constant
from rlgraph.model.model import Model


@dataclass
class Context:
    model: Model
    copies: int
    time_limit: int | None
    gamma: float
    rewards: RewardScaler
    first: Tensor  # while acting, 1 for each copy that begins an episode
    clock: Clock = field(default_factory=Clock)
    extras: dict[str, Variable] = field(default_factory=dict)  # stored with the step being taken
    # For each group of metrics, their sums and then how often they were reported.
    reports: dict[tuple[str, ...], Variable] = field(default_factory=dict)

    def report(self, **values: Tensor | float) -> None:
        """Add to the means in the next row of metrics. The run stops if one is not finite."""
        names = tuple(values)
        sums = self.reports.setdefault(
            names, Variable(f"report/{'+'.join(names)}", (len(names) + 1,), F64)
        )
        numbers = [
            x.mean() if isinstance(x, Tensor) else constant(x) for x in (*values.values(), 1)
        ]
        row = fn.concat([x.cast(F32).reshape(1) for x in numbers], 0)
        fn.require_finite(row, DIVERGED + " or ".join(names))
        sums.assign(sums + row)
