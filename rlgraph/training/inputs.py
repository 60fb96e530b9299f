"""Keeps a command from writing over a file that it, or the run that it was given, depends on."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlgraph.compiler.references import anchor_paths, init_from, log_path
from rlgraph.compiler.sources import files_of, sources_of
from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.folder import METRICS, SPEC, SUMMARY

# What a run or a sweep cannot make again. Its pictures may be replaced.
RECORDS = {SPEC, METRICS, SUMMARY, BEST, LAST}
SWEEP_RECORDS = {"sweep.json", "trial.json", "trials.csv", "results.csv", "best.yaml"}
Input = str | os.PathLike | Mapping[str, Any]


def protect_inputs(output: str | os.PathLike, *inputs: Input) -> None:
    """Refuse an output that is one of the inputs' files, under any name. No user code runs.

    An input is a run, a folder of runs, a checkpoint, a spec file, a resolved spec or another file.
    """
    if not os.path.isfile(output):
        return
    for given in inputs:
        for file in _files(given):
            with suppress(OSError, ValueError):
                if os.path.samefile(file, output):
                    whose = "the spec" if isinstance(given, Mapping) else os.fspath(given)
                    role = "is an input" if file == Path(whose) else f"is needed by {whose}"
                    raise UsageError(f"{output} {role}; choose another name for the output")


def _files(given: Input) -> Iterator[Path]:
    seen: set[Path] = set()
    if isinstance(given, Mapping):
        yield from _named_by(given, Path(), seen)
    elif os.path.isdir(given):
        for folder, _, names in os.walk(Path(given)):
            if LAST in names or "sweep.json" in names or {SPEC, METRICS} <= set(names):
                for name in sorted((RECORDS | SWEEP_RECORDS).intersection(names)):
                    yield from _with_dependencies(Path(folder, name), seen)
    else:
        yield from _with_dependencies(path := Path(given), seen)
        if os.path.exists(path.parent / LAST) and path.suffix == ".safetensors":
            yield from (path.parent / name for name in RECORDS)


def _with_dependencies(file: Path, seen: set[Path]) -> Iterator[Path]:
    yield file
    if file.suffix in (".csv", ".json") or file in seen:
        return
    seen.add(file)
    with suppress(UsageError):
        stored = Checkpoint.open(file)
        yield from files_of(stored.sources or {})
        yield from _named_by(stored.spec, file.parent, seen)
        return
    with suppress(UsageError, AttributeError, TypeError):  # It may be no spec, or a faulty one.
        spec = document.read(file).plain()
        anchor_paths(spec, file, {})
        yield from _named_by(spec, file.parent, seen)


def _named_by(spec: Mapping[str, Any], folder: Path, seen: set[Path]) -> Iterator[Path]:
    sources = sources_of(spec)
    yield from files_of(sources)
    if origin := init_from(spec):
        for file in (Path(origin), Path(origin, BEST), Path(origin, LAST)):
            yield from _with_dependencies(file, seen)  # such as the log of a clone
    if log := log_path(spec):
        yield from (Path(log), *Path(log).glob("data/*"))
    # An argument of the environment may name a data file.
    places = {Path(), folder, *(Path(code["folder"]) for code in sources.values())}
    for text in _texts([spec.get("env"), spec.get("evaluate")]):
        yield from (place / text for place in places)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
