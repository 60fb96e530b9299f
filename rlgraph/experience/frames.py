"""Stores each frame of a stacked observation once, and pictures as bytes."""

from collections.abc import Iterator

import numpy as np
from gymnasium import spaces

from rlgraph.experience.column import Column, Read
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F64, U8, Operand, Tensor, Variable
from rlgraph.model.model import Model
from rlgraph.model.node import Node
from rlgraph.spaces import Leaf, field_name

LEAST_FRAME = 64  # values; a smaller frame is hardly larger than its number
CHANGED = (
    "an earlier frame of the stacked observation has changed; the environment must return a new "
    "array from each step, as FrameStackObservation keeps the very arrays that it is given"
)


def stack_depths(model: Model) -> dict[str, int]:
    """For each field that is a stack of large frames, how many it holds."""
    depths = {name: node.settings["frames"] for name, node in _stacks(model)}
    depths |= {"obs": model.task.stacked_frames}
    widths = model.field_widths
    return {k: n for k, n in depths.items() if n > 1 and widths.get(k, 0) >= n * LEAST_FRAME}


def byte_fields(model: Model) -> set[str]:
    """The fields whose values are whole numbers from 0 to 255."""
    fields = {field_name(x) for x in model.task.observations.leaves if _holds_bytes(x)}
    for name, node in _stacks(model):
        source, (low, high) = node.inputs[0], node.output.bounds()
        # A stack of normalised values remembers the raw ones.
        fits = source.adaptive or (node.output.integer and low.min() >= 0 and high.max() <= 255)
        if fits and source.fields <= fields and source.output.size >= LEAST_FRAME:
            fields.add(name)
    return fields


def _holds_bytes(leaf: Leaf) -> bool:
    is_binary = leaf.space.dtype == bool or isinstance(leaf.space, spaces.MultiBinary)
    return leaf.space.dtype == U8 or (is_binary and leaf.low.size >= LEAST_FRAME)


def _stacks(model: Model) -> Iterator[tuple[str, Node]]:
    stacks = (x for x in model.nodes if (x.stage, x.type) == ("preprocess", "stack"))
    return ((field, node) for node in stacks for field in node.fields)


class Frames:
    """The frames of one stacked field. The buffer stores their row numbers in the stack's place.

        the first frame of each episode | each copy's padding | the frame that each step led to

    Both outer parts are rings, longer than the buffer by the stack's depth, as its oldest step
    still looks that far back. The first fills backwards, so what is in use is one stretch.
    """

    def __init__(
        self, name: str, depth: int, width: int, dtype: np.dtype, copies: int, steps: int
    ) -> None:
        self.depth, self.size, self.copies = depth, width // depth, copies
        self.ring, self.copy = (steps + depth) * copies, np.arange(copies)[:, None]
        self.start = self.ring + copies  # of the third part
        self.rows = Column(f"{name}/rows", (self.start + self.ring, self.size), dtype, self._in_use)
        self.count = Variable(f"{name}/count", (), F64)  # of rows written to the third part
        self.episodes = Variable(f"{name}/episodes", (copies, 1), F64)
        self.latest = Variable(f"{name}/latest", (copies, depth), F64, self.ring + self.copy)

    def _in_use(self, read: Read) -> slice:
        first = max(self.ring - int(read(self.episodes).max()) * self.copies, 0)
        return slice(first, self.start + min(int(read(self.count)), self.ring))

    def require_shifted(self, obs: Tensor, next_obs: Tensor) -> None:
        fn.halt((obs[:, self.size :] - next_obs[:, : -self.size]).reduce("sum_abs"), CHANGED)

    def add(self, obs: Tensor, next_obs: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Store what is new in a step of every copy, and give both stacks as row numbers."""
        with when(first.max()):
            self._begin(obs, first)
        before = self.latest.clone()
        return before, self.push(next_obs[:, -self.size :])

    def push(self, frame: Tensor) -> Tensor:
        """Each copy's next frame. It gives the stacks that end in them."""
        row = fn.modulo(self.count, self.ring) + self.start
        self.rows.put(row, frame)
        self.count.assign(self.count + self.copies)
        after = fn.concat([self.latest[:, 1:], row + self.copy])
        self.latest.assign(after)
        return after

    def _begin(self, obs: Tensor, first: Tensor) -> None:
        """An episode's first stack is padded with its first frame, or with a constant one."""
        oldest, newest = obs[:, : self.size], obs[:, -self.size :]
        self.episodes.assign(self.episodes + first)
        own = (self.ring - self.copies + self.copy) - fn.modulo(
            (self.episodes - 1) * self.copies, self.ring
        )
        self._write(own, newest, where=first)
        padded = first * ((oldest - newest).reduce("sum_abs", 1) > 0)
        self._write(self.ring + self.copy, oldest, where=padded)
        padding = fn.where(padded, self.ring + self.copy, own)
        fresh = fn.concat([fn.expand(padding, 1, self.depth - 1), own])
        self.latest.assign(fn.where(first, fresh, self.latest))

    def _write(self, rows: Operand, frames: Tensor, where: Tensor) -> None:
        """The other copies write to the row that this step's `push` then overwrites."""
        unused = fn.modulo(self.count, self.ring) + (self.start + self.copy)
        self.rows.scatter(fn.where(where, rows, unused), frames)

    def read(self, numbers: Tensor) -> Tensor:
        return fn.take(self.rows, numbers.reshape(-1)).reshape(len(numbers), -1)
