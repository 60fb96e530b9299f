"""Replay, with n-step returns and prioritised sampling."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.storage import Storage
from rlgraph.experience.clock import schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, apply
from rlgraph.spec.kinds import BOOLEAN, FRACTION, Either, Key, Record, number

PRIORITIES = Record(
    {
        "alpha": Key(FRACTION, "A transition's priority is (|TD error| + eps) to this power.", 0.6),
        "beta": Key(schedule(FRACTION), "The exponent of the importance weights.", 0.4),
        "eps": Key(number(1e-20), "Keeps every priority above zero.", 1e-6),
    }
)
PRIORITIZED = Either(BOOLEAN, PRIORITIES)


@dataclass
class Batch:
    """Its target for a value is step.reward + discount · value(step.next_frame)."""

    step: Step
    discount: Tensor
    weight: Tensor | float  # undoes the bias of prioritised sampling
    rows: Tensor


class Replay:
    """Samples uniformly."""

    def __init__(self, context: Context, size: int) -> None:
        self.storage = Storage("replay", context, -(-size // context.copies))
        self.stream = fn.Stream("replay")

    def add(self, step: Step) -> None:
        self.storage.add(step)

    def choose(self, count: int) -> tuple[Tensor, Tensor | float]:
        return fn.floor(self.stream.uniform((count, 1), F64) * self.storage.size), 1.0

    def rank(self, batch: Batch, error: Tensor) -> None:
        """Note the TD errors of a batch."""

    def sample(
        self, count: int, gamma: float, n_steps: int, scaled: Callable[[Tensor], Tensor]
    ) -> Batch:
        """A return takes up to n steps, and stops at its episode's end and at the write head."""
        storage = self.storage
        rows, weight = self.choose(count)
        step = self._read(rows)
        newer = fn.modulo(storage.head - 1 - rows, storage.capacity)
        reward, last = scaled(step.reward), rows
        discount: Any = gamma
        going: Any = 1.0
        for k in range(1, n_steps):
            later_rows = fn.modulo(rows + k * storage.copies, storage.capacity)
            later = self._read(later_rows)
            going = (newer > k * storage.copies - 1).cast(F32) * (1.0 - later.first) * going
            reward = reward + going * discount * scaled(later.reward)
            discount = fn.where(going, discount * gamma, discount)
            last = fn.where(going, later_rows, last)
        end = self._read(last) if n_steps > 1 else step
        step = replace(step, reward=reward, next_frame=end.next_frame, alive=end.alive)
        return Batch(step, end.alive * discount, weight, rows)

    def _read(self, rows: Tensor) -> Step:
        return self.storage.unpack(fn.take(self.storage.rows, rows))[0]


class PrioritizedReplay(Replay):
    """Samples in proportion to priority, from a sum tree. New rows get the highest so far."""

    def __init__(self, context: Context, size: int, settings: dict[str, Any]) -> None:
        super().__init__(context, size)
        self.clock, self.settings = context.clock, settings
        self.leaves = 1 << max(1, (self.storage.capacity - 1).bit_length())
        self.tree = Variable("replay/priorities", (2 * self.leaves, 1), F64)
        self.highest = Variable("replay/highest_priority", (), F64, 1.0)

    def add(self, step: Step) -> None:
        copies = np.arange(self.storage.copies)
        apply("tree_set", self.tree, self.storage.head + copies, self.highest + 0 * copies)
        super().add(step)

    def choose(self, count: int) -> tuple[Tensor, Tensor | float]:
        strata = (self.stream.uniform((count, 1), F64) + np.arange(count)[:, None]) / count
        rows = apply("tree_find", self.tree.reshape(-1), strata * self.tree[1:2])
        log_priority = fn.log(fn.take(self.tree, rows + self.leaves).cast(F32))
        log_weight = -log_priority * self.clock.value(self.settings["beta"])
        return rows, fn.exp((log_weight - log_weight.max()).cast(F32))

    def rank(self, batch: Batch, error: Tensor) -> None:
        priority = fn.power(fn.absolute(error) + self.settings["eps"], self.settings["alpha"])
        apply("tree_set", self.tree, batch.rows, priority)
        self.highest.assign(fn.maximum(self.highest, priority.max()))
