"""Replay: samples a buffer, uniformly or by priority, with n-step returns."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlgraph.experience.buffer import Buffer
from rlgraph.experience.clock import schedule
from rlgraph.experience.context import Context
from rlgraph.experience.hindsight import Hindsight, goal_fields
from rlgraph.experience.stretches import Stretches
from rlgraph.experience.transition import Batch, Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Operand, Role, Tensor, Variable, apply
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
    """Samples uniformly. With `goals`, hindsight labels each step, for returns of `n_steps`."""

    holds_statistics = False  # Normalisers change with every step.

    def __init__(self, context: Context, size: int, goals: int = 0, n_steps: int = 1) -> None:
        self.context, self.stream = context, fn.Stream("replay")
        self.goal_fields = goal_fields(context.model.task) if goals else {}
        steps, achieved = -(-size // context.copies), self.goal_fields.values()
        self.buffer = Buffer("replay", context.model, context.copies, steps, unread=achieved)
        self.hindsight = Hindsight(context, self.buffer, goals, n_steps) if goals else None

    def add(self, step: Transition) -> None:
        if self.hindsight:
            self.hindsight.make_room(step)
        self.buffer.add(step)

    def choose(self, count: int) -> Tensor:
        return fn.floor(self.stream.uniform((count, 1), F64) * self.buffer.size)

    def weights(self, rows: Tensor, length: int) -> Tensor | None:
        """Those that undo any bias in the choice of these rows, as sequences of this length."""
        return None

    def update_priorities(self, batch: Batch, error: Tensor) -> None:
        """Note the TD errors of a batch."""

    def sample(self, count: int, n_steps: int = 1, burn_in: int = 0) -> Batch:
        """A return takes up to n steps, and stops at its episode's end and at the newest step.

        For a recurrent network the rows are sequences, each after `burn_in` steps of lead-in.
        """
        if not (length := self.context.sequence_length):
            rows = self.choose(count)
            return self._batch(rows, self.weights(rows, 1), n_steps)[0]
        chosen = self.choose(-(-count // length))
        places = fn.floor(self.stream.uniform(chosen.shape, F64) * length)
        stretches = Stretches(self.buffer, chosen, places, length, burn_in)
        rows, weight = stretches.rows(0, length), stretches.stored()
        if (correction := self.weights(rows, length)) is not None:
            weight = weight * correction
        batch, ahead = self._batch(rows, weight, n_steps)
        goal = {field: batch.obs[field] for field in self.goal_fields}  # No memory reads it.
        batch.obs = stretches.observations(length)
        batch.obs.update(goal)
        batch.next_obs = stretches.continued(batch.next_obs, ahead, n_steps)
        return batch

    def _batch(self, rows: Tensor, weight: Tensor | None, n_steps: int) -> tuple[Batch, Operand]:
        """With the number of steps that each return takes beyond its first."""
        buffer, scaled, gamma = self.buffer, self.context.rewards, self.context.gamma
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
        batch = Batch(**vars(step), discount=end.alive * discount, rows=rows, weight=weight)
        ahead = sum(window.within[1:])
        return self.hindsight.relabel(batch, ahead) if self.hindsight else (batch, ahead)


class PrioritizedReplay(Replay):
    """Samples in proportion to priority, from a sum tree. New rows get the highest so far."""

    def __init__(
        self, context: Context, size: int, settings: dict[str, Any] | bool, **hindsight: int
    ) -> None:
        super().__init__(context, size, **hindsight)
        defaults = {name: key.default for name, key in PRIORITIES.keys.items()}
        self.settings = settings if isinstance(settings, dict) else defaults
        self.leaves = 1 << max(1, (self.buffer.capacity - 1).bit_length())
        self.tree = Variable("replay/priorities", (2 * self.leaves, 1), F64, role=Role.EXPERIENCE)
        self.highest = Variable("replay/highest_priority", (), F64, 1.0)

    def add(self, step: Transition) -> None:
        copies = np.arange(self.buffer.copies)
        apply("tree_set", self.tree, self.buffer.head + copies, self.highest + 0 * copies)
        super().add(step)

    def choose(self, count: int) -> Tensor:
        strata = (self.stream.uniform((count, 1), F64) + np.arange(count)[:, None]) / count
        return apply("tree_find", self.tree.reshape(-1), strata * self.tree[1:2])

    def weights(self, rows: Tensor, length: int) -> Tensor | None:
        """Any of its rows may have chosen a sequence, so its priority is the sum of theirs."""
        priority = fn.take(self.tree, rows + self.leaves).cast(F32).reshape(length, -1).sum(0)
        log_weight = -fn.log(priority) * self.context.clock.value(self.settings["beta"])
        return fn.expand(fn.exp(log_weight - log_weight.max()), 0, length).reshape(-1, 1)

    def update_priorities(self, batch: Batch, error: Tensor) -> None:
        priority = fn.power(fn.absolute(error) + self.settings["eps"], self.settings["alpha"])
        apply("tree_set", self.tree, batch.rows, priority)
        self.highest.assign(fn.maximum(self.highest, priority.max()))
