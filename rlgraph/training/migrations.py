"""Reads the arrays of checkpoint format 1 into today's variables."""

from collections.abc import Mapping

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.engine.machine import Machine
from rlgraph.experience.buffer import Buffer
from rlgraph.layers.normalize import TRIAL_STEPS
from rlgraph.training.checkpoint import Checkpoint


def restore_format_1(
    stored: Checkpoint, learner: Learner, machine: Machine, arrays: Mapping[str, np.ndarray]
) -> None:
    """What that format lacks keeps its first value, or gets one that leaves the run as it was."""
    stored.fill({name: array for name, array in arrays.items() if name in stored.names})
    for name, array in arrays.items():
        if name == learner.context.rewards.ends_early.name:  # Its rewards were never centred.
            array[...] = 1.0
        elif name.endswith("/trial_count"):
            array[...] = TRIAL_STEPS
    if buffer := getattr(learner.algorithm.experience, "buffer", None):
        _fill_buffer(buffer, stored.array(f"{buffer.name}/rows"), machine)


def _fill_buffer(buffer: Buffer, rows: np.ndarray, machine: Machine) -> None:
    """Each row held its observation, its next one, and then the other columns, side by side."""
    size, copies, capacity = len(rows), buffer.copies, buffer.capacity
    if not size:
        return
    observed = list(buffer.observations.values())
    others = [x for name, x in buffer.columns.items() if name != "next"]
    widths = [x.shape[1] for x in (*observed, *observed, *others)]
    parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
    for column, part in zip(others, parts[2 * len(observed) :], strict=True):
        machine[column][:size] = part

    # By time, oldest first, and by copy.
    head = int(machine[buffer.head])
    order = np.roll(np.arange(size), -head).reshape(-1, copies)
    ends = machine[buffer.columns["first"]][order[1:], 0] > 0
    episodes = np.vstack([np.zeros((1, copies), int), ends.cumsum(0)])
    places = capacity + np.arange(copies) - episodes * copies
    places[:-1] = np.where(ends, places[:-1], buffer.start + order[1:])
    for i, column in enumerate(observed):
        machine[column][places] = parts[len(observed) + i][order]
        machine[column][buffer.start : buffer.start + size] = parts[i]
    machine[buffer.next][order, 0] = places
    machine[buffer.previous][...] = order[-1, 0]
    machine[buffer.episodes][:, 0], machine[buffer.newest][:, 0] = episodes[-1], places[-1]
