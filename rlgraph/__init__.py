"""Reinforcement-learning agents from one YAML file, trained at compiled speed on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from rlgraph import envs
from rlgraph.errors import RunError, UsageError

if TYPE_CHECKING:
    from rlgraph.api.check import check
    from rlgraph.api.diagram import diagram
    from rlgraph.api.evaluate import evaluate
    from rlgraph.api.export import export
    from rlgraph.api.metrics import metrics
    from rlgraph.api.play import play
    from rlgraph.api.plot import plot
    from rlgraph.api.record import record
    from rlgraph.api.response import response
    from rlgraph.api.sweep import sweep
    from rlgraph.api.train import train
    from rlgraph.training.policy import load

__version__ = "0.1.0"
__all__ = [
    "RunError",
    "UsageError",
    "check",
    "diagram",
    "envs",
    "evaluate",
    "export",
    "load",
    "metrics",
    "play",
    "plot",
    "record",
    "response",
    "sweep",
    "train",
]


# Functions are imported on first use, so that commands that compile nothing never load Numba.
# No module of this package may have one's name, as importing it would hide the function.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "training.policy" if name == "load" else f"api.{name}"
    return getattr(importlib.import_module(f"rlgraph.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
