"""Whether a run has learned, judged against its own start, and any goal that is known."""

import math
from collections.abc import Mapping
from enum import StrEnum

import gymnasium
import numpy as np

from rlgraph.compiler.experiment import Experiment

FEWEST_ROWS = 3
EARLY_ROWS = 20  # show the noise of the first one
CLEAR = 2.5  # A gain of so many deviations of that noise is no chance.
ROUNDING = 1e-7  # of the numbers in metrics.csv
ENDING = 0.1  # the share of the rows that are a run's end
ENOUGH = 0.25  # the share of the way to its goal, or to its own peak, that a run must end at
Columns = Mapping[str, np.ndarray]  # of metrics.csv, with NaN for a blank


class Outcome(StrEnum):
    learned = "the run has learned"
    failed = "the run does no better than at its start"
    little = "the run has learned little"
    lost = "the run has lost what it had learned"
    diverged = "the run diverged"
    unknown = "the scores do not show whether the run has learned"

    @property
    def is_bad(self) -> bool:
        return self not in (Outcome.learned, Outcome.unknown)


def filled(columns: Columns, name: str) -> np.ndarray:
    values = np.asarray(columns.get(name, ()), float)
    return values[~np.isnan(values)]


def outcome_of(experiment: Experiment, columns: Columns) -> Outcome:
    """A gain in any score counts, as a missing diagnosis does less harm than a false one."""
    general = "return" if len(filled(columns, "return")) >= FEWEST_ROWS else "reward_per_step"
    metric, stop_at = experiment.evaluation["metric"] or general, experiment.evaluation["stop_at"]
    goals = {"return": _reward_threshold(experiment)}
    if stop_at is not None:
        goals[metric] = stop_at
    scores = {general, metric, "success_rate"}
    if _first_return_misleads(columns, experiment.spec["env"]["copies"]):
        scores.add("reward_per_step")
    found = {
        _outcome(filled(columns, name), filled(columns, f"eval_{name}"), goals.get(name))
        for name in scores
    }
    if experiment.spec["train"]["init_from"]:  # It may have had nothing left to learn.
        found -= {Outcome.failed, Outcome.little}
    ranked = (Outcome.learned, Outcome.lost, Outcome.little, Outcome.failed)
    return next((x for x in ranked if x in found), Outcome.unknown)


def _first_return_misleads(columns: Columns, copies: int) -> bool:
    """It may learn before any episode ends, or the first to end may be lucky, short ones."""
    ended = np.flatnonzero(~np.isnan(columns.get("return", ())[:EARLY_ROWS]))
    if not ended.size or "length" not in columns:
        return not ended.size
    return columns["step"][ended[0]] / copies < columns["length"][ended].max()


def _reward_threshold(experiment: Experiment) -> float | None:
    """The return at which Gymnasium calls the task solved, unless the spec changes the task."""
    env = experiment.spec["env"]
    registered = gymnasium.registry.get(env["id"])
    if registered is None or env["kwargs"] or env["wrappers"]:
        return None
    same_length = registered.max_episode_steps == experiment.interface.time_limit
    return registered.reward_threshold if same_length else None


def _outcome(training: np.ndarray, evaluations: np.ndarray, goal: float | None) -> Outcome:
    if goal is not None and any(x >= goal for x in (*training[-1:], *evaluations[-1:])):
        return Outcome.learned
    if len(training) < FEWEST_ROWS:
        return Outcome.unknown
    start, window = training[0], math.ceil(ENDING * len(training))
    smooth = np.convolve(training, np.ones(window) / window, "valid")
    gain = max([smooth[-1], *evaluations[-1:]]) - start
    peak = max([smooth.max(), *evaluations]) - start
    noise = _noise(training[:EARLY_ROWS]) * math.sqrt(1 + 1 / window)
    # In a few rows, a steep rise looks like noise. But chance does not halve a cost.
    chance = float(np.clip(CLEAR * noise, ROUNDING * abs(start), abs(start) / 2))
    needed = 0.0 if goal is None else ENOUGH * (goal - start)
    if peak > max(2 * chance, needed) and gain < ENOUGH * peak:
        return Outcome.lost
    if gain <= chance:
        return Outcome.failed
    return Outcome.little if gain < needed else Outcome.learned


def _noise(values: np.ndarray) -> float:
    """The deviation about a trend, from second differences. The median ignores a sudden rise."""
    normal_median = 0.6745  # of |x|, for a standard normal x
    return float(np.median(np.abs(np.diff(values, 2)))) / (normal_median * math.sqrt(6))
