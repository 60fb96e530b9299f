"""What an export says about itself: its run, its sample time and its signals."""

import json
from dataclasses import dataclass, field

from rlgraph.spaces import Leaf
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint


@dataclass(frozen=True)
class Member:
    """A stretch of one of the arrays that an export exchanges."""

    vector: str
    start: int
    stop: int
    name: str  # the user's text, or empty
    meaning: str

    def __str__(self) -> str:
        name = f"{json.dumps(self.name)}  " if self.name else ""
        return f"{self.vector}[{self.start}:{self.stop}]  {name}{self.meaning}"


@dataclass(frozen=True)
class Description:
    notes: list[str]  # lines of ASCII
    sample_time: float | None = None
    signals: dict[str, list[Member]] = field(default_factory=dict)  # where each value has a name

    def members(self, vector: str, leaves: list[Leaf]) -> list[Member]:
        if leaves and vector in self.signals:
            return self.signals[vector]
        return [Member(vector, x.start, x.stop, x.name, _kind(x)) for x in leaves]


def describe(checkpoint: Checkpoint) -> Description:
    return Description([_origin(checkpoint)])


def _origin(checkpoint: Checkpoint) -> str:
    """It names no folder above the run's, which would say more of the machine than of the run."""
    path, progress = checkpoint.path.absolute(), checkpoint.progress
    name = f"{path.parent.name}/{path.name}" if path.name in (BEST, LAST) else path.name
    facts = [json.dumps(name), f"seed {checkpoint.spec['train']['seed']}"]
    if (steps := progress.get("steps", progress.get("seen", {}).get("steps"))) is not None:
        facts.append(f"step {steps:.0f}")
    if progress.get("score") is not None:
        facts.append(f"score {progress['score']:.5g}")
    return f"Run: {', '.join(facts)}"


def _kind(leaf: Leaf) -> str:
    kind = "whole numbers" if leaf.discrete or leaf.integer else "numbers"
    return f"{kind} from {leaf.low.min():g} to {leaf.high.max():g}, shape {list(leaf.shape)}"
