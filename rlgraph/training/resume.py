"""What a run takes over from another: all of its state, or only its weights."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.environment import file_of
from rlgraph.compiler.experiment import Experiment
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.model.node import POLICY_PREFIXES
from rlgraph.spaces import from_data, to_data
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.evaluation import policy_arrays

log = logging.getLogger("rlgraph")

# These change no weight, so a resumed run may set them anew.
FREE_KEYS = {
    ("evaluate",),
    *(("train", key) for key in ("steps", "episodes", "threads", "checkpoint_every")),
    *(("train", key) for key in ("log_every", "log_info", "tensorboard")),
}


def require_same_experiment(experiment: Experiment, checkpoint: Checkpoint) -> None:
    if "seen" not in checkpoint.progress:
        raise UsageError(f"{checkpoint.path} holds only a policy; start from it: train.init_from")
    saved = checkpoint.experiment()
    for path, was, now in _differences(saved.spec, experiment.spec, ()):
        problem = f"it is {now}, but the run to resume has {was}"
        experiment.faults.add(
            path, f"{problem}; only the budget, evaluation and logging may change"
        )
    for name in ("observation_space", "action_space"):
        was, now = (getattr(x.interface, name) for x in (saved, experiment))
        if was != from_data(to_data(now)):
            experiment.faults.add(("env", "id"), f"its {name} has changed from {was} to {now}")
    experiment.faults.check()


def _differences(was: Any, now: Any, path: tuple) -> Iterator[tuple[tuple, Any, Any]]:
    if path in FREE_KEYS or was == now:
        return
    if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        was, now = dict(enumerate(was)), dict(enumerate(now))
    if isinstance(was, dict) and isinstance(now, dict):
        for key in {**was, **now}:
            yield from _differences(was.get(key), now.get(key), (*path, key))
    elif not _has_moved(path, was, now):
        yield path, was, now


def _has_moved(path: tuple, was: Any, now: Any) -> bool:
    """Whether a user's file is gone from its old folder, and named alike in another."""
    if not (isinstance(was, str) and isinstance(now, str)):
        return False
    is_code = path[0] == "env" and path[-1] == "id"
    old = file_of(was) if is_code else Path(was) if path == ("train", "init_from") else None
    return old is not None and not old.exists() and Path(was).name == Path(now).name


def start_from(origin: str, experiment: Experiment, machine: Machine) -> None:
    """Take the weights of the blocks that the other run has too, by name."""
    faults, key = experiment.faults, ("train", "init_from")
    try:
        stored = Checkpoint.find(origin).arrays(POLICY_PREFIXES)
    except UsageError as error:
        faults.add(key, str(error))
        faults.check()
    taken, fresh = {}, {}
    for name, array in policy_arrays(machine.arrays).items():
        block = name.removeprefix("twin/").split("/", 1)[1].rsplit("/", 2)[0]
        source = stored.get(name, stored.get(name.removeprefix("twin/")))
        if source is None:
            fresh[block] = True
        elif source.shape == array.shape:
            array[...], taken[block] = source, True
        else:
            shapes = f"{list(source.shape)} there and {list(array.shape)} here"
            faults.add(key, f"{name} is {shapes}; rename the block {block} to start it afresh")
    if not taken and not faults.found:
        faults.add(key, "that run has no block with weights that is named like one here")
    faults.check()
    for variable in machine.variables.values():
        if variable.starts_as is not None:
            np.copyto(machine[variable], machine[variable.starts_as])
    rest = f"; new weights in {', '.join(fresh)}" if fresh else ""
    log.info(f"Starting {', '.join(taken)} from {origin}{rest}.")
