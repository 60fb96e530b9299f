"""The places in a spec that name a user's files."""

import copy
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlgraph.compiler.relocation import Relocation, pure_path
from rlgraph.data import local_dataset
from rlgraph.envs import FMU_ID
from rlgraph.spec.document import MAX_BYTES, dump
from rlgraph.user_code import file_of, location_of

Spec = dict[str, Any]
Slot = tuple[Any, Any]  # a dict or a list, and a key of it
INIT_FROM, LOG = ("train", "init_from"), ("data", "path")
# The first line of a spec that rlgraph wrote, by which it works when it is moved by itself.
WRITTEN_IN = "# Paths start from this file's folder. It was written in "
_WRITTEN_IN = re.compile(re.escape(WRITTEN_IN) + r'(".*")')


def code_slots(spec: Mapping[str, Any]) -> Iterator[tuple[tuple, Slot]]:
    """The key and the slot of each `file.py` or module that a spec names, even in short form."""
    imports, evaluate = spec.get("imports"), spec.get("evaluate")
    for i, name in enumerate(imports if isinstance(imports, list) else ()):
        if isinstance(name, str):
            yield ("imports", i), (imports, i)
    for path, section in ((("env",), spec), (("evaluate", "env"), evaluate)):
        if isinstance(section, dict):
            env = section.get("env")
            yield from _id_slot(path, section, "env", env)
            wrappers = env.get("wrappers") if isinstance(env, dict) else None
            for i, wrapper in enumerate(wrappers if isinstance(wrappers, list) else ()):
                yield from _id_slot((*path, "wrappers", i), wrappers, i, wrapper)


def _id_slot(path: tuple, holder: Any, key: Any, entry: Any) -> Iterator[tuple[tuple, Slot]]:
    if isinstance(entry, dict):
        path, holder, key, entry = (*path, "id"), entry, "id", entry.get("id")
    if isinstance(entry, str) and ":" in entry:  # Without a colon, it is Gymnasium's name.
        yield path, (holder, key)


def code_locations(spec: Mapping[str, Any]) -> list[str]:
    """Each `file.py` or module that a spec names."""
    return list(dict.fromkeys(location_of(holder[key]) for _, (holder, key) in code_slots(spec)))


def init_from(spec: Mapping[str, Any]) -> str | None:
    return (spec.get("train") or {}).get("init_from")


def log_path(spec: Mapping[str, Any]) -> str | None:
    data = spec.get("data")
    return data.get("path") if isinstance(data, dict) else data


def fmu_arguments(spec: Mapping[str, Any]) -> Iterator[tuple[str, dict]]:
    """The key of each `kwargs` whose `path` is an FMU, and that map."""
    evaluate, env_id = spec.get("evaluate"), None
    scoring = evaluate.get("env") if isinstance(evaluate, dict) else None
    for key, env in (("env.kwargs", spec.get("env")), ("evaluate.env.kwargs", scoring)):
        if isinstance(env, dict) and (env_id := env.get("id") or env_id) == FMU_ID:
            kwargs = env.get("kwargs")
            if isinstance(kwargs, dict) and isinstance(kwargs.get("path"), str):
                yield key, kwargs


def with_locations(
    spec: Spec, code: Callable[[str], str], other: Callable[[str], str] = str
) -> Spec:
    """A copy in which `code` has replaced each file or module, and `other` each other path."""
    spec = copy.deepcopy(spec)
    for _, (holder, key) in code_slots(spec):
        location = location_of(holder[key])
        holder[key] = code(location) + holder[key].removeprefix(location)
    if origin := init_from(spec):
        spec["train"]["init_from"] = other(origin)
    if log := log_path(spec):
        spec["data"]["path"] = other(log)
    for _, kwargs in fmu_arguments(spec):
        kwargs["path"] = other(kwargs["path"])
    return spec


def anchor_paths(spec: Spec, source: Path, overrides: Mapping[str, Any]) -> None:
    """Make paths absolute. `source` is the spec's file, or the folder that its paths start from."""
    for _, (holder, key) in code_slots(spec):
        holder[key] = anchor_reference(holder[key], source)
    if origin := init_from(spec):
        spec["train"]["init_from"] = _anchor_input(origin, source, ".".join(INIT_FROM) in overrides)
    for key, kwargs in fmu_arguments(spec):
        kwargs["path"] = _anchor_input(kwargs["path"], source, f"{key}.path" in overrides)
    if log := log_path(spec):
        path = _anchor_input(log, source, bool(overrides.keys() & {"data", ".".join(LOG)}))
        path = path if os.path.exists(path) else local_dataset(log) or path
        spec["data"] = (spec["data"] if isinstance(spec["data"], dict) else {}) | {"path": path}


def _anchor_input(path: str, source: Path, typed: bool) -> str:
    """A path that is typed in a command starts from where the command runs."""
    beside = _find(path, source)
    if typed or not os.path.exists(beside):
        return os.path.realpath(os.path.expanduser(path))
    return beside


def anchor_reference(reference: str, source: Path) -> str:
    """`file.py` or `file.py:name` with an absolute path. A module stays as it is."""
    location = location_of(reference)
    if not file_of(reference):
        return reference
    return _find(location, source) + reference.removeprefix(location)


def _find(path: str, source: Path) -> str:
    folder = source if os.path.isdir(source) else source.parent
    path = os.path.expanduser(path)
    plain = os.path.realpath(folder / path)
    relocation = _relocation_of(source)
    is_absolute = pure_path(path).is_absolute()
    if relocation is None or (not is_absolute and os.path.exists(plain)):
        return plain
    if not is_absolute:
        if relocation.written_in is None:
            return plain
        path = os.path.normpath(pure_path(relocation.written_in) / path)
    found = relocation.find(path)
    return os.path.realpath(found) if os.path.exists(found) else plain


def _relocation_of(source: Path) -> Relocation | None:
    """Only for a spec that rlgraph wrote: a user's own paths mean just what they say."""
    if not os.path.isfile(source):
        return None
    record = Path(os.path.realpath(source))
    with suppress(OSError, ValueError), record.open(encoding="utf-8") as file:
        if found := _WRITTEN_IN.match(file.readline(MAX_BYTES)):
            return Relocation(record, json.loads(found[1]))
    # The first release left no such line.
    companion = {"spec.yaml": "last.safetensors", "best.yaml": "sweep.json"}.get(record.name)
    return Relocation(record, None) if companion and record.with_name(companion).exists() else None


def portable(spec: Spec, folder: Path) -> Spec:
    """The resolved spec, with paths that start from `folder`."""
    start = os.path.realpath(folder)

    def relative(path: str) -> str:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            return Path(os.path.relpath(path, start)).as_posix()
        return path

    return with_locations(spec, lambda x: relative(x) if file_of(x) else x, relative)


def portable_text(spec: Spec, folder: Path) -> str:
    """The resolved spec as YAML, for a file in `folder`."""
    moved = portable(spec, folder)
    note = f"{WRITTEN_IN}{json.dumps(os.path.realpath(folder))}\n" if moved != spec else ""
    return note + dump(moved)
