"""A log in memory, whichever file it came from."""

import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlgraph.model.task import Task

logger = logging.getLogger("rlgraph")

ROUNDING = 1e-4  # of an action's range, by which a written number may miss its bound


class LogError(Exception):
    """What is wrong with a log, and the key of `data` to look at."""

    def __init__(self, problem: str, key: str = "path") -> None:
        super().__init__(problem)
        self.key = key


@dataclass
class Log:
    """Rows in the order of time, with values flat and in the environment's units.

    An episode may close with a row that has only its last observation, and NaN for its action.
    """

    obs: np.ndarray
    action: np.ndarray
    reward: np.ndarray | None
    terminated: np.ndarray
    first: np.ndarray  # whether the row begins an episode
    place: Callable[[int], str] = str  # where a row stands in the file

    @cached_property
    def acted(self) -> np.ndarray:
        return ~np.isnan(self.action[:, 0])

    @cached_property
    def goes_on(self) -> np.ndarray:
        """Whether the next row holds this one's next observation."""
        return np.append(~self.first[1:], False)

    @cached_property
    def digest(self) -> int:
        """Of the values, so saving the file in another way is no edit."""
        digest = 0
        for column in (self.obs, self.action, self.reward, self.terminated, self.first):
            if column is not None:
                digest = zlib.crc32(np.ascontiguousarray(column).data, digest)
        return digest

    def steps(self, with_outcome: bool) -> np.ndarray:
        """The rows with an action; `with_outcome`, only those that say what it led to."""
        known = self.goes_on | self.terminated if with_outcome else True
        return np.flatnonzero(self.acted & known)

    def require_fit(self, task: Task) -> None:
        """Refuse values that the task's spaces cannot hold, and clip actions as it would."""
        for leaf in task.observations.leaves:
            values = self.obs[:, leaf.start : leaf.stop]
            self._require(np.isfinite(values), values, "obs", "is not finite")
            if leaf.discrete:
                valid = _is_choice(values, leaf.low.ravel(), leaf.high.ravel())
                self._require(valid, values, "obs", f"is not in {leaf.space}")
        if self.reward is not None:
            rewards = self.reward[:, None]
            self._require(np.isfinite(rewards), rewards, "reward", "is not finite")
        for head, values in zip(task.heads, task.columns(self.action), strict=True):
            span = f"{_shown(head.low)} to {_shown(head.high)}"
            if head.discrete:
                valid = _is_choice(values, head.low, head.high) | ~self.acted[:, None]
                self._require(valid, values, "action", f"is no whole number from {span}")
            else:
                margin = ROUNDING * np.where(head.bounded, head.high - head.low, 0)
                outside = (values < head.low - margin) | (values > head.high + margin)
                self._note_excess(outside, span)
                np.clip(values, head.low, head.high, out=values)

    def _require(self, valid: np.ndarray, values: np.ndarray, key: str, problem: str) -> None:
        if not valid.all():
            row, column = np.unravel_index(valid.argmin(), valid.shape)
            raise LogError(f"{self.place(int(row))}: {values[row, column]:g} {problem}", key)

    def _note_excess(self, outside: np.ndarray, span: str) -> None:
        """A controller may log its command before the actuator limits it."""
        if count := int(outside.sum(0).max()):
            row = int(outside.any(1).argmax())
            seen = f"{count:,} of {self.acted.sum():,} actions lie outside {span}"
            seen += f", first at {self.place(row)}"
            if 2 * count > self.acted.sum():
                raise LogError(f"{seen}; check the column, its unit and the bounds", "action")
            logger.warning(f"{seen}. They count as the bound.")


def _is_choice(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (values >= low) & (values <= high) & (values == np.floor(values))


def _shown(bound: np.ndarray) -> str:
    return f"{bound[0]:g}" if (bound == bound[0]).all() else str(bound.tolist())
