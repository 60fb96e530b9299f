"""A sweep's folder, and what it remembers so that the same command can continue."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlgraph.errors import UsageError
from rlgraph.sweeps import report
from rlgraph.sweeps.crew import Outcome
from rlgraph.training.checkpoint import LAST
from rlgraph.training.files import write_text
from rlgraph.training.folder import claim

RECORD, OUTCOME = "sweep.json", "trial.json"


def fingerprint(plan: Any) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()


class SweepFolder:
    def __init__(self, path: Path, plan: str, command: str) -> None:
        self.path = path
        self.record: dict[str, Any] = {"command": command, "plan": plan, "proposals": []}

    @contextmanager
    def held(self) -> Iterator[None]:
        if (self.path / LAST).exists():
            raise UsageError(f"{self.path} holds a run; choose another --out")
        with claim(self.path, resume=False, overwrite=True):
            if (self.path / RECORD).exists():
                self._continue(_read(self.path / RECORD, self.record.keys()))
            else:
                self._begin()
            yield

    def _begin(self) -> None:
        for pattern in (*report.FILES, "[0-9][0-9][0-9]*_seed[0-9]*"):
            for found in self.path.glob(pattern):
                raise UsageError(f"a sweep would replace {found}; choose another --out")
        self.save()

    def _continue(self, stored: dict[str, Any]) -> None:
        if stored["plan"] != self.record["plan"]:
            raise UsageError(
                f"{self.path} holds a different sweep ({stored['command']}, with the spec as it "
                "was then); only --seeds and --trials may change, so choose another --out"
            )
        self.record = stored

    def save(self) -> None:
        write_text(self.path / RECORD, json.dumps(self.record, indent=2) + "\n")


def read_outcome(run: Path) -> Outcome | None:
    path = run / OUTCOME
    return Outcome(**_read(path, vars(Outcome()).keys())) if path.exists() else None


def write_outcome(run: Path, outcome: Outcome) -> None:
    run.mkdir(exist_ok=True)
    write_text(run / OUTCOME, json.dumps(vars(outcome), indent=2) + "\n")


def _read(path: Path, keys: Any) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        return {key: stored[key] for key in keys}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"cannot read {path}: it is damaged or not a sweep's ({error})") from None
