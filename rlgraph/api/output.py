"""Writes what a call or a command was asked for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlgraph.errors import UsageError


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
