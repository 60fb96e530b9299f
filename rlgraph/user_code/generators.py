"""Seeds `np.random` and `random` for a user's code, without disturbing the calling program."""

import random
from typing import Any

import numpy as np

State = tuple[Any, Any]


class GlobalGenerators:
    """Within `with`, both generators follow `seed`, going on from where the last block left off."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._own: State | None = None

    def seed(self) -> None:
        # Both are Mersenne Twisters, which would repeat each other if seeded alike.
        np.random.seed(self._seed % 2**32)
        random.seed(f"rlgraph {self._seed}")

    def __enter__(self) -> None:
        self._callers = _state()
        if self._own:
            _restore(self._own)
        else:
            self.seed()

    def __exit__(self, *_: object) -> None:
        self._own = _state()
        _restore(self._callers)


def _state() -> State:
    state: Any = np.random.get_state(legacy=False)
    if "key" in state["state"]:  # NumPy reads a list back many times faster than an array.
        state["state"]["key"] = state["state"]["key"].tolist()
    return state, random.getstate()


def _restore(state: State) -> None:
    np.random.set_state(state[0])
    random.setstate(state[1])
