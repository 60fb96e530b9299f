"""A trial with the files that it needs, for a machine that shares no file system with this one."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rlgraph.compiler.references import (
    fmu_arguments,
    init_from,
    log_path,
    portable_text,
    with_locations,
)
from rlgraph.compiler.relocation import pure_path
from rlgraph.compiler.sources import Sources, files_of, sources_of
from rlgraph.sweeps.folder import files_under, fingerprint
from rlgraph.sweeps.trial import Trial
from rlgraph.training import folder as names
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.files import write_atomically, write_text
from rlgraph.user_code import file_of

Files = dict[str, bytes]  # by relative path

_unpacking = threading.Lock()


@dataclass(frozen=True)
class TrialBundle:
    spec: dict[str, Any]  # this and the paths below are those of the machine that packs it
    checkpoint: str
    episodes: int | None
    folder: str
    spec_text: str  # for the run's spec.yaml
    sources: Sources
    code: dict[str, Files]  # by the file or module that the spec names
    origin: bytes | None  # the checkpoint of `train.init_from`
    progress: Files  # the run folder of an interrupted trial

    @classmethod
    def pack(cls, trial: Trial) -> "TrialBundle":
        sources, code = sources_of(trial.spec), {}
        for location, source in sources.items():
            folder = Path(source["folder"])
            # A package from elsewhere on the path may be more than its Python files.
            if file_of(location) or folder == Path.cwd().resolve():
                files = files_of({location: source})
                code[location] = {x.relative_to(folder).as_posix(): x.read_bytes() for x in files}
        origin = init_from(trial.spec)
        return cls(
            spec=trial.spec,
            checkpoint=trial.checkpoint,
            episodes=trial.episodes,
            folder=os.path.realpath(trial.folder),
            spec_text=portable_text(trial.spec, trial.folder),
            sources=sources,
            code=code,
            origin=Checkpoint.find(origin).path.read_bytes() if origin else None,
            progress=read_run(trial.folder),
        )

    def unpack(self, place: Path, library: Path, inputs: Mapping[str, Files]) -> Trial:
        """The trial as it reads in the empty folder `place`.

        The trials of a sweep share the `library`, so a process loads and compiles their code once.
        """

        def shared(key: str, files: Files) -> Path:
            root = library / fingerprint(key)[:16]
            with _unpacking:
                write_files(root, {k: v for k, v in files.items() if not (root / k).exists()})
            return root

        def moved(path: str) -> str:
            return str(
                shared(path, inputs[path]) / pure_path(path).name if path in inputs else origin
            )

        def unpacked(location: str) -> str:
            if location not in self.code:
                return location
            root = shared(self.sources[location]["folder"], self.code[location])
            return str(root / pure_path(location).name)

        origin, folder = place / "origin.safetensors", place / "run"
        if self.origin:
            origin.write_bytes(self.origin)
        spec = with_locations(self.spec, unpacked, moved)
        write_files(folder, self.progress)
        for stored in _checkpoints(folder):
            stored.relabel(spec, sources_of(spec), str(folder))
        return Trial(spec, folder, self.checkpoint, self.episodes)

    def collect(self, trial: Trial) -> Files:
        """The files of the unpacked trial, with the paths of the machine that packed it."""
        for stored in _checkpoints(trial.folder):
            stored.relabel(self.spec, self.sources, self.folder)
            write_text(trial.folder / names.SPEC, self.spec_text)
        return read_run(trial.folder)


def input_paths(spec: dict[str, Any]) -> list[str]:
    """The log and the FMUs that a spec names. They may be large, so they travel once a sweep."""
    fmus = [kwargs["path"] for _, kwargs in fmu_arguments(spec)]
    return [path for path in (log_path(spec), *fmus) if path]


def read_input(path: str) -> Files:
    return {name: file.read_bytes() for name, file in files_under(path).items()}


def _checkpoints(folder: Path) -> list[Checkpoint]:
    return [Checkpoint.open(folder / name) for name in (BEST, LAST) if (folder / name).exists()]


def read_run(folder: Path) -> Files:
    """The checkpoint to resume from comes last, so that a folder that has it has the rest."""
    paths = [*folder.glob(f"{names.TENSORBOARD}/*"), *(folder / name for name in names.FILES)]
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in paths if x.is_file()}


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, partial(Path.write_bytes, data=content))
