"""The experience of an online algorithm: only the step just taken."""

from dataclasses import replace
from typing import Any

from rlgraph.experience.context import Context
from rlgraph.experience.transition import Transition
from rlgraph.graph.tensor import Role, Variable


class LatestStep:
    holds_statistics = False

    def __init__(self, context: Context) -> None:
        self.context = context

    def add(self, step: Transition) -> None:
        self._step = Transition(**_held("latest", vars(step)))

    def read(self) -> Transition:
        """One row for each copy, with scaled rewards."""
        return replace(self._step, reward=self.context.rewards(self._step.reward))


def _held(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _held(f"{name}/{key}", member) for key, member in value.items()}
    if value is None or isinstance(value, Variable):  # It stays as it is until the next step.
        return value
    variable = Variable(name, value.shape, value.dtype, role=Role.SCRATCH)
    variable.assign(value)
    return variable
