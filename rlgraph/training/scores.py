"""The outcome of playing some episodes."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlgraph.compiler.run_settings import INFO
from rlgraph.training.horizon import Horizon


@dataclass(frozen=True)
class Outcome:
    """Of one episode."""

    total: float
    length: int
    cut: bool  # by the evaluation, before it ended
    terminated: bool
    success: float  # NaN if its last step did not say
    info: float  # the metric's value at its last step, if that is `info.KEY`


@dataclass
class Scores:
    horizon: Horizon
    outcomes: list[Outcome] = field(default_factory=list)
    steps: int = 0  # the sum of their lengths
    extra_steps: int = 0  # played only to learn whether episodes end

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self.steps += outcome.length

    @property
    def metric(self) -> str:
        return self.horizon.metric

    @property
    def cap(self) -> int | None:
        return self.horizon.cap

    @property
    def episodes(self) -> int:
        return len(self.outcomes)

    @property
    def returns(self) -> list[float]:
        return [x.total for x in self.outcomes]

    @property
    def lengths(self) -> list[int]:
        return [x.length for x in self.outcomes]

    @property
    def mean_length(self) -> float:
        return self.steps / self.episodes

    @property
    def longest_episode(self) -> int:
        """Of those that ended; 0 if none did."""
        return max((x.length for x in self.outcomes if not x.cut), default=0)

    @property
    def cut(self) -> int:
        return sum(x.cut for x in self.outcomes)

    @property
    def terminated(self) -> int:
        return sum(x.terminated for x in self.outcomes)

    @property
    def success_rate(self) -> float | None:
        """Some environments give the key only when they succeed, so all episodes count."""
        given = [x.success for x in self.outcomes if not math.isnan(x.success)]
        return sum(given) / self.episodes if given else None

    def each(self, metric: str) -> np.ndarray:
        if metric.startswith(INFO):
            return np.array([x.info for x in self.outcomes])
        return np.array(self.returns) / (self.lengths if metric == "reward_per_step" else 1)

    @property
    def mean(self) -> float:
        return float(self.each(self.metric).mean())

    @property
    def std(self) -> float:
        values = self.each(self.metric)
        return float((values - values[0]).std())  # exactly 0 if all are equal

    @property
    def stderr(self) -> float | None:
        """The standard error of the mean, which one episode cannot give."""
        return self.std / math.sqrt(self.episodes - 1) if self.episodes > 1 else None

    def note(self) -> str:
        if not self.cut:
            return ""
        cuts = f"{self.cut} of {self.episodes} episodes were cut at {self.cap:,} steps"
        if not self.horizon.endless:
            return f"{cuts} (evaluate.max_steps)"
        return (
            f"{cuts} and scored by {self.metric}, as none has ever ended; "
            "set env.time_limit to give the task episodes"
        )

    def row(self) -> dict[str, float]:
        """Its columns of metrics.csv."""
        row = {name: self.each(name).mean() for name in ("return", "reward_per_step", self.metric)}
        row |= {"length": self.mean_length, "episodes": self.episodes}
        row |= {"terminated": self.terminated, "success_rate": self.success_rate}
        return {f"eval_{name}": value for name, value in row.items() if value is not None}

    def to_data(self) -> dict[str, Any]:
        names = ["metric", "returns", "lengths", "cut", "cap", "mean", "std", "stderr"]
        names += ["terminated"] + ["success_rate"] * (self.success_rate is not None)
        return {name: getattr(self, name) for name in names}
