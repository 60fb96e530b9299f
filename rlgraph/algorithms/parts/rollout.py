"""The steps that an on-policy algorithm collects between updates, and their advantages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.storage import Storage
from rlgraph.experience.clock import Span, Timer
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, constant, when
from rlgraph.model.task import Frame


class Weighted:
    """Means over a batch whose last rows may be padding."""

    def __init__(self, size: int, count: Tensor | None = None) -> None:
        self.real = None if count is None else (count > np.arange(size)[:, None]).cast(F32)

    def mean(self, x: Tensor) -> Tensor:
        return x.mean() if self.real is None else (x * self.real).sum() / self.real.sum()

    def standardized(self, x: Tensor) -> Tensor:
        if x.size == 1:  # It would always be 0, and nothing would be learned.
            return x
        centred = x - self.mean(x)
        return centred / (fn.sqrt(self.mean(fn.square(centred))) + 1e-8)


class Rollout:
    """It is `length` steps of each copy, or else as long as {episodes: N} take."""

    def __init__(self, context: Context, length: Span, extra: int = 0) -> None:
        self.copies, self.timer = context.copies, None
        if isinstance(length, dict):
            assert context.time_limit is not None
            self.timer = Timer("rollouts", context.clock, length)
            length = -(-length["episodes"] // self.copies) * context.time_limit
        self.storage = Storage("rollout", context, length, extra)
        self.size = self.storage.capacity
        self.next_value = Variable("rollout/next_value", (self.size, 1))

    @property
    def count(self) -> Tensor:
        return self.storage.size if self.timer else constant(self.size, F64)

    @contextmanager
    def when_complete(self) -> Iterator[tuple[Tensor, Weighted]]:
        """What is recorded inside runs once for each rollout, on its rows."""
        storage = self.storage
        full = storage.size > self.size - 1
        with when(fn.minimum(full + self.timer.due(), 1.0) if self.timer else full):
            if self.timer:  # Real rows pad it, so that batch statistics stay true to them.
                places = fn.modulo(constant(np.arange(self.size), F64), self.count)
                yield fn.take(storage.rows, places), Weighted(self.size, self.count)
            else:
                yield storage.rows, Weighted(self.size)
            storage.head.assign(0)
            storage.size.assign(0)

    def advantages(
        self,
        step: Step,
        value: Tensor,
        critic: Callable[[Frame], Tensor],
        rows: Weighted,
        gamma: float,
        gae_lambda: float,
    ) -> Tensor:
        """Generalised advantage estimates. None reaches past the end of its episode."""
        goes_on = 1.0 - step.first
        goes_on = goes_on if rows.real is None else goes_on * rows.real
        goes_on = self._one_step_later(goes_on, constant(np.zeros((self.copies, 1))))
        # Unless an episode was cut short, only the last step's next values are not yet known.
        cut = (step.alive * (1.0 - goes_on)).sum() > step.alive[-self.copies :].sum()
        with when(cut):
            self.next_value.assign(critic(step.next_frame))
        with when(1.0 - cut):
            last = {name: field[-self.copies :] for name, field in step.next_frame.items()}
            self.next_value.assign(self._one_step_later(value, critic(last)))
        delta = step.reward + gamma * step.alive * self.next_value - value
        by_time = (-1, self.copies)
        carry = goes_on * (gamma * gae_lambda)
        return fn.scan(delta.reshape(*by_time), carry.reshape(*by_time)).reshape(-1, 1)

    def _one_step_later(self, x: Tensor, last: Tensor) -> Tensor:
        return fn.concat([x[self.copies :], last], 0) if self.size > self.copies else last
