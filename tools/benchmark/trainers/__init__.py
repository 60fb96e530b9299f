"""One module a trainer, each with `train(workload, tick)`, which trains without end.

It calls `tick(steps, count_updates)` before the first step, and then often. `count_updates()`
reads the optimiser's own counter wherever the library shows one.
"""

from collections.abc import Callable
from typing import NamedTuple

Tick = Callable[[int, Callable[[], int]], None]


class Trainer(NamedTuple):
    title: str
    package: str
    is_peer: bool = True  # Peers run in a virtual environment of their own.


TRAINERS = {
    "rlgraph": Trainer("rlgraph", "rlgraph-agents", is_peer=False),
    "envpool": Trainer("EnvPool", "envpool", is_peer=False),
    "sb3": Trainer("Stable-Baselines3", "stable-baselines3"),
    "sb3_contrib": Trainer("SB3-Contrib", "sb3-contrib"),
    "sbx": Trainer("SBX", "sbx-rl"),
    "rejax": Trainer("rejax", "rejax"),
    "rltools": Trainer("RLtools", "rltools"),
    "pytorch": Trainer("PyTorch", "torch"),
}
