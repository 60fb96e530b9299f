"""Checkpoints: named arrays in a safetensors file, with a JSON header. Reading one runs no code.

The header holds a checksum of each array and one of itself, so a reader checks only what it reads.
"""

import json
import logging
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from safetensors.numpy import save_file

from rlgraph import spaces
from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.compiler.references import fmu_arguments, init_from, log_path
from rlgraph.compiler.relocation import Relocation
from rlgraph.compiler.sources import Sources, edit_notice, edited, relocated, sources_of
from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.spec.document import Item, wrap
from rlgraph.training.files import retry_while_busy, write_atomically

FORMAT = 2
BEST, LAST = "best.safetensors", "last.safetensors"
# These arrays may be huge and only resuming needs them, so they are read on demand.
EXPERIENCE = ("replay/", "rollout/")
# Training never saves a NaN or an infinity in these.
LEARNED = ("network/", "twin/", "preprocess/", "target/", "optimizer/", "trace/", "log_ent_coef")
MALFORMED = (
    OSError,
    safetensors.SafetensorError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)
Header = dict[str, Any]


class DamagedCheckpoint(UsageError):
    """The file is not as rlgraph wrote it."""


def save(
    path: Path, experiment: Experiment, arrays: Mapping[str, np.ndarray], **progress: Any
) -> None:
    write_file(path, _header(path, FORMAT, experiment, progress), arrays)


def _header(path: Path, format: int, experiment: Experiment, progress: Mapping[str, Any]) -> Header:
    interface = experiment.interface
    return {
        "format": format,
        **_provenance(experiment.spec, experiment.sources, os.path.realpath(path.parent)),
        "observation_space": spaces.to_data(interface.observation_space),
        "action_space": spaces.to_data(interface.action_space),
        "time_limit": interface.time_limit,
        "progress": progress,
    }


def _provenance(spec: dict[str, Any], sources: Sources, folder: str) -> Header:
    names_files = sources or init_from(spec) or log_path(spec) or any(fmu_arguments(spec))
    return {
        "spec": spec,
        "sources": sources,
        "folder": folder if names_files else None,
    }


def write_file(path: Path, header: Header, arrays: Mapping[str, np.ndarray]) -> None:
    # safetensors ignores strides.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = header | {"arrays": {name: _array_checksum(arrays[name]) for name in sorted(arrays)}}
    header["checksum"] = _header_checksum(header)

    def write(partial: Path) -> None:
        try:
            save_file(dict(arrays), partial, {"rlgraph": json.dumps(header)})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None

    write_atomically(path, write)


def _array_checksum(array: np.ndarray) -> int:
    form = f"{array.dtype.name}{list(array.shape)}"
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, zlib.crc32(form.encode()))


def _header_checksum(header: Header) -> int:
    return zlib.crc32(json.dumps({k: v for k, v in header.items() if k != "checksum"}).encode())


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """Open only briefly: on Windows, an open file cannot be replaced by the run that writes it."""
    try:
        with retry_while_busy(lambda: safetensors.safe_open(path, "numpy")) as file:
            yield file
    except PermissionError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    except MALFORMED as error:
        problem = f"it is truncated, damaged or not an rlgraph checkpoint ({error})"
        raise DamagedCheckpoint(f"cannot read {path}: {problem}") from None


def _read_header(path: Path, file: Any) -> Header:
    header = json.loads(text := file.metadata()["rlgraph"])
    if header["format"] > FORMAT:
        raise UsageError(
            f"{path} has format {header['format']}, which is newer than this rlgraph "
            f"reads ({FORMAT}); upgrade rlgraph"
        )
    if header["format"] != 1 or "checksum" in header:
        if header.get("checksum") != _header_checksum(header) or text != json.dumps(header):
            raise ValueError("its header does not match its checksum")
        if header["arrays"].keys() != set(file.keys()):
            raise ValueError("its arrays are not those that its header lists")
    return header


def _read_array(file: Any, header: Header, name: str) -> np.ndarray:
    array = file.get_tensor(name)
    if "arrays" in header and _array_checksum(array) != header["arrays"][name]:
        raise ValueError(f"{name} does not match its checksum")
    if name.startswith(LEARNED) and not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return array


@dataclass
class Checkpoint:
    """A snapshot: all but the experience is read at once, so training may replace the file."""

    path: Path
    format: int  # says how the arrays are laid out
    spec: dict[str, Any]  # with the paths at which the user's files are now
    sources: Sources | None  # as they were in training; the first release recorded none
    interface: Interface
    progress: dict[str, Any]
    names: list[str]  # of the stored arrays
    _header: Header
    _loaded: dict[str, np.ndarray]

    @classmethod
    def open(cls, path: Path) -> "Checkpoint":
        with _reading(path) as file:
            header, names = _read_header(path, file), file.keys()
            observations, actions = (
                spaces.from_data(header[key]) for key in ("observation_space", "action_space")
            )
            relocation = Relocation(Path(os.path.realpath(path)), header.get("folder"))
            spec, sources = relocated(dict(header["spec"]), header.get("sources", {}), relocation)
            if header["format"] == 1:  # Null then meant no mask, even with `action_masks()`.
                spec["env"]["action_mask"] = spec["env"]["action_mask"] or False
            if spec["algorithm"]["type"] == "sac":  # A run from before it had this key added none.
                spec["algorithm"] = spec["algorithm"] | {"noise": spec["algorithm"].get("noise")}
            return cls(
                path=path,
                format=header["format"],
                spec=spec,
                sources=sources if "sources" in header else None,
                interface=Interface(observations, actions, header["time_limit"]),
                progress=dict(header["progress"]),
                names=names,
                _header=header,
                _loaded={
                    x: _read_array(file, header, x) for x in names if not x.startswith(EXPERIENCE)
                },
            )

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

    def array(self, name: str) -> np.ndarray:
        if name in self._loaded:
            return self._loaded[name].copy()
        if name not in self.names:
            raise UsageError(f"{self.path} has no array {name}")
        with _reading(self.path) as file:
            if _read_header(self.path, file) != self._header:
                raise UsageError(f"{self.path} was replaced while it was being read; try again")
            return _read_array(file, self._header, name)

    def arrays(self, prefixes: tuple[str, ...] = ("",)) -> dict[str, np.ndarray]:
        return {name: self.array(name) for name in self.names if name.startswith(prefixes)}

    def fill(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Overwrite these arrays."""
        for name, array in arrays.items():
            stored = self.array(name) if name in self.names else None
            if stored is None or stored.shape != array.shape:
                raise UsageError(f"{self.path} has no array {name} of shape {list(array.shape)}")
            array[...] = stored

    def experiment(self) -> Experiment:
        """What was trained. This makes no environment."""
        return compile_spec(self.source(), interface=self.interface)

    def source(self) -> Item:
        """Its spec, such that messages name this file."""
        return wrap(self.spec, str(self.path))

    def edited_sources(self, experiment: Experiment) -> list[Path]:
        """The experiment's source files that are not as they were when this was saved."""
        return [] if self.sources is None else edited(self.sources, sources_of(experiment.spec))

    def warn_of_edited_imports(self) -> None:
        """They define the user's layers, so the weights may now mean something else."""
        now = sources_of({"imports": self.spec.get("imports", [])})
        if self.sources and (files := edited(self.sources, now)):
            logging.getLogger("rlgraph").warning(
                f"{edit_notice(files)} after this policy was trained. It uses the new code, so it "
                "may act otherwise and its stored score may not hold."
            )

    def relabel(self, spec: dict[str, Any], sources: Sources, folder: str) -> None:
        """Save it again for use in `folder`, where the same user's files have other paths."""
        write_file(self.path, self._header | _provenance(spec, sources, folder), self.arrays())

    def rewrite(self, experiment: Experiment, **progress: Any) -> None:
        """Save the same arrays, in the format that they have, under a new header."""
        write_file(self.path, _header(self.path, self.format, experiment, progress), self.arrays())
