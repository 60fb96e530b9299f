"""Sequences from a replay, for a recurrent network."""

import numpy as np

from rlgraph.experience.buffer import Buffer
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Operand, Tensor
from rlgraph.model.recurrence import Sequences
from rlgraph.model.task import Frame


class Stretches:
    """For each chosen row, `length` consecutive steps of its copy with that row at a given place.

    A stretch runs on across the ends of episodes, so none needs padding. It is moved to fit, with
    its `burn_in`, between the oldest and the newest step. Its times count from its first step.
    """

    def __init__(
        self, buffer: Buffer, chosen: Tensor, places: Tensor, length: int, burn_in: int
    ) -> None:
        self.buffer, self.length, self.burn_in, self.count = buffer, length, burn_in, len(chosen)
        self.copy = fn.modulo(chosen, buffer.copies).reshape(1, -1)
        # A step's age is the number of newer steps of its copy.
        age = fn.modulo(buffer.head - 1 - chosen, buffer.capacity) // buffer.copies + places
        oldest = buffer.size / buffer.copies - 1
        self.age = fn.minimum(fn.maximum(age, length - 1), oldest - burn_in).reshape(1, -1)

    def _ages(self, start: int, stop: int) -> Tensor:
        return self.age - np.arange(start, stop)[:, None]

    def rows(self, start: int, stop: int) -> Tensor:
        """Of these times. The newest step stands in for any that is yet to be taken."""
        buffer = self.buffer
        back = (fn.relu(self._ages(start, stop)) + 1) * buffer.copies
        return fn.modulo(buffer.head - back + self.copy, buffer.capacity).reshape(-1, 1)

    def stored(self) -> Tensor:
        """1 for each step, unless the replay is still shorter than a stretch."""
        return (self._ages(0, self.length) > -1).cast(F32).reshape(-1, 1)

    def observations(self, stop: int) -> Sequences:
        """Up to this time, after the burn-in."""
        if not self.burn_in:
            return self._read(0, stop)
        last_rows = (self.burn_in - 1) * self.count + np.arange(self.count)
        return self._read(0, stop, follows=(self._read(-self.burn_in, 0), last_rows))

    def continued(self, next_obs: Frame, ahead: Operand, n_steps: int) -> Sequences:
        """Each next observation goes on from the state after the step that led to it.

        That step is `ahead` of its row. At a time limit the state is thus the ended episode's.
        """
        rows = np.arange(self.length * self.count)[:, None] + ahead * self.count
        return Sequences(next_obs, 1, follows=(self.observations(self.length + n_steps - 1), rows))

    def _read(
        self, start: int, stop: int, follows: tuple[Sequences, Operand] | None = None
    ) -> Sequences:
        steps = self.buffer.read(self.rows(start, stop))
        return Sequences(steps.obs, stop - start, steps.first, follows=follows)
