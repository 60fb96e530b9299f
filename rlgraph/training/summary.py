"""The outcome of a finished run: summary.json, and what the user should be told about it."""

import json
import logging
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.run_settings import INFO
from rlgraph.training.drivers.base import SUCCESS
from rlgraph.training.folder import SUMMARY
from rlgraph.training.health import diagnose
from rlgraph.training.metrics import Metrics
from rlgraph.training.profile import profile_of
from rlgraph.training.scores import Scores
from rlgraph.training.trainer import Trainer

log = logging.getLogger("rlgraph")

PACKAGES = ("rlgraph-agents", "numpy", "numba", "gymnasium")
MUCH_LONGER = 1.5  # as a factor of an episode's length


def summary_of(trainer: Trainer, profile: bool) -> dict[str, Any]:
    progress, scores, selection = trainer.progress(), trainer.closing_scores, trainer.selection
    best = selection and selection.best
    versions = {"python": platform.python_version(), **{x: metadata.version(x) for x in PACKAGES}}
    time = trainer.stopwatch.whole_run()
    summary = {
        "steps": progress.steps,
        "episodes": progress.episodes,
        "updates": progress.updates,
        "seconds": progress.seconds,
        "steps_per_second": progress.steps_per_second,
        "wall_seconds": sum(time.values()),
        "time": time,
        "metric": scores and scores.metric,
        "score": scores and scores.mean,
        "score_stderr": scores and scores.stderr,
        "score_episodes": scores and scores.episodes,
        "score_length": scores and scores.mean_length,
        "score_terminated": scores and scores.terminated,
        "success_rate": scores and scores.success_rate,
        "final_score": progress.score,
        "best_score": best and best.score,
        "best_steps": best and best.steps,
        "solved": trainer.solved(),
        "diagnosis": diagnose(trainer),
        "episodes_cut": selection.history.latest_cut if selection else 0,
        "compiled_environment": bool(trainer.driver.state),
        "seed": trainer.settings["seed"],
        "versions": versions,
    }
    if profile:
        steps = progress.steps - trainer.first_step
        summary["profile"] = profile_of(trainer.machine, trainer.stopwatch.since_start(), steps)
    return summary


def adopt_summarised_time(trainer: Trainer, folder: Path) -> None:
    """A checkpoint of format 1 has no times, but the summary of its run may."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        seconds, rest = summary["seconds"], summary["wall_seconds"] - summary["seconds"]
        if summary["steps"] == trainer.first_step:
            trainer.untimed_steps -= round(seconds * summary["steps_per_second"])
            trainer.stopwatch.earlier = {"training": seconds, "start-up": rest}


def warn_about(trainer: Trainer) -> None:
    progress, scores = trainer.progress(), trainer.closing_scores
    if progress.steps == trainer.first_step:
        limit = "evaluate.stop_at" if trainer.solved() else "its budget"
        log.warning(f"The run had reached {limit} already; raise that to train on.")
    if not progress.updates:
        log.warning(
            "The run ended before its first update, so nothing was learned. "
            f"Raise its budget{_or_update_sooner(trainer)}."
        )
    for key in trainer.learner.info_keys:
        if trainer.metrics.latest(INFO + key) is None:
            log.warning(f"train.log_info: the environment's info never held {key!r}.")
    if scores is None:
        return
    if scores.metric == INFO + SUCCESS and scores.success_rate is None:
        log.warning(f"evaluate.metric: no episode ended with {SUCCESS!r} in its info.")
    if longer := _outlasted_by(scores, trainer.metrics):
        log.warning(
            f"The best policy may merely fail soonest: {scores.terminated} of its "
            f"{scores.episodes} episodes terminated, after {scores.mean_length:,.0f} steps on "
            f"average, while others in this run lasted {longer:,.0f}. When rewards are costs, "
            "ending early pays. If that end is a failure, penalise it or reward each step alive; "
            f"if it is the goal, give info[{SUCCESS!r}]."
        )


def _outlasted_by(best: Scores, metrics: Metrics) -> float | None:
    """The length of much longer episodes in the run, if the best policy seems to win by failing.

    A policy that hurries to a goal ends early too. But then it succeeds, or at least pays no more
    for a step than slower ones, and reaches an end that an untrained policy seldom does.
    """
    if best.metric != "return" or best.mean >= 0 or 2 * best.terminated <= best.episodes:
        return None
    columns = {name: np.array(column) for name, column in metrics.columns.items()}
    returns, lengths = (np.append(columns[x], columns[f"eval_{x}"]) for x in ("return", "length"))
    longer = lengths >= MUCH_LONGER * best.mean_length
    if not longer.any():
        return None
    if best.success_rate is not None:
        fails = best.success_rate < 0.5
    else:
        per_step = np.median(returns[longer] / lengths[longer])
        ends_untrained = 2 * columns["terminated"][0] > columns["episodes"][0]
        fails = ends_untrained or per_step > 0.99 * best.mean / best.mean_length
    return float(lengths[longer].max()) if fails else None


def _or_update_sooner(trainer: Trainer) -> str:
    settings, copies = trainer.experiment.spec["algorithm"], trainer.learner.context.copies
    if "learning_starts" in settings:
        return ", or lower algorithm.learning_starts"
    if isinstance(length := settings.get("n_steps"), int):
        return f", or lower algorithm.n_steps: {copies:,} copies need {copies * length:,} steps"
    return ""
