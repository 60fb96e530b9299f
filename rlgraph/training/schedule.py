"""When a run logs, evaluates and saves, and when it has spent its budget."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from rlgraph.experience.clock import Span, unit_and_length
from rlgraph.graph.tensor import generator

Counts = dict[str, int]  # of "steps" and "episodes"


class Schedule:
    """An event is due when a count has passed a multiple of its interval since `seen`."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings  # the spec's `train`
        self.seen: Counts = {"steps": 0, "episodes": 0}

    @property
    def log_interval(self) -> Span:
        """By default rows thin out as a run grows, the same way whatever its budget."""
        return self.settings["log_every"] or max(1000, 10 ** (len(str(self.seen["steps"])) - 3))

    def is_due(self, interval: Span, now: Counts) -> bool:
        unit, length = unit_and_length(interval)
        return unit in now and now[unit] // length > self.seen[unit] // length

    def next_pause(self, intervals: Iterable[Span]) -> dict[str, float]:
        """The counts at which the budget ends or the next event is due, whichever comes first."""
        until = {unit: self.settings[unit] or math.inf for unit in self.seen}
        for unit, length in map(unit_and_length, intervals):
            if unit in until:
                until[unit] = min(until[unit], (self.seen[unit] // length + 1) * length)
        return until

    def keep_spent_budget(self, before: Mapping[str, Any], now: Counts) -> None:
        """The spec must describe the run, so it cannot take a budget that the run has passed."""
        if budget_share(self.settings, now) > 1:
            finished = budget_share(before, now) >= 1
            spent = before if finished else {"steps": now["steps"], "episodes": None}
            self.settings |= {unit: spent[unit] for unit in now}


def budget_share(settings: Mapping[str, Any], now: Counts) -> float:
    return max(count / (settings[unit] or math.inf) for unit, count in now.items())


def episode_seeds(seed: int, purpose: str, count: int) -> list[int]:
    """They are distinct, and too large to be any that a user scores the policy on."""
    drawn = generator(seed, purpose).integers(2**30, 2**31, 2 * count)
    return list(dict.fromkeys(drawn.tolist()))[:count]
