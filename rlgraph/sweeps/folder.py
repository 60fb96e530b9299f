"""A sweep's folder, and what it remembers so that the same command can continue."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rlgraph.compiler.sources import Sources
from rlgraph.errors import UsageError
from rlgraph.sweeps import report
from rlgraph.sweeps.trial import Outcome
from rlgraph.training.checkpoint import LAST, Checkpoint
from rlgraph.training.files import write_text
from rlgraph.views.standings import RECORD

OUTCOME = "trial.json"
TRIAL_FOLDERS = "[0-9][0-9][0-9]*_seed[0-9]*"
T = TypeVar("T")


def fingerprint(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


@dataclass
class Record:
    command: str
    plan: str  # the fingerprint of its settings
    proposals: list[dict[str, float]] = field(default_factory=list)
    # The first release wrote neither of these.
    sources: Sources | None = None
    former_defaults: bool = True
    earlier_defaults: bool = True  # whether it began before records had this, with other defaults


def earlier_trials(folder: Path) -> list[Checkpoint]:
    """For each algorithm, the trial that was saved first."""
    found: dict[str, Checkpoint] = {}
    for path in sorted(folder.glob(f"{TRIAL_FOLDERS}/{LAST}"), key=os.path.getmtime):
        with suppress(UsageError):
            stored = Checkpoint.open(path)
            found.setdefault(stored.spec["algorithm"]["type"], stored)
    return list(found.values())


def files_under(path: str) -> dict[str, Path]:
    """A file or those of a folder, by their paths from the folder above."""
    files = [Path(path), *sorted(Path(path).rglob("*") if os.path.isdir(path) else ())]
    return {x.relative_to(Path(path).parent).as_posix(): x for x in files if x.is_file()}


def read_record(folder: Path) -> Record | None:
    return _read(folder / RECORD, Record, required="plan")


def write_record(folder: Path, record: Record) -> None:
    _write(folder / RECORD, record)


def require_no_results(folder: Path) -> None:
    for pattern in (*report.FILES, TRIAL_FOLDERS):
        for found in folder.glob(pattern):
            raise UsageError(f"a sweep would replace {found}; choose another --out")


def read_outcome(run: Path) -> Outcome | None:
    return _read(run / OUTCOME, Outcome, required="score")


def write_outcome(run: Path, outcome: Outcome) -> None:
    run.mkdir(exist_ok=True)
    _write(run / OUTCOME, outcome)


def _write(path: Path, fields: Any) -> None:
    write_text(path, json.dumps(vars(fields), indent=2) + "\n")


def _read(path: Path, kind: type[T], required: str) -> T | None:
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if required not in fields:
            raise ValueError(f"it has no {required}")
        return kind(**fields)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"cannot read {path}: it is damaged or not a sweep's ({error})") from None
