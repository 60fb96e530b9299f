"""The steps that an on-policy algorithm collects between updates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from rlgraph.experience.buffer import Buffer
from rlgraph.experience.clock import Span, Timer
from rlgraph.experience.context import Context
from rlgraph.experience.returns import generalized_advantages
from rlgraph.experience.transition import Batch, Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.program import repeat, when
from rlgraph.graph.tensor import F32, F64, Role, Tensor, Variable, constant
from rlgraph.model.recurrence import Sequences
from rlgraph.model.task import Frame


def rollout_steps(length: Span, copies: int, time_limit: int | None) -> int:
    """The most steps of each copy that a rollout can hold."""
    if not isinstance(length, dict):
        return length
    assert time_limit is not None
    return -(-length["episodes"] // copies) * time_limit


class Rollout:
    """It is `length` steps of each copy, or else as long as {episodes: N} take."""

    holds_statistics = True  # Normalisers change only between rollouts.

    def __init__(self, context: Context, length: Span) -> None:
        self.context, self.copies = context, context.copies
        self.timer = Timer("rollouts", context.clock, length) if isinstance(length, dict) else None
        steps = rollout_steps(length, self.copies, context.time_limit)
        self.buffer = Buffer("rollout", context.model, self.copies, steps)
        self.size = self.buffer.capacity
        self.count = self.buffer.size if self.timer else constant(self.size, F64)
        self.next_value = Variable("rollout/next_value", (self.size, 1), role=Role.SCRATCH)
        self.position = Variable("rollout/position", (), F64, role=Role.SCRATCH)
        self.shuffling = fn.Stream("minibatches")

    def add(self, step: Transition) -> None:
        self.buffer.add(step)

    @contextmanager
    def when_complete(self) -> Iterator[Batch]:
        """What is recorded inside runs once for each rollout, which is then dropped."""
        full = self.buffer.size > self.size - 1
        with when(fn.minimum(full + self.timer.due(), 1.0) if self.timer else full):
            yield self.steps()
            self.context.model.publish_statistics()
            self.buffer.clear()

    def steps(self) -> Batch:
        """All rows. Real rows pad a short rollout, so that batch statistics stay true to them."""
        real = self._among_first(self.count, self.size) if self.timer else None
        return self._batch(self._rows(), real, self.size // self.copies)

    def _rows(self) -> Tensor | None:
        return fn.modulo(self.buffer.all_rows(), self.count) if self.timer else None

    def _among_first(self, count: Tensor, size: int) -> Tensor:
        return (count > np.arange(size)[:, None]).cast(F32)

    def _batch(self, rows: Tensor | None, real: Tensor | None, length: int = 1) -> Batch:
        """Of sequences of this length. Only the `real` rows count in a mean."""
        step = self.buffer.read(rows)
        step = replace(step, reward=self.context.rewards(step.reward))
        if span := self.context.sequence_length:
            step.obs = Sequences(step.obs, length, step.first, span=span)
        if step.active is not None:
            real = step.active if real is None else real * step.active
        size = step.alive.shape[0]
        return Batch(
            **vars(step),
            discount=self.context.gamma * step.alive,
            rows=self.buffer.all_rows() if rows is None else rows,
            weight=None if real is None else real * (size / fn.maximum(real.sum(), 1.0)),
        )

    @contextmanager
    def minibatches(self, size: int, epochs: int) -> Iterator[Batch]:
        """What is recorded inside runs for each minibatch of each shuffled pass."""
        length = min(self.context.sequence_length or 1, self.size // self.copies)
        block = length * self.copies  # the rows that hold one sequence of each copy
        most = -(-self.size // block) * self.copies
        count = self.count if length == 1 else (self.count + block - 1) // block * self.copies
        size = min(-(-size // length), most)
        ragged = self.timer or most % size or self.size % block
        with repeat(epochs):
            order = self.shuffling.permutation(count, most + size)
            self.position.assign(0)
            with repeat(fn.floor((count + size - 1) / size)):
                rows = fn.take(order, self.position + np.arange(size)).reshape(size, 1)
                real = self._among_first(count - self.position, size) if ragged else None
                if length > 1:
                    rows, real = self._sequences(rows, real, length)
                yield self._batch(rows, real, length)
                self.position.assign(self.position + size)

    def _sequences(
        self, numbers: Tensor, real: Tensor | None, length: int
    ) -> tuple[Tensor, Tensor | None]:
        """The rows of these sequences, and which are real: the last may outrun the rollout."""
        starts = numbers + numbers // self.copies * ((length - 1) * self.copies)
        rows = starts.reshape(1, -1) + np.arange(length)[:, None] * self.copies
        if real is not None:
            real = (real.reshape(1, -1) * (rows < self.count).cast(F32)).reshape(-1, 1)
            rows = fn.modulo(rows, self.count)
        return rows.reshape(-1, 1), real

    def advantages(
        self,
        steps: Batch,
        value: Tensor,
        critic: Callable[[Frame], Tensor],
        gae_lambda: float,
        td_clip: float | None = None,
    ) -> Tensor:
        """Generalised advantage estimates. None reaches past the end of its episode."""
        follows = (1.0 - steps.first) * (1.0 if steps.weight is None else steps.weight > 0)
        goes_on = self._one_step_later(follows, constant(np.zeros((self.copies, 1))))
        next_value = self._next_values(steps, value, critic, goes_on)
        decay = goes_on * (self.context.gamma * gae_lambda)
        columns = (steps.reward, value, next_value, steps.discount, decay)
        by_time = (x.reshape(-1, self.copies) for x in columns)
        return generalized_advantages(*by_time, td_clip=td_clip).reshape(-1, 1).detach()

    def _next_values(
        self, steps: Batch, value: Tensor, critic: Callable[[Frame], Tensor], goes_on: Tensor
    ) -> Tensor:
        """Unless an episode was cut short, the critic is needed only for the newest steps."""
        cut = (steps.alive * (1.0 - goes_on)).sum() > steps.alive[-self.copies :].sum()
        with when(cut):
            self.next_value.assign(critic(self.buffer.read(self._rows()).next_obs))
        with when(1.0 - cut):
            self.next_value.assign(self._one_step_later(value, critic(self.buffer.newest_obs())))
        return self.next_value

    def _one_step_later(self, x: Tensor, last: Tensor) -> Tensor:
        return fn.concat([x[self.copies :], last], 0) if self.size > self.copies else last
