"""Logged episodes, in CSV files and Minari datasets. Their readers are imported on first use."""

import importlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.data.log import Log, LogError
from rlgraph.data.settings import MINARI_ID
from rlgraph.model.task import Task
from rlgraph.spec.faults import Faults

Settings = Mapping[str, Any]


@contextmanager
def reporting(faults: Faults) -> Iterator[None]:
    """Turns what is wrong with the log into a fault of the spec."""
    try:
        yield
    except LogError as error:
        faults.add(("data", error.key), str(error))
    except OSError as error:
        faults.add(("data", "path"), f"cannot read {error.filename}: {error.strerror}")
    faults.check()


def local_dataset(name: str) -> str | None:
    """The folder of the Minari dataset with this id, if it is one."""
    if not MINARI_ID.fullmatch(name):
        return None
    from rlgraph.data.minari_logs import local_folder

    return os.path.realpath(local_folder(name))


def _reader(settings: Settings) -> Any:
    if not os.path.exists(path := settings["path"]):
        download = "; minari download fetches a dataset" * bool(re.search(r"-v\d+$", path))
        raise LogError(f"there is no file or folder {path}{download}")
    return importlib.import_module(f"{__name__}.{'minari' if os.path.isdir(path) else 'csv'}_logs")


def spaces_of(settings: Settings) -> tuple[spaces.Space, spaces.Space]:
    """The observations and actions of a log that has no environment."""
    return _reader(settings).spaces_of(settings)


def read_log(settings: Settings, task: Task) -> Log:
    log = _reader(settings).read(settings, task.observations, task.actions)
    _require_as_described(settings, task)
    log.require_fit(task)
    return log


def _require_as_described(settings: Settings, task: Task) -> None:
    """An environment or a dataset has actions of its own, which these keys must not contradict."""
    if key := next((key for key in ("actions", "action_bounds") if settings[key]), None):
        bounds = settings["action_bounds"] or [0, settings["actions"] - 1]
        own = np.concatenate([[head.low, head.high] for head in task.heads], axis=1)
        said = [np.resize(bound, task.actions.size) for bound in bounds]
        same_kind = all(head.discrete == (key == "actions") for head in task.heads)
        if not (same_kind and np.allclose(said, own)):
            raise LogError(f"the actions are {task.actions.space}; remove it", key)
