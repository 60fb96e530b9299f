"""Replay: samples a buffer, uniformly or by priority, with n-step returns."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlgraph.experience.buffer import Buffer
from rlgraph.experience.clock import schedule
from rlgraph.experience.context import Context
from rlgraph.experience.transition import Batch, Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Role, Tensor, Variable, apply
from rlgraph.spec.kinds import BOOLEAN, FRACTION, Either, Key, Record, number

PRIORITIES = Record(
    {
        "alpha": Key(FRACTION, "A transition's priority is (|TD error| + eps) to this power.", 0.6),
        "beta": Key(schedule(FRACTION), "The exponent of the importance weights.", 0.4),
        "eps": Key(number(1e-20), "Keeps every priority above zero.", 1e-6),
    }
)
PRIORITIZED = Either(BOOLEAN, PRIORITIES)


class Replay:
    """Samples uniformly."""

    holds_statistics = False  # Normalisers change with every step.

    def __init__(self, context: Context, size: int) -> None:
        self.context, self.stream = context, fn.Stream("replay")
        self.buffer = Buffer("replay", context.model, context.copies, -(-size // context.copies))

    def add(self, step: Transition) -> None:
        self.buffer.add(step)

    def choose(self, count: int) -> tuple[Tensor, Tensor | None]:
        """Rows, and the weights that undo any bias in their choice."""
        return fn.floor(self.stream.uniform((count, 1), F64) * self.buffer.size), None

    def update_priorities(self, batch: Batch, error: Tensor) -> None:
        """Note the TD errors of a batch."""

    def sample(self, count: int, n_steps: int = 1) -> Batch:
        """A return takes up to n steps, and stops at its episode's end and at the newest step."""
        buffer, scaled, gamma = self.buffer, self.context.rewards, self.context.gamma
        rows, weight = self.choose(count)
        step, window = buffer.read(rows), buffer.window(rows, n_steps)
        reward, last = scaled(step.reward), rows
        discount: Any = gamma
        for later, within in zip(window.rows[1:], window.within[1:], strict=True):
            reward = reward + within * discount * scaled(buffer.read(later).reward)
            discount = fn.where(within, discount * gamma, discount)
            last = fn.where(within, later, last)
        end = buffer.read(last) if n_steps > 1 else step
        step = replace(step, reward=reward, next_obs=end.next_obs, alive=end.alive)
        if step.active is not None:
            weight = step.active * (1.0 if weight is None else weight)
        return Batch(**vars(step), discount=end.alive * discount, rows=rows, weight=weight)


class PrioritizedReplay(Replay):
    """Samples in proportion to priority, from a sum tree. New rows get the highest so far."""

    def __init__(self, context: Context, size: int, settings: dict[str, Any] | bool) -> None:
        super().__init__(context, size)
        defaults = {name: key.default for name, key in PRIORITIES.keys.items()}
        self.settings = settings if isinstance(settings, dict) else defaults
        self.leaves = 1 << max(1, (self.buffer.capacity - 1).bit_length())
        self.tree = Variable("replay/priorities", (2 * self.leaves, 1), F64, role=Role.EXPERIENCE)
        self.highest = Variable("replay/highest_priority", (), F64, 1.0)

    def add(self, step: Transition) -> None:
        copies = np.arange(self.buffer.copies)
        apply("tree_set", self.tree, self.buffer.head + copies, self.highest + 0 * copies)
        super().add(step)

    def choose(self, count: int) -> tuple[Tensor, Tensor | None]:
        strata = (self.stream.uniform((count, 1), F64) + np.arange(count)[:, None]) / count
        rows = apply("tree_find", self.tree.reshape(-1), strata * self.tree[1:2])
        log_priority = fn.log(fn.take(self.tree, rows + self.leaves).cast(F32))
        log_weight = -log_priority * self.context.clock.value(self.settings["beta"])
        return rows, fn.exp(log_weight - log_weight.max())

    def update_priorities(self, batch: Batch, error: Tensor) -> None:
        priority = fn.power(fn.absolute(error) + self.settings["eps"], self.settings["alpha"])
        apply("tree_set", self.tree, batch.rows, priority)
        self.highest.assign(fn.maximum(self.highest, priority.max()))
