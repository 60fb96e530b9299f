"""What a run takes over from another: all of its state, or only its weights."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlgraph.compiler.experiment import Experiment
from rlgraph.envs.factory import file_of
from rlgraph.errors import UsageError
from rlgraph.spaces import from_data, to_data
from rlgraph.training.checkpoint import Checkpoint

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
