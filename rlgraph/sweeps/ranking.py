"""Ranks settings by the interquartile mean of their seeds' scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlgraph.sweeps.settings import Setting
from rlgraph.sweeps.trial import Outcome
from rlgraph.views.statistics import interquartile_mean, interval


@dataclass(frozen=True)
class Standing:
    setting: Setting
    outcomes: dict[int, Outcome]  # by seed

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([x.score for x in self.outcomes.values() if x.score is not None])

    @property
    def failed(self) -> int:
        return len(self.outcomes) - len(self.scores)

    @property
    def iqm(self) -> float | None:
        return float(interquartile_mean(self.scores)) if len(self.scores) else None

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        return interval(self.scores) if len(self.scores) > 1 else None


def by_step(standings: Sequence[Standing]) -> list[Standing] | None:
    """The standings by reward per step, if no episode of any trial ended."""
    scored = [x for s in standings for x in s.outcomes.values() if x.score is not None]
    if not scored or any(x.reward_per_step is None for x in scored):
        return None
    return [
        Standing(s.setting, {k: replace(x, score=x.reward_per_step) for k, x in s.outcomes.items()})
        for s in standings
    ]


def ranked(standings: Iterable[Standing]) -> list[Standing]:
    """A failed trial has no score to average, so fewer failures come before a higher score."""
    return sorted(standings, key=lambda x: (x.failed, -(x.iqm or 0.0), x.setting.number))
