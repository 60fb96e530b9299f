"""What is measured, and how the measurements are stored: one JSON file for each entry."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gymnasium

from rlgraph.training.files import write_text

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
DATA = DOCS / "data" / "results"
EPISODES = 100  # Each score is the mean of these, reset with seeds 0, 1, 2 …


class Reference(NamedTuple):
    """Somebody else's score, to show beside ours."""

    score: float
    source: str


def solved(task: str) -> Reference:
    return Reference(gymnasium.spec(task).reward_threshold, "Gymnasium")


@dataclass(frozen=True)
class Entry:
    """A spec to train on each seed, and to score on fresh episodes."""

    name: str
    spec: str | Mapping[str, Any]  # a path from the project's root, or the spec itself
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seeds: Sequence[int] = range(5)
    reference: Reference | None = None
    title: str = ""  # by default the name
    probe: Callable[[Any], dict[str, Any]] | None = None  # more figures from each finished Run
    package: str = ""  # one that it needs and no extra installs


@dataclass(frozen=True)
class Baseline:
    """Figures that need no training, such as a random policy's score."""

    name: str
    measure: Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Result:
    """A run holds seed, score, error (the standard error), steps, episodes, best_steps,
    seconds, the curves `training` and `evaluations`, and the probe's figures.
    """

    entry: Entry
    runs: list[dict[str, Any]]

    @property
    def title(self) -> str:
        return self.entry.title or self.entry.name

    def each(self, key: str) -> list[Any]:
        return [run[key] for run in self.runs]

    def median(self, key: str = "score") -> float:
        return median(self.each(key))

    @property
    def seeds_below_reference(self) -> int:
        """Those that fall short by more than two standard errors."""
        mark = self.entry.reference.score
        return sum(run["score"] + 2 * run["error"] < mark for run in self.runs)

    @property
    def complete(self) -> bool:
        return self.each("seed") == list(self.entry.seeds)


def read(name: str) -> dict[str, Any]:
    """An entry's runs by seed, or a baseline's figures; empty if it was never measured."""
    path = DATA / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write(name: str, records: Mapping[str, Any]) -> None:
    """One record a line, which keeps the files short and their diffs readable."""
    lines = (
        f"{json.dumps(key)}: {json.dumps(record, separators=(',', ':'))}"
        for key, record in sorted(_rounded(records).items())
    )
    DATA.mkdir(parents=True, exist_ok=True)
    write_text(DATA / f"{name}.json", "{\n" + ",\n".join(lines) + "\n}\n")


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(x) for x in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def load(entries: Sequence[Entry | Baseline]) -> dict[str, Any]:
    """By name, a Result for each entry and the figures of each baseline that has been measured."""
    results: dict[str, Any] = {}
    for entry in entries:
        stored = read(entry.name)
        if isinstance(entry, Baseline):
            results |= {entry.name: stored} if stored else {}
        elif runs := [stored[str(seed)] for seed in entry.seeds if str(seed) in stored]:
            results[entry.name] = Result(entry, runs)
    return results
