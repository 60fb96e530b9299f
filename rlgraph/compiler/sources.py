"""The user's source files behind a spec, with digests that show later whether they were edited."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, TypedDict

from rlgraph import user_code
from rlgraph.compiler.references import code_locations, with_locations
from rlgraph.compiler.relocation import Relocation, pure_path


class Code(TypedDict):
    """One file or module that a spec names, and what it imports from its folder."""

    folder: str
    digests: dict[str, str]  # by relative path; the named file or its package comes first
    also_loaded: list[str]  # from that folder, perhaps by other code in the process


Sources = dict[str, Code]  # by the file or module, as the spec names it


def digest(file: Path) -> str:
    """Git may change line endings, which is no edit."""
    try:
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    except OSError:
        return "missing"


def sources_of(*specs: Mapping[str, Any]) -> Sources:
    """As they are now. Installed packages are left out, and nothing is imported."""
    found = {}
    for location in dict.fromkeys(x for spec in specs for x in code_locations(spec)):
        if (files := user_code.sources(location)) and (folder := user_code.folder_of(location)):
            names = {
                file: file.relative_to(folder).as_posix()
                for file in user_code.loaded_sources(location)
                if file.is_relative_to(folder)
            }
            found[location] = Code(
                folder=str(folder),
                digests={names[file]: digest(file) for file in files},
                also_loaded=[name for file, name in names.items() if file not in files],
            )
    return found


def files_of(sources: Sources) -> list[Path]:
    codes = sources.values()
    return [Path(x["folder"], name) for x in codes for name in (*x["digests"], *x["also_loaded"])]


def edited(before: Sources, now: Sources) -> list[Path]:
    """The files whose text is not what it was, wherever their folders now lie."""
    files = set()
    for location, code in now.items():
        match = max(before, key=partial(_shared_ending, location), default=None)
        known = before[match]["digests"].items() if match else ()
        files |= {Path(code["folder"], x[0]) for x in code["digests"].items() if x not in known}
    return sorted(files)


def edit_notice(files: Sequence[Path]) -> str:
    return f"{', '.join(x.name for x in files)} {'were' if files[1:] else 'was'} edited"


def _shared_ending(one: str, other: str) -> int:
    """How many names two paths have in common, from their ends."""
    pairs = zip(pure_path(one).parts[::-1], pure_path(other).parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def relocated(
    spec: dict[str, Any], sources: Sources, relocation: Relocation
) -> tuple[dict[str, Any], Sources]:
    """A stored spec and its sources, with the paths at which the user's files are now."""
    moved: Sources = {}

    def move(location: str) -> str:
        code = sources.get(location)
        if user_code.file_of(location):
            location = str(relocation.find(location))
            folder = Path(location).parent
        elif code:
            top = next(iter(code["digests"])).partition("/")[0]
            folder = relocation.find(str(pure_path(code["folder"]) / top)).parent
            location = pure_path(location).name
            if os.path.exists(folder / top) and user_code.folder_of(location) != folder:
                location = str(folder / location)
        if code:
            moved[location] = {**code, "folder": str(folder)}
        return location

    return with_locations(spec, move, lambda run: str(relocation.find(run))), moved
