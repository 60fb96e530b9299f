"""A run's evaluations: when they are affordable, which policy they choose, and its fresh score."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlgraph.compiler.experiment import Experiment
from rlgraph.errors import UsageError
from rlgraph.experience.clock import Span
from rlgraph.training import state
from rlgraph.training.best import Best
from rlgraph.training.checkpoint import BEST, Checkpoint
from rlgraph.training.evaluation import PATIENCE, Evaluator
from rlgraph.training.folder import set_best_aside
from rlgraph.training.held_out import HeldOut
from rlgraph.training.quota import EPISODES, MOST_EPISODES, Quota
from rlgraph.training.schedule import episode_seeds
from rlgraph.training.scores import Scores

log = logging.getLogger("rlgraph")

INTERVAL = 10_000  # steps between evaluations by default, if they are affordable
# Steps of evaluation for each of training. Together they make a fifth of all steps.
SELECTING_SHARE, CLOSING_SHARE = 0.2, 0.05
SHORT_EPISODES = 100  # the most in one evaluation by default
FIRST_PATIENCE = 20_000  # as PATIENCE, but less since training goes on to show whether episodes end


@dataclass
class History:
    """What the evaluations so far mean for the next. A checkpoint holds it."""

    steps: int = 0  # of all of them
    latest_steps: int = 0
    latest_cut: int = 0  # episodes
    longest_episode: int = 0  # that ended
    waited: bool = False  # whether an episode has been let run on, in vain


class Selection:
    default_interval = INTERVAL

    def __init__(
        self,
        experiment: Experiment,
        evaluator: Evaluator | HeldOut,
        longest_episode: Callable[[], int],
        between: Callable[[], None],
    ) -> None:
        """`longest_episode` gives training's, and `between` is called while episodes are played."""
        self.experiment = experiment
        self.settings, self.seed = experiment.evaluation, experiment.spec["train"]["seed"]
        self.evaluator = evaluator
        self.longest_in_training, self.between = longest_episode, between
        self.interval: Span = self.settings["every"] or self.default_interval
        self.quota = self._quota(SHORT_EPISODES, INTERVAL * SELECTING_SHARE)
        self.seeds = episode_seeds(self.seed, "evaluation", self.quota.seeds)
        self.history = History()
        self.best: Best | None = None
        self.warned_of_cuts = False

    def _quota(self, most: int, steps: float) -> Quota:
        if self.settings["episodes"] or self.settings["every"]:
            return Quota(self.settings["episodes"] or EPISODES)
        return Quota(most, steps, goal=self.settings["stop_at"])

    def resume(self, stored: Checkpoint, edited: bool) -> bool:
        """Go on from a checkpoint's evaluations, and say whether their scores still hold."""
        history = History(**stored.progress.get("evaluation") or {})
        comparable = not edited and _scored_alike(stored.spec, self.experiment.spec)
        self.history = history if comparable else History(steps=history.steps)
        return comparable

    def adopt_best(self, folder: Path, steps: int) -> None:
        """Its file says how good the best policy is, unless it was scored in another way."""
        try:
            stored = Checkpoint.open(folder / BEST)
            best = Best.from_checkpoint(stored)
            best.load_into(self.evaluator.machine)
        except UsageError as error:
            kept = set_best_aside(folder, steps)
            log.warning(f"The run chooses its best policy anew, and keeps {kept.name}: {error}.")
            return
        self.best, edited = best, stored.edited_sources(self.experiment)
        if edited or stored.sources is None or not _scored_alike(stored.spec, self.experiment.spec):
            self.best = self._rescored(best)
            self.best.save(folder, self.experiment)
        if edited:
            log.warning(f"The best policy, scored again: {best.score:.5g} → {self.best.score:.5g}.")

    @property
    def longest_episode(self) -> int:
        return max(self.history.longest_episode, self.longest_in_training())

    def is_affordable(self, steps: int) -> bool:
        """An evaluation that may end the run need not wait until its own cost is earned."""
        expected = self.history.latest_steps if self.settings["stop_at"] is None else 0
        earned = SELECTING_SHARE * (steps + INTERVAL / 2)  # to the nearest interval
        return bool(self.settings["every"]) or self.history.steps + expected <= earned

    def evaluate(self, policy: state.Arrays, steps: int) -> Scores:
        """Score the current policy. It becomes `best` unless an earlier one scored higher."""
        state.set_policy(policy, self.evaluator.machine)
        scores = self._play(self.seeds, self.quota, self._patience())
        history, endless = self.history, scores.horizon.endless
        longest = max(self.longest_episode, scores.longest_episode)
        if self.best and self.best.endless and not endless:
            self.best = self._rescored(self.best, longest)
        self.history = History(
            steps=history.steps + scores.steps + scores.extra_steps,
            latest_steps=scores.steps,
            latest_cut=scores.cut,
            longest_episode=longest,
            waited=history.waited or bool(scores.extra_steps),
        )
        # After a kill, the best may come from later in the run, when episodes were known to end.
        if not self.best or (self.best.endless == endless and scores.mean >= self.best.score):
            copy = {name: array.copy() for name, array in policy.items()}
            self.best = Best(copy, scores.mean, steps, longest, endless)
        return scores

    def _patience(self) -> int:
        if self.history.waited:
            return 0
        if not self.longest_in_training():
            return FIRST_PATIENCE
        return PATIENCE if self.settings["env"] else 0  # Training shows how long its own take.

    def _rescored(self, best: Best, longest_episode: int = 0) -> Best:
        best.load_into(self.evaluator.machine)
        scores = self._play(self.seeds, self.quota, self._patience(), longest_episode)
        longest = max(longest_episode, self.longest_episode, scores.longest_episode)
        endless = scores.horizon.endless
        return replace(best, score=scores.mean, longest_episode=longest, endless=endless)

    def closing_scores(self, steps: int) -> Scores:
        """Of the best policy. The score that chose it is a maximum of noisy ones, so too high."""
        assert self.best
        quota = self._quota(MOST_EPISODES, max(steps * CLOSING_SHARE, INTERVAL * SELECTING_SHARE))
        drawn = episode_seeds(self.seed, "closing", quota.most + len(self.seeds))
        used = set(self.seeds)
        fresh = [seed for seed in drawn if seed not in used][: quota.most]
        self.best.load_into(self.evaluator.machine)
        quota = replace(quota, least=2, goal=None)
        return self._play(fresh, quota, longest_episode=self.best.longest_episode)

    def _play(
        self, seeds: list[int], quota: Quota, patience: int = 0, longest_episode: int = 0
    ) -> Scores:
        scores = self.evaluator.run(
            seeds,
            quota,
            longest_episode=max(longest_episode, self.longest_episode),
            patience=patience,
            between=self.between,
        )
        if scores.cut and not self.warned_of_cuts:
            self.warned_of_cuts = True
            log.warning(f"In evaluation, {scores.note()}.")
        return scores


class HeldOutSelection(Selection):
    default_interval = 1_000

    def is_affordable(self, steps: int) -> bool:
        return True

    def evaluate(self, policy: state.Arrays, steps: int) -> Scores:
        """Critics say which actions matter, so the newest judge the best policy so far again."""
        model = self.experiment.model
        if self.best and model.critic_nodes:
            acting = {x.name for x in model.weights.variables(model.actor_nodes)}
            self.best.load_into(self.evaluator.machine)
            critics = {k: x for k, x in policy.items() if k not in acting}
            state.set_policy(critics, self.evaluator.machine)
            self.best = replace(self.best, score=self._play(self.seeds, self.quota).mean)
        return super().evaluate(policy, steps)


def _scored_alike(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether the scores of two specs can be compared."""

    def scoring(spec: Mapping[str, Any]) -> dict[str, Any]:
        settings = (spec["evaluate"] or {}).items()
        return {k: v for k, v in settings if v is not None and k not in ("every", "stop_at")}

    return scoring(one) == scoring(other)
