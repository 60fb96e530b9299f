"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from rlgraph.errors import RunError

PARTIAL = ".partial"


def write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    """Whenever the process dies or the disk fills, `path` holds its old content or the new."""
    # A folder, so that a writer's own temporary files go with it, at the latest the next time.
    workshop = path.with_name(path.name + PARTIAL)
    partial = workshop / path.name
    try:
        discard_partial(path)
        workshop.mkdir()
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors would let only the owner read it.
        write(partial)
        partial.chmod(usual_mode)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        discard_partial(path)


def discard_partial(path: Path) -> None:
    shutil.rmtree(path.with_name(path.name + PARTIAL), ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    write_atomically(path, lambda partial: partial.write_bytes(text.encode()))
