"""A run's folder, which one process at a time may write."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from rlgraph.errors import UsageError
from rlgraph.training.checkpoint import BEST, LAST
from rlgraph.training.files import discard_partial

SPEC, METRICS, SUMMARY = "spec.yaml", "metrics.csv", "summary.json"
DIAGRAM, CURVES, TENSORBOARD, LOCK = "diagram.mmd", "curves.png", "tensorboard", ".lock"
# A checkpoint goes last, so that a folder that is being cleared still counts as a run.
FILES = (SUMMARY, CURVES, METRICS, DIAGRAM, SPEC, BEST, LAST)


def new_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        if not os.path.lexists(folder):
            try:
                folder.mkdir(parents=True)
            except FileExistsError:  # Another process was quicker.
                continue
            except OSError as error:
                raise UsageError(f"cannot make {folder}: {error.strerror}; give --out") from None
            break
    return folder


@contextmanager
def claim(folder: Path, resume: bool, overwrite: bool) -> Iterator[None]:
    """Hold the folder. The lock is the system's, so a killed process leaves none behind."""
    lock = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(f"another process is writing {folder}; choose another --out") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        found = [name for name in FILES if (folder / name).exists()]
        if folders := [name for name in found if (folder / name).is_dir()]:
            raise UsageError(f"{folder / folders[0]} is a folder; choose another --out")
        if found and not (overwrite or (resume and LAST in found)):
            remedy = "--resume to continue it, " * (LAST in found) + "--overwrite to replace it"
            raise UsageError(f"{folder} holds a run ({found[-1]}); give {remedy}, or another --out")
        for name in FILES:
            discard_partial(folder / name)
        yield
    finally:
        lock.release()


def clear(folder: Path) -> None:
    """Delete what a run writes, and nothing else."""
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    for events in (folder / TENSORBOARD).glob("events.out.tfevents.*"):
        events.unlink()
