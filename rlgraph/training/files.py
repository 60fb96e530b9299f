"""Writes a file whole or not at all."""

import os
from collections.abc import Callable
from pathlib import Path

from rlgraph.errors import RunError

PARTIAL = ".partial"


def write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    """Whenever the process dies or the disk fills, `path` holds its old content or the new."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        write(partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    write_atomically(path, lambda partial: partial.write_bytes(text.encode()))
