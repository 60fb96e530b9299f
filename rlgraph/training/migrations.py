"""Reads the arrays of checkpoint format 1 into today's variables."""

from collections.abc import Mapping

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.engine.machine import Machine
from rlgraph.experience.buffer import Buffer
from rlgraph.experience.frames import Frames
from rlgraph.graph.functions import concat
from rlgraph.graph.program import Program
from rlgraph.graph.rules import F64, computed_as
from rlgraph.graph.tensor import Variable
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
    widths = [buffer.model.field_widths[x] for x in buffer.observations] * 2
    widths += [x.shape[1] for x in others]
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
    for i, (field, column) in enumerate(buffer.observations.items()):
        obs, next_obs = parts[i][order], parts[len(observed) + i][order]
        if field in buffer.stacks:
            obs, next_obs = _store_frames(buffer.stacks[field], obs, next_obs, ends, machine)
        machine[column][places], machine[column][buffer.start + order] = next_obs, obs
    machine[buffer.next][order, 0] = places
    machine[buffer.previous][...] = order[-1, 0]
    machine[buffer.episodes][:, 0], machine[buffer.newest][:, 0] = episodes[-1], places[-1]


def _store_frames(
    frames: Frames, obs: np.ndarray, next_obs: np.ndarray, ends: np.ndarray, machine: Machine
) -> list[np.ndarray]:
    """Add the stacks again, by time and copy, and give them as the numbers of their frames."""
    dtype = computed_as(frames.rows.dtype)
    before, after = (Variable(name, obs.shape[1:], dtype) for name in ("before", "after"))
    first = Variable("first", (frames.copies, 1))
    numbers = Variable("numbers", (frames.copies, 2 * frames.depth), F64)
    with Program() as push:
        frames.push(before[:, : frames.size])
    with Program() as add:
        numbers.assign(concat(frames.add(before, after, first)))
    adder, found = Machine({"push": push, "add": add}, shared=machine.arrays), []
    for frame in np.split(obs[0], frames.depth, axis=1):  # The oldest may be far into its episode.
        adder[before][:, : frames.size] = frame
        adder.run("push")
    for step in zip(obs, next_obs, [False, *ends], strict=True):
        adder[before][...], adder[after][...], adder[first][:, 0] = step
        adder.run("add")
        found.append(adder[numbers].copy())
    return np.split(np.array(found), 2, axis=2)
