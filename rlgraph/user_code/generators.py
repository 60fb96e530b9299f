"""Seeds `np.random` and `random` for a user's code, without disturbing the calling program."""

import random
from typing import Any

import numpy as np

State = tuple[Any, Any]


class GlobalGenerators:
    """Within `with`, both generators follow `seed`, going on from where the last block left off.

    Entering and leaving take about 0.1 ms. A block within another of the same object is free.
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._depth = seed, 0
        self._own: State | None = None

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        self._callers = _state()
        if self._own:
            _restore(self._own)
        else:
            seed_globals(2**32 - 1 - self._seed)  # far from the small seeds of episodes

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._own = _state()
            _restore(self._callers)


def seed_globals(seed: int) -> None:
    # Both are Mersenne Twisters, which would repeat each other if seeded alike.
    np.random.seed(seed % 2**32)
    random.seed(f"rlgraph {seed}")


def _state() -> State:
    state: Any = np.random.get_state(legacy=False)
    if "key" in state["state"]:  # NumPy reads a list back many times faster than an array.
        state["state"]["key"] = state["state"]["key"].tolist()
    return state, random.getstate()


def _restore(state: State) -> None:
    np.random.set_state(state[0])
    random.setstate(state[1])
