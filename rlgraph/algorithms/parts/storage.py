"""Stored transitions. Each is one row, so that a sample costs one trip to memory."""

import numpy as np

from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F64, Tensor, Variable, constant
from rlgraph.model.task import Frame


class Storage:
    """A ring of rows. The copies take turns, so a row's next step lies `copies` rows on."""

    def __init__(self, name: str, context: Context, steps: int, extra: int = 0) -> None:
        model, self.copies = context.model, context.copies
        self.capacity = steps * self.copies
        observed = {name: at.stop - at.start for name, at in model.task.fields.items()}
        self.fields = observed | model.memories
        read = {name for block in model.outputs for name in model.blocks[block].fields}
        self.kept = sorted(read.union(model.task.mask_fields))
        frame = [self.fields[name] for name in self.kept]
        self.widths = [*frame, *frame, sum(x.width for x in model.task.heads), 1, 1, 1, extra]
        self.rows = Variable(f"{name}/rows", (self.capacity, sum(self.widths)))
        self.head = Variable(f"{name}/head", (), F64)
        self.size = self.rows.rows_in_use = Variable(f"{name}/size", (), F64)

    def add(self, step: Step, *extra: Tensor) -> None:
        frames = [frame[name] for frame in (step.frame, step.next_frame) for name in self.kept]
        numbers = [step.action, step.reward, step.alive, step.first, *extra]
        self.rows.put(self.head, fn.concat(frames + numbers))
        moved = self.head + self.copies
        self.size.assign(fn.maximum(self.size, moved))
        self.head.assign(fn.where(moved < self.capacity, moved, 0.0))

    def unpack(self, rows: Tensor) -> tuple[Step, Tensor]:
        """The transitions in these rows, and their extra columns."""
        *frames, action, reward, alive, first, extra = fn.split(rows, self.widths)
        now, later = self._frame(frames[: len(self.kept)]), self._frame(frames[len(self.kept) :])
        return Step(now, action, reward, later, alive, first), extra

    def _frame(self, parts: list[Tensor]) -> Frame:
        """Fields that no output depends on are not stored, and read as zeros."""
        frame = dict(zip(self.kept, parts, strict=True))
        for name in self.fields.keys() - frame.keys():
            frame[name] = constant(np.zeros((parts[0].shape[0], self.fields[name])))
        return frame
