"""What a callback sees of a run. It holds copies, so nothing done with it changes the run."""

import contextvars
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.training.policy import Policy
from rlgraph.training.state import Arrays, policy_arrays
from rlgraph.training.trainer import Trainer


@dataclass(frozen=True)
class State:
    steps: int
    metrics: dict[str, float]  # this row of metrics.csv, without its blanks
    _experiment: Experiment = field(repr=False)
    _weights: Arrays = field(repr=False)

    @cached_property
    def policy(self) -> Policy:
        """The policy as it was at this row."""
        return Policy.with_weights(self._experiment, self._weights)


Callback = Callable[[State], object]


def row_handler(
    callback: Callback, trainer: Trainer, context: contextvars.Context
) -> Callable[[dict[str, float]], bool]:
    """`context` is the caller's, so that what the callback loads does not get this run's `env`."""

    def on_row(row: dict[str, float]) -> bool:
        weights = {name: x.copy() for name, x in policy_arrays(trainer.machine).items()}
        answer = context.run(callback, State(int(row["step"]), row, trainer.experiment, weights))
        return answer is not False and answer is not np.False_

    return on_row
