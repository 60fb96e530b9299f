"""Reinforcement-learning agents from one YAML file, trained at compiled speed on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from rlgraph import envs
from rlgraph.errors import RunError, UsageError

if TYPE_CHECKING:
    from rlgraph.api.train import train
    from rlgraph.training.evaluation import evaluate
    from rlgraph.training.policy import load

__all__ = ["RunError", "UsageError", "envs", "evaluate", "load", "train"]

# Imported on first use, so that commands that compile nothing never load Numba.
_HOMES = {"evaluate": "training.evaluation", "load": "training.policy", "train": "api.train"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"rlgraph.{_HOMES[name]}"), name)
