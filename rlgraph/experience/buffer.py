"""The one store of experience: a ring over time and copy, with a typed column for each field."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rlgraph.experience.column import Column, Read
from rlgraph.experience.frames import Frames, byte_fields, stack_depths
from rlgraph.experience.transition import Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F32, F64, U8, Tensor, Variable, constant
from rlgraph.model.model import Model
from rlgraph.model.task import Frame


@dataclass
class Window:
    """Consecutive steps of one copy, for each of a batch of first steps."""

    rows: list[Tensor]
    within: list[Tensor]  # 1 as long as the steps are stored, and belong to the first's episode


class Buffer:
    """Holds the last `steps` steps of each copy. Row `time · copies + copy` is one transition.

    Each observation is stored once. A column of observations has two parts,

        those that no step has been taken from | that of each row

    and the column `next` says where a row's next observation is. In the first part, each copy has
    a slot for its newest observation, and moves on to a fresh one when an episode has ended there.
    That part fills backwards, so what is in use is one stretch, and the rest takes no memory.
    """

    def __init__(
        self, name: str, model: Model, copies: int, steps: int, unread: Collection[str] = ()
    ) -> None:
        """`unread` are fields to store even if no output depends on them."""
        self.name, self.model, self.copies, self.capacity = name, model, copies, steps * copies
        self.head, self.previous, self.size = (
            Variable(f"{name}/{x}", (), F64) for x in ("head", "previous", "size")
        )
        self.start = self.capacity + copies  # of the second part
        self.copy = np.arange(copies)[:, None]
        self.episodes = Variable(f"{name}/episodes", (copies, 1), F64)
        self.newest = Variable(f"{name}/newest", (copies, 1), F64, self.capacity + self.copy)
        self.observations: dict[str, Column] = {}
        self.stacks: dict[str, Frames] = {}  # Their columns hold only the numbers of their frames.
        depths = stack_depths(model)
        for field, dtype in stored_types(model, unread).items():
            width = model.field_widths[field]
            if depth := depths.get(field):
                own = f"{name}/frames/{field}"
                self.stacks[field] = Frames(own, depth, width, dtype, copies, steps)
                width, dtype = depth, F64
            shape = self.start + self.capacity, width
            column = Column(f"{name}/obs/{field}", shape, dtype, self._observations_in_use)
            self.observations[field] = column
        self.columns: dict[str, Column] = {}
        self.next = self._column("next", 1, F64)

    def _column(self, name: str, width: int, dtype: np.dtype) -> Column:
        column = Column(f"{self.name}/{name}", (self.capacity, width), dtype, self._rows_in_use)
        return self.columns.setdefault(name, column)

    def _rows_in_use(self, read: Read) -> slice:
        return slice(int(read(self.size)))

    def _observations_in_use(self, read: Read) -> slice:
        first = max(self.capacity - int(read(self.episodes).max()) * self.copies, 0)
        return slice(first, self.start + int(read(self.size)))

    # Writing.

    def add(self, step: Transition) -> None:
        """One step of every copy."""
        obs, next_obs = dict(step.obs), dict(step.next_obs)
        for field, frames in self.stacks.items():
            frames.require_shifted(obs[field], next_obs[field])
            obs[field], next_obs[field] = frames.add(obs[field], next_obs[field], step.first)
        here = self.head + (self.start + self.copy)
        self.next.put(self.previous, here)
        with when(step.first.max()):
            self.next.put(self.previous, fn.where(step.first, self.newest, here))
            self.episodes.assign(self.episodes + step.first)
            moved = fn.modulo(self.episodes * self.copies, self.start)
            self.newest.assign((self.capacity + self.copy) - moved)
        for field, column in self.observations.items():
            column.put(here[:1], obs[field])
            column.scatter(self.newest, next_obs[field])
        self.next.put(self.head, self.newest)
        own = {k: getattr(step, k) for k in ("action", "reward", "alive", "first", "active")}
        for name, value in (own | {f"extra/{k}": x for k, x in step.extras.items()}).items():
            if value is not None:
                self._column(name, value.shape[1], value.dtype).put(self.head, value)
        moved = self.head + self.copies
        self.previous.assign(self.head)
        self.size.assign(fn.maximum(self.size, moved))
        self.head.assign(fn.where(moved < self.capacity, moved, 0.0))

    def clear(self) -> None:
        self.head.assign(0)
        self.size.assign(0)

    # Reading. What an algorithm does not use is never read.

    def read(self, rows: Tensor | None = None) -> Transition:
        """The transitions in these rows; by default in all, which copies next to nothing."""
        values = {k: x if rows is None else fn.take(x, rows) for k, x in self.columns.items()}
        extras = {k.removeprefix("extra/"): x for k, x in values.items() if k.startswith("extra/")}
        return Transition(
            obs=self._frame(None if rows is None else rows + self.start),
            action=values["action"],
            reward=values["reward"],
            next_obs=self._frame(values["next"]),
            alive=values["alive"],
            first=values["first"],
            extras=extras,
            active=values.get("active"),
        )

    def newest_obs(self) -> Frame:
        """For each copy, what its latest step led to."""
        return self._frame(self.newest)

    def all_rows(self) -> Tensor:
        return constant(np.arange(self.capacity)[:, None], F64)

    def _frame(self, places: Tensor | None) -> Frame:
        """Fields that no output depends on are not stored, and read as zeros."""

        def read(field: str, width: int) -> Tensor:
            column = self.observations.get(field)
            if column is None:
                return constant(np.zeros((self.capacity if places is None else places.size, width)))
            if places is None and column.dtype != U8:
                return column[self.start :]
            return fn.take(column, self.all_rows() + self.start if places is None else places)

        frame = {field: read(field, width) for field, width in self.model.field_widths.items()}
        return frame | {field: x.read(frame[field]) for field, x in self.stacks.items()}

    def window(self, rows: Tensor, length: int) -> Window:
        newer = fn.modulo(self.head - 1 - rows, self.capacity)
        window = Window([rows], [constant(np.ones(rows.shape))])
        for k in range(1, length):
            later = fn.modulo(rows + k * self.copies, self.capacity)
            step, stored = self.read(later), (newer > k * self.copies - 1).cast(F32)
            follows = (1.0 - step.first) * (1.0 if step.active is None else step.active)
            window.rows.append(later)
            window.within.append(stored * follows * window.within[-1])
        return window


def require_storable(model: Model, obs: Frame) -> None:
    for field, dtype in stored_types(model).items():
        if dtype == U8:
            problem = f"{field} is no whole number from 0 to 255; give its space the dtype float32"
            fn.halt(obs[field].reduce("unless_byte"), problem)


def stored_types(model: Model, unread: Collection[str] = ()) -> dict[str, np.dtype]:
    read = {name for block in model.outputs for name in model.blocks[block].fields}
    small = byte_fields(model)
    kept = sorted(read.union(model.task.mask_fields, unread))
    return {name: U8 if name in small else model.field_types[name] for name in kept}
