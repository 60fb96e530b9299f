"""Checkpoints: named arrays in a safetensors file, with a JSON header. Reading one runs no code."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from safetensors.numpy import save_file

from rlgraph import spaces
from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.spec.document import Item, wrap
from rlgraph.training.files import write_atomically

FORMAT = 1
BEST, LAST = "best.safetensors", "last.safetensors"


def save(
    path: Path, experiment: Experiment, arrays: Mapping[str, np.ndarray], **progress: Any
) -> None:
    interface = experiment.interface
    header = {
        "format": FORMAT,
        "spec": experiment.spec,
        "observation_space": spaces.to_data(interface.observation_space),
        "action_space": spaces.to_data(interface.action_space),
        "time_limit": interface.time_limit,
        "progress": progress,
    }

    def write(partial: Path) -> None:
        try:
            save_file(dict(arrays), partial, {"rlgraph": json.dumps(header)})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None

    write_atomically(path, write)


@dataclass
class Checkpoint:
    path: Path
    file: Any  # kept open, so that header and arrays match although training replaces the file
    spec: dict[str, Any]
    interface: Interface
    progress: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "Checkpoint":
        try:
            file = safetensors.safe_open(path, "numpy")
            header = json.loads(file.metadata()["rlgraph"])
            if header["format"] > FORMAT:
                raise UsageError(
                    f"{path} has format {header['format']}, which is newer than this rlgraph "
                    f"reads ({FORMAT}); upgrade rlgraph"
                )
            observations, actions = (
                spaces.from_data(header[key]) for key in ("observation_space", "action_space")
            )
            interface = Interface(observations, actions, header["time_limit"])
            return cls(path, file, dict(header["spec"]), interface, dict(header["progress"]))
        except (OSError, safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
            problem = f"it is truncated, damaged or not an rlgraph checkpoint ({error})"
            raise UsageError(f"cannot read {path}: {problem}") from None

    @classmethod
    def find(cls, run: str | os.PathLike, which: str = "best") -> "Checkpoint":
        """From a run folder, or one checkpoint file. With no evaluation, best means last."""
        if which not in ("best", "last"):
            raise UsageError(f"the checkpoint is best or last, not {which!r}")
        path = Path(run)
        if os.path.isfile(path):
            if path.suffix in (".yaml", ".yml"):
                raise UsageError(f"{path} is a spec; give the run folder that rlgraph train wrote")
            return cls.open(path)
        if which == "best" and os.path.exists(path / BEST):
            return cls.open(path / BEST)
        if not os.path.exists(path / LAST):
            problem = f"{path} is no checkpoint, and no run folder with {LAST} in it"
            inner = max(path.glob(f"*/{LAST}"), default=None) if os.path.isdir(path) else None
            hint = f"; give one of its runs, such as {inner.parent}" if inner else ""
            raise UsageError(problem + hint)
        return cls.open(path / LAST)

    def arrays(self, prefixes: tuple[str, ...] = ("",)) -> dict[str, np.ndarray]:
        names = self.file.keys()
        return {name: self.file.get_tensor(name) for name in names if name.startswith(prefixes)}

    def experiment(self) -> Experiment:
        """What was trained. This makes no environment."""
        return compile_spec(self.source(), interface=self.interface)

    def source(self) -> Item:
        """Its spec, such that messages name this file."""
        return wrap(self.spec, str(self.path))

    def fill(self, arrays: Mapping[str, np.ndarray], partly: Collection[str] = ()) -> None:
        """Overwrite these arrays. Of those named in `partly`, only the first rows were saved."""
        names = set(self.file.keys())
        for name, array in arrays.items():
            stored = self.file.get_tensor(name) if name in names else None
            target = array[: len(stored)] if name in partly and stored is not None else array
            if stored is None or stored.shape != target.shape:
                raise UsageError(f"{self.path} has no array {name} of shape {list(array.shape)}")
            target[...] = stored
