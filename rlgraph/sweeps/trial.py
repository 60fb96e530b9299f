"""One run of a sweep, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Trial:
    spec: dict[str, Any]
    folder: Path
    checkpoint: str  # the one to score
    episodes: int | None  # to score it on; None leaves that to `evaluate`


@dataclass(frozen=True)
class Outcome:
    score: float | None = None
    steps: int | None = None
    note: str = ""
    error: str = ""
    reward_per_step: float | None = None  # if the spec names no metric and no episode ended
