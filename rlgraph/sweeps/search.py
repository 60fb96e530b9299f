"""Proposes settings with Optuna's TPE sampler.

It does so in rounds of a fixed size, each from all earlier results, so that the proposals depend
neither on the number of workers nor on which trial ends first.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlgraph.errors import import_extra
from rlgraph.spec.document import Item
from rlgraph.sweeps.settings import Range, Values, combinations

ROUND = 5
ATTEMPTS = 20  # at a point that is new; a small space may have none left
Point = dict[str, float]  # by axis: a number in its range, or an index into its grid


@dataclass(frozen=True)
class Search:
    grid: Mapping[str, list[Item]]
    ranges: Mapping[str, Range]

    def values(self, point: Point) -> Values:
        chosen = {axis: items[int(point[axis])] for axis, items in self.grid.items()}
        return chosen | {axis: Item(point[axis], f"--search {axis}") for axis in self.ranges}

    def samples(self) -> list[Values]:
        """To check beforehand: each value of the grid, with the ranges' ends and a point within."""
        points = [
            {axis: _between(x, share) for axis, x in self.ranges.items()}
            for share in (0, 1 / math.e, 1)
        ]
        first = dict.fromkeys(self.grid, 0)
        return [self.values(first | x) | rest for x in points for rest in combinations(self.grid)]

    def propose(self, history: Sequence[tuple[Point, float]]) -> list[Point]:
        optuna: Any = import_extra("optuna", "optuna")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        kinds = optuna.distributions
        space = {k: kinds.CategoricalDistribution(range(len(x))) for k, x in self.grid.items()}
        for axis, x in self.ranges.items():
            kind = kinds.IntDistribution if x.whole else kinds.FloatDistribution
            space[axis] = kind(x.low, x.high, log=x.log)
        # With `constant_liar` it avoids the points still untried. Optuna 4 calls that experimental.
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=ROUND, seed=len(history), constant_liar=True
            )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for point, score in history:
            study.add_trial(optuna.create_trial(params=point, distributions=space, value=score))
        points = [point for point, _ in history]
        for _ in range(ROUND):
            for _ in range(ATTEMPTS):
                point = study.ask(space).params
                point |= {k: _rounded(point[k], span) for k, span in self.ranges.items()}
                if point not in points:
                    break
            points.append(point)
        return points[len(history) :]


def _between(span: Range, share: float) -> float:
    value = span.low * (1 - share) + span.high * share
    return round(value) if span.whole else value


def _rounded(value: float, span: Range) -> float:
    """Short enough to read, and still a thousand steps across a narrow range."""
    if span.whole:
        return value
    scale = min(abs(value) or 1.0, span.high - span.low)
    short = round(value, 3 - math.floor(math.log10(scale)))
    return float(min(max(short, span.low), span.high))
