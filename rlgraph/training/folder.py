"""A run's folder, which one process at a time may write."""

import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from rlgraph.errors import RunError, UsageError
from rlgraph.training.checkpoint import BEST, LAST
from rlgraph.training.files import discard_partial, retry_while_busy

SPEC, METRICS, SUMMARY = "spec.yaml", "metrics.csv", "summary.json"
DIAGRAM, CURVES, TENSORBOARD, LOCK = "diagram.mmd", "curves.png", "tensorboard", ".lock"
# What `plot`, `play` and `response` write there by default.
PICTURES = PLOT, GIF, RESPONSE = "overview.png", "play.gif", "response.png"
DIVERGENCE = "diverged.json"  # the health of a run at the step where it diverged
EVENTS_SUFFIX = ".rlgraph"
# A checkpoint goes last, so that a folder that is being cleared still counts as a run.
FILES = (DIVERGENCE, SUMMARY, CURVES, METRICS, DIAGRAM, SPEC, BEST, LAST)
# What the start of a file holds if a run wrote it. A user may have files of the same names.
SIGNATURES = {
    LAST: rb'"rlgraph"',
    BEST: rb'"rlgraph"',
    METRICS: rb"\Astep,episodes,updates,return,length,reward_per_step,",
}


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
def lock(folder: Path) -> Iterator[None]:
    """Hold the folder. The lock is the system's, so a killed process leaves none behind."""
    held = filelock.FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held.acquire()
    except filelock.Timeout:
        raise UsageError(f"another process is writing {folder}; choose another --out") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        held.release()


@contextmanager
def claim(folder: Path, resume: bool, overwrite: bool) -> Iterator[bool]:
    """Hold a folder in which a run may be written, and say whether it has one already."""
    with lock(folder):
        found = [name for name in (*PICTURES, *FILES) if os.path.lexists(folder / name)]
        if folders := [name for name in found if (folder / name).is_dir()]:
            raise UsageError(f"{folder / folders[0]} is a folder; choose another --out")
        if foreign := _foreign(folder, found):
            raise UsageError(
                f"the run would write over {folder / foreign}, which no run wrote; "
                "move it, or choose another --out"
            )
        if found and not (overwrite or (resume and LAST in found)):
            remedy = "--resume to continue it, " * (LAST in found) + "--overwrite to replace it"
            raise UsageError(f"{folder} holds a run ({found[-1]}); give {remedy}, or another --out")
        for name in FILES:
            discard_partial(folder / name)
        yield bool(found)


def _foreign(folder: Path, found: list[str]) -> str | None:
    """One of these files that is the user's own."""
    ours = [x for x in SIGNATURES if re.search(SIGNATURES[x], _read(folder / x, 100))]
    if found and not ours:
        return found[-1]
    if SPEC in found and not _is_resolved(_read(folder / SPEC)):
        return SPEC
    return None


def _is_resolved(spec: bytes) -> bool:
    """People leave most keys out. A run writes them all, though their values may be edited."""
    keys = (b"version", b"preprocess", b"checkpoint_every", b"log_every", b"init_from")
    return all(key + b":" in spec for key in keys)


def _read(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def event_files(folder: Path) -> list[Path]:
    """A run's TensorBoard logs. The first release ended their names with the first step."""
    found = (folder / TENSORBOARD).glob("events.out.tfevents.*")
    return [x for x in found if re.fullmatch(rf"\{EVENTS_SUFFIX}|\.[1-9]\d*", x.suffix)]


def set_best_aside(folder: Path, steps: int) -> Path:
    """It no longer counts as the run's best, but is not ours to delete."""
    kept = folder / f"best-until-{steps}.safetensors"
    retry_while_busy(lambda: (folder / BEST).replace(kept))
    return kept


def clear(folder: Path, keep: tuple[str, ...] = ()) -> None:
    """Delete what a run and the commands that show it write, and nothing else."""
    pattern = r"best-until-\d+\.safetensors"
    earlier = [x for x in folder.glob("best-until-*") if re.fullmatch(pattern, x.name)]
    named = [folder / name for name in (*PICTURES, *FILES) if name not in keep]
    for path in (*earlier, *event_files(folder), *named):
        remove(path)
    with suppress(OSError):  # It is missing, or holds the user's own logs.
        (folder / TENSORBOARD).rmdir()


def remove(path: Path) -> None:
    try:
        retry_while_busy(lambda: path.unlink(missing_ok=True))
    except OSError as error:
        raise RunError(f"cannot remove {path}: {error.strerror}") from None
