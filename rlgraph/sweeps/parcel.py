"""A trial with the files that it needs, for a machine that shares no file system with this one."""

import copy
import os
import sys
import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rlgraph.envs.factory import file_of
from rlgraph.spec.document import dump
from rlgraph.sweeps.crew import Trial
from rlgraph.sweeps.folder import fingerprint
from rlgraph.training import folder as names
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.files import write_atomically, write_text
from rlgraph.views.mermaid import diagram

Files = dict[str, bytes]  # by relative path

_unpacking = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    spec: dict[str, Any]  # as it reads at home
    checkpoint: str
    code: dict[str, Files]  # by the folder that it is imported from
    origin: bytes | None  # the checkpoint of `train.init_from`
    progress: Files  # the run folder of an interrupted trial

    @classmethod
    def pack(cls, trial: Trial) -> "Parcel":
        code: dict[str, Files] = {}
        for entry in _references(trial.spec):
            if ":" in entry["id"]:
                file = file_of(entry["id"])
                root = file.parent if file else Path.cwd()
                code.setdefault(str(root), _imported_from(root))
                code[str(root)] |= {file.name: file.read_bytes()} if file else {}
        origin = trial.spec["train"]["init_from"]
        weights = Checkpoint.find(origin).path.read_bytes() if origin else None
        return cls(trial.spec, trial.checkpoint, code, weights, read_run(trial.folder))

    def unpack(self, place: Path, library: Path) -> tuple[Trial, list[str]]:
        """The trial as it reads in the empty folder `place`, and where to import from.

        The trials of a sweep share the `library`, so a process loads and compiles their code once.
        """
        spec, roots = copy.deepcopy(self.spec), {}
        for home, files in self.code.items():
            root = roots[home] = library / fingerprint(home)[:16]
            with _unpacking:
                write_files(root, {k: v for k, v in files.items() if not (root / k).exists()})
        for entry in _references(spec):
            if file := file_of(entry["id"]):
                function = entry["id"].rpartition(":")[2]
                entry["id"] = f"{roots[str(file.parent)] / file.name}:{function}"
        if self.origin:
            spec["train"]["init_from"] = str(place / "origin.safetensors")
            Path(spec["train"]["init_from"]).write_bytes(self.origin)
        write_files(place / "run", self.progress)
        relocate(place / "run", spec)
        return Trial(spec, place / "run", self.checkpoint), [str(x) for x in roots.values()]


def _references(spec: dict[str, Any]) -> list[dict[str, Any]]:
    return [spec["env"], *spec["env"]["wrappers"]]


def _imported_from(root: Path) -> Files:
    """The Python modules that making the environment, among others, has found in this folder."""
    files = {}
    for name, module in list(sys.modules.items()):
        stem, location = name.replace(".", "/"), getattr(module, "__dict__", {}).get("__file__")
        for relative in (f"{stem}.py", f"{stem}/__init__.py"):
            if location == os.path.join(root, relative) and name.partition(".")[0] != "rlgraph":
                files[relative] = Path(location).read_bytes()
    return files


def read_run(folder: Path) -> Files:
    """The checkpoint to resume from comes last, so that a folder that has it has the rest."""
    paths = [*folder.glob(f"{names.TENSORBOARD}/*"), *(folder / name for name in names.FILES)]
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in paths if x.is_file()}


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, partial(Path.write_bytes, data=content))


def relocate(folder: Path, spec: dict[str, Any]) -> None:
    """Give a run this spec, which differs from its own only in where files are."""
    for path in (folder / BEST, folder / LAST):
        if path.exists() and (stored := Checkpoint.open(path)).spec != spec:
            experiment = replace(stored.experiment(), spec=spec)
            stored.rewrite(experiment, **stored.progress)
            write_text(folder / names.SPEC, dump(spec))
            write_text(folder / names.DIAGRAM, diagram(experiment))
