"""Searches for the gains with the highest return on a fixed set of training episodes."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution, minimize

from rlgraph.control.linear import Gains
from rlgraph.control.setup import Array, Setup
from rlgraph.control.simulator import Scorer

Family = Callable[[Array], Gains]  # controllers of one form, by a point whose numbers are near 1
FIRST_SEED = 1_000_000  # far from those of scoring
POPULATION = 8  # for each number that is searched


class Effort(NamedTuple):
    episodes: int
    trials: int  # for each number


# For a compiled plant, and for one that Python steps, which takes a hundred times as long.
EXPLORING = {True: Effort(episodes=8, trials=56), False: Effort(episodes=2, trials=32)}
REFINING = {True: Effort(episodes=32, trials=40), False: Effort(episodes=6, trials=10)}
CHECKING = {True: Effort(episodes=256, trials=30), False: Effort(episodes=24, trials=8)}


def explore(setup: Setup, family: Family, bounds: Sequence[tuple]) -> tuple[float, Array]:
    """The least cost within wide bounds and its point, by differential evolution."""
    with closing(_Cost(setup, family, EXPLORING)) as cost, np.errstate(all="ignore"):
        found = differential_evolution(
            cost,
            bounds,
            popsize=POPULATION,
            maxiter=cost.effort.trials // POPULATION - 1,
            recombination=0.9,
            tol=0,
            polish=False,
            seed=0,
        )
    return found.fun, found.x


def refine(setup: Setup, family: Family, point: Array) -> Array:
    """The best point that Nelder and Mead's method finds from there."""
    with closing(_Cost(setup, family, REFINING)) as cost:
        for size in (0.7, -0.4):  # The method stalls, and a restart frees it.
            point = _descend(cost, point, size)
    # A few episodes miss the rare plant that these gains lose. If there is one, it takes more.
    with closing(_Cost(setup, family, CHECKING)) as cost:
        cost(point)
        return _descend(cost, point, -1.0) if cost.scorer and cost.scorer.failures else point


class _Cost:
    """Minus the mean return of a family's point."""

    def __init__(self, setup: Setup, family: Family, efforts: dict[bool, Effort]) -> None:
        self.setup, self.family, self.effort = setup, family, efforts[setup.is_compiled]
        self.scorer: Scorer | None = None

    def __call__(self, point: Array) -> float:
        try:
            gains = self.family(point)
        except (ValueError, np.linalg.LinAlgError):  # Extreme weights may have no solution.
            return math.inf
        episodes = self.effort.episodes
        self.scorer = self.scorer or Scorer(self.setup, gains.controller(self.setup).act, episodes)
        gains.load(self.scorer.machine)
        return -self.scorer.mean_return(range(FIRST_SEED, FIRST_SEED + episodes))

    def close(self) -> None:
        if self.scorer:
            self.scorer.close()


def _descend(cost: _Cost, point: Array, size: float) -> Array:
    options = {
        "initial_simplex": point + size * np.eye(len(point) + 1, len(point), -1),
        "maxfev": cost.effort.trials * len(point),
        "adaptive": True,
    }
    with np.errstate(all="ignore"):
        return minimize(cost, point, method="Nelder-Mead", options=options).x
