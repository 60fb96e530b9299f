"""What the parts of a learning agent share: its model, clock, variables and reports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rlgraph.errors import DIVERGED
from rlgraph.experience.clock import Clock
from rlgraph.experience.rewards import RewardScaler
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, as_tensor
from rlgraph.model.model import Model


@dataclass
class Context:
    model: Model
    copies: int
    time_limit: int | None
    gamma: float
    rewards: RewardScaler
    first: Tensor  # while acting, 1 for each copy that begins an episode
    sequence_length: int | None = None  # if the network is recurrent
    clock: Clock = field(default_factory=Clock)
    extras: dict[str, Variable] = field(default_factory=dict)  # stored with the step being taken
    # For each group of metrics, their sums and then how often they were reported.
    reports: dict[tuple[str, ...], Variable] = field(default_factory=dict)
    _waits: dict[str, Variable] = field(default_factory=dict)

    def report(self, **values: Tensor | float) -> None:
        """Add to the means in the next row of metrics. The run stops if one is not finite."""
        self._add(values, lambda row: fn.require_finite(row, DIVERGED + " or ".join(values)))

    @contextmanager
    def diagnostics(self, name: str, period: int) -> Iterator[Callable[..., None]]:
        """What is recorded inside runs the first time, and then once in `period` times.

        It yields a function like `report`, which never stops the run.
        """
        wait = self._waits.setdefault(name, Variable(f"report/wait/{name}"))
        with when(wait < 1):
            yield lambda **values: self._add(values, lambda row: None)
            wait.assign(period)
        wait.assign(wait - 1)

    def _add(self, values: dict[str, Tensor | float], check: Callable[[Tensor], None]) -> None:
        names = tuple(values)
        sums = self.reports.setdefault(
            names, Variable(f"report/{'+'.join(names)}", (len(names) + 1,), F64)
        )
        means = [as_tensor(x).mean().cast(F32).reshape(1) for x in (*values.values(), 1)]
        row = fn.concat(means, 0).detach()
        check(row)
        sums.assign(sums + row)
