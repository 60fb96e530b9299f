"""Writes a file whole or not at all."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rlgraph.errors import RunError

PARTIAL = ".partial"
BUSY_SECONDS = 10.0 if os.name == "nt" else 0.0
T = TypeVar("T")


def retry_while_busy(action: Callable[[], T]) -> T:
    """Windows denies access to a file while another process reads or replaces it."""
    deadline = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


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
        retry_while_busy(lambda: partial.replace(path))
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        discard_partial(path)


def write_folder(path: Path, write: Callable[[Path], object]) -> None:
    """A new folder, which appears only once it is whole."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        discard_partial(path)
        partial.mkdir()
        write(partial)
        retry_while_busy(lambda: partial.rename(path))
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        discard_partial(path)


def discard_partial(path: Path) -> None:
    shutil.rmtree(path.with_name(path.name + PARTIAL), ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    write_atomically(path, lambda partial: partial.write_bytes(text.encode()))
