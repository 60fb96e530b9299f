from typing import NamedTuple

import numpy as np


class Exchange(NamedTuple):
    """The arrays through which an agent and its environment take turns, a row for each copy.

    A step reads `action` and writes the rest. If it ends the episode, `next_obs` is the last
    observation and `obs` the next episode's first; otherwise they are equal.
    """

    action: np.ndarray
    obs: np.ndarray
    next_obs: np.ndarray
    reward: np.ndarray
    info: np.ndarray  # the logged values
    success: np.ndarray  # written only at an episode's end: its `is_success`, or NaN
    alive: np.ndarray  # 0 if the episode terminated
    first: np.ndarray  # 1 if `obs` begins an episode

    def of_copy(self, copy: int) -> "Exchange":
        return Exchange(*(array[copy] for array in self))
