"""The paths that a call is given, and the file that it is asked for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlgraph.errors import UsageError

Paths = str | os.PathLike | Iterable[str | os.PathLike]


def paths_of(given: Paths) -> list[Path]:
    if not (paths := [given] if isinstance(given, str | os.PathLike) else list(given)):
        raise UsageError("give at least one run")
    return [Path(x) for x in paths]


def write_output(path: Path, content: str | bytes, *, inputs: Iterable[Any]) -> None:
    """Write a result, but never over its inputs or the files that they depend on."""
    if os.path.exists(path):
        from rlgraph.training.inputs import protect_inputs

        protect_inputs(path, *inputs)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
