"""The signal `previous_action`: a memory of the action before this step, zero in the first."""

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.model.layer_state import remembered
from rlgraph.model.signal import Signal
from rlgraph.model.task import Task

PREVIOUS_ACTION = "memory/previous_action"  # its field


def _bounds(task: Task) -> tuple[np.ndarray, np.ndarray]:
    highs = [np.ones(x.size) if x.discrete else np.where(x.bounded, 1, np.inf) for x in task.heads]
    lows = [0 * high if x.discrete else -high for x, high in zip(task.heads, highs, strict=True)]
    return np.concatenate(lows), np.concatenate(highs)


def previous_action(task: Task) -> Signal:
    low, high = _bounds(task)
    return Signal(remembered(PREVIOUS_ACTION, low.size), low, high)


def encoded_action(task: Task, action: Tensor) -> Tensor:
    """Choices are one-hot, and numbers are clipped to their Box as the environment's are."""
    parts = zip(task.heads, task.split(action), strict=True)
    encoded = [fn.one_hot(part, head.size) if head.discrete else part for head, part in parts]
    return fn.clip(fn.concat(encoded), *_bounds(task))
