"""Ranks settings by the interquartile mean of their seeds' scores.

The statistic and its percentile bootstrap follow Agarwal et al., "Deep Reinforcement Learning at
the Edge of the Statistical Precipice" (2021).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlgraph.sweeps.crew import Outcome
from rlgraph.sweeps.settings import Setting

RESAMPLES, CONFIDENCE = 10_000, 95


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Along the last axis, without the lowest and the highest quarter, rounded down."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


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
        if len(self.scores) < 2:
            return None
        samples = np.random.default_rng(0).choice(self.scores, (RESAMPLES, len(self.scores)))
        tails = 50 - CONFIDENCE / 2, 50 + CONFIDENCE / 2
        low, high = np.percentile(interquartile_mean(samples), tails).tolist()
        return low, high


def ranked(standings: Iterable[Standing]) -> list[Standing]:
    """A failed trial has no score to average, so fewer failures come before a higher score."""
    return sorted(standings, key=lambda x: (x.failed, -(x.iqm or 0.0), x.setting.number))
