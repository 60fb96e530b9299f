"""Acts on many observations at once, in chunks of a few fixed sizes that stay in the cache."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.player import act_program
from rlgraph.compiler.ports import NOTHING_ALLOWED, Ports
from rlgraph.engine.machine import Machine
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Role, Variable
from rlgraph.model.task import Task
from rlgraph.spaces import Layout
from rlgraph.training.drivers.base import failure
from rlgraph.training.state import Arrays

CHUNKS = (8, 48, 384)  # rows; the matrix kernels' tiles divide the larger ones
MOST_VALUES = 2**20  # in a chunk's observations, so that pictures take no more memory

Columns = list[tuple[slice, np.ndarray]]  # places in a row, and the batch's values for each


class Chunk:
    """The act program for one number of rows."""

    def __init__(self, experiment: Experiment, rows: int, sample: bool, shared: Arrays) -> None:
        self.ports = ports = Ports(experiment, rows)
        # Unlike an environment's, these ports are float32 where the network's values are.
        precision = F64 if F64 in experiment.model.field_types.values() else F32
        ports.obs = Variable(ports.obs.name, ports.obs.shape, precision, role=Role.SCRATCH)
        ports.action = Variable(ports.action.name, ports.action.shape, F32, role=Role.SCRATCH)
        program = act_program(experiment, ports, fn.Stream("evaluation") if sample else None)
        extra = [ports.obs, ports.first]
        self.machine = machine = Machine({"act": program}, shared=shared, extra=extra)
        self.obs, self.first, self.action = (machine[x] for x in (*extra, ports.action))
        self.memories = [machine[x] for x in ports.memories.values()]


class Batches:
    """`shared` holds the policy's weights and its random stream."""

    def __init__(self, experiment: Experiment, shared: Arrays, blank_row: np.ndarray) -> None:
        self.experiment, self.task, self.shared = experiment, experiment.task, shared
        self.blank_row = blank_row
        self.sizes = [x for x in CHUNKS if x * self.task.width <= MOST_VALUES] or [1]
        self.chunks: dict[tuple[int, bool], Chunk] = {}
        self.memories: list[np.ndarray] = []  # of each row of the last batch

    def act(self, observations: Any, layout: Layout, mask: Any, sample: bool, first: Any) -> Any:
        columns = layout.batch_columns(observations)
        if not columns:
            raise ValueError("the observations hold none of the space's members")
        count = len(columns[0][1])
        inputs = columns + ([] if mask is None else _mask_columns(self.task, mask, count))
        first, memories = self._episodes(first, count)
        is_partial = sum(x.shape[1] for _, x in inputs) < self.task.width
        actions, start = np.empty((count, self.task.actions.size), F32), 0
        with np.errstate(over="ignore"):  # The program refuses what became infinite.
            while start < count:
                chunk = self._chunk(count - start, sample)
                rows = slice(start, start + len(chunk.obs))
                used = min(len(chunk.obs), count - start)
                if is_partial:
                    chunk.obs[:] = self.blank_row
                for place, values in inputs:
                    chunk.obs[:used, place] = values[rows]
                if used < len(chunk.obs):
                    chunk.obs[used:] = chunk.obs[0]
                if memories:
                    chunk.first[:used, 0], chunk.first[used:] = first[rows], 1.0
                    for port, memory in zip(chunk.memories, memories, strict=True):
                        port[:used] = memory[rows]
                if reason := chunk.machine.run("act"):
                    raise ValueError(self._explain(reason, chunk, start))
                for port, memory in zip(chunk.memories, memories, strict=True):
                    memory[rows] = port[:used]
                actions[rows], start = chunk.action[:used], start + used
        self.memories = memories
        return self.task.actions.read_batch(actions)

    def _chunk(self, left: int, sample: bool) -> Chunk:
        """The largest that these rows fill more than half of."""
        size = max((x for x in self.sizes if x < 2 * left), default=self.sizes[0])
        if (size, sample) not in self.chunks:
            self.chunks[size, sample] = Chunk(self.experiment, size, sample, self.shared)
        return self.chunks[size, sample]

    def _episodes(self, first: Any, count: int) -> tuple[Any, list[np.ndarray]]:
        """Which rows begin an episode, and copies of the memories that the others go on from."""
        widths = self.experiment.model.memories.values()
        if not widths:
            return first, []
        if first is None:
            raise ValueError(
                "this policy has a memory, so say which rows begin an episode: first=True for "
                "all, or one flag for each. Any other row goes on from that row of the last batch"
            )
        if np.shape(first) not in ((), (count,)):
            raise ValueError(f"first has the shape {np.shape(first)}, but there are {count} rows")
        first = np.broadcast_to(np.asarray(first, bool), count)
        if first.all():
            return first, [np.zeros((count, width), F32) for width in widths]
        if (before := len(self.memories[0]) if self.memories else 0) != count:
            raise ValueError(f"the last batch had {before} rows, so these {count} cannot go on")
        return first, [x.copy() for x in self.memories]

    def _explain(self, reason: str, chunk: Chunk, start: int) -> str:
        for i, row in enumerate(chunk.obs):
            if fault := self.task.observations.first_fault(row.astype(F32)):
                return f"{fault}, in row {start + i}"
            masks = (row[x] for x in _mask_places(self.task))
            if reason == NOTHING_ALLOWED and not all(x.any() for x in masks):
                return f"{reason}, in row {start + i}"
        return str(failure(reason, chunk.machine, chunk.ports))


def _mask_places(task: Task) -> list[slice]:
    starts = [(task.fields[x.mask[0]].start + x.mask[1], x.size) for x in task.heads if x.mask]
    return [slice(start, start + size) for start, size in starts]


def _mask_columns(task: Task, mask: Any, count: int) -> Columns:
    if not (places := _mask_places(task)):
        raise ValueError("this policy was trained without env.action_mask")
    widths = [x.stop - x.start for x in places]
    is_flat = isinstance(mask, np.ndarray) and mask.shape[1:] == (sum(widths),)
    if not is_flat:
        mask = np.reshape([task.mask_values(x) for x in _rows_of(mask)], (-1, sum(widths)))
    if len(mask) != count:
        raise ValueError(f"there are {len(mask)} masks, but {count} observations")
    return list(zip(places, np.split(mask != 0, np.cumsum(widths)[:-1], axis=1), strict=True))


def _rows_of(mask: Any) -> list[Any]:
    """A dict or a tuple holds a batch for each member, as observations do."""
    if isinstance(mask, Mapping):
        return [dict(zip(mask, row, strict=True)) for row in _rows_of(tuple(mask.values()))]
    if isinstance(mask, tuple):
        return list(zip(*map(_rows_of, mask), strict=True))
    return list(mask)
