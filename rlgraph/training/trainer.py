"""The training loop: advances the agent, and between advances logs, evaluates and saves."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment
from rlgraph.engine.machine import Machine
from rlgraph.errors import RunError
from rlgraph.experience.clock import Span, unit_and_length
from rlgraph.graph.tensor import generator
from rlgraph.training import checkpoint, metrics, state
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.drivers import open_driver
from rlgraph.training.drivers.base import Divergence, EnvironmentFault, UnknownInfo
from rlgraph.training.evaluation import SLICE, Evaluator, Scores
from rlgraph.training.resume import require_same_experiment
from rlgraph.training.warm_start import start_from

log = logging.getLogger("rlgraph")

SAVING_SHARE = 0.04  # of the time, at most, when checkpoints go by the clock
Counts = dict[str, int]  # of "steps" and "episodes"


@dataclass(frozen=True)
class Progress:
    steps: int
    episodes: int
    updates: int
    seconds: float  # spent collecting and learning, since this process began to
    steps_per_second: float
    done: float  # the share of the budget
    recent_return: float | None
    recent_reward: float | None  # for each step
    score: float | None  # of the last evaluation


class Stopped(Exception):
    """A signal asked the run to stop."""


class Trainer:
    """A checkpoint may be taken between any two steps: `seen` says which events are still due."""

    def __init__(self, experiment: Experiment, cleanup: ExitStack, profile: bool = False) -> None:
        self.experiment, self.learner = experiment, Learner(experiment)
        self.settings, self.evaluation = experiment.spec["train"], experiment.spec["evaluate"]
        ports, seed = self.learner.ports, self.settings["seed"]
        extra = [*ports.variables(), self.learner.clock.updates]
        threads = self.settings["threads"]
        self.machine = Machine(self.learner.programs, seed, None, threads, profile, extra)
        self.metrics = metrics.Metrics(self.learner, self.machine, self.settings["tensorboard"])
        cleanup.callback(self.metrics.close)
        self._open_environments(cleanup)
        self.seen: Counts = {"steps": 0, "episodes": 0}
        self.best: dict[str, Any] | None = None  # the best checkpoint's score and step
        self.scores: Scores | None = None  # of the last evaluation
        self.score: float | None = None  # of the evaluation at `seen`, if there was one
        self.seconds, self.first_step = 0.0, 0
        self.stop_requested = self.mid_episode = self.warned_of_cuts = False

    # Beginning.

    def _open_environments(self, cleanup: ExitStack) -> None:
        experiment, learner, faults = self.experiment, self.learner, self.experiment.faults
        try:
            self.driver = open_driver(
                experiment.environment, self.machine, learner.ports, learner.info_keys
            )
        except UnknownInfo as error:
            faults.add(("train", "log_info"), str(error))
            faults.check()
        cleanup.callback(self.driver.close)
        envs = list(self.driver.envs)
        if self.evaluation:
            self.evaluator = Evaluator(experiment, self.evaluation["sample"], self.machine)
            cleanup.callback(self.evaluator.close)
            envs += self.evaluator.driver.envs
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            faults.add(
                ("env", "id"), "it gave the same environment twice; make a new one each time"
            )
            faults.check()

    def begin(self, stored: Checkpoint | None) -> None:
        """Set the state up. Nothing is written yet, so a refusal loses nothing."""
        if stored is None:
            if self.settings["init_from"]:
                start_from(self.settings["init_from"], self.experiment, self.machine)
            return
        require_same_experiment(self.experiment, stored)
        self.mid_episode = stored.progress["exact"] and bool(self.driver.state)
        arrays = self._state()
        if stored.spec["train"]["log_info"] != self.settings["log_info"]:
            info = (
                self.learner.ports.info,
                self.learner.tally.info_sums,
                self.learner.tally.info_counts,
            )
            arrays = {k: v for k, v in arrays.items() if k not in [x.name for x in info]}
        state.restore(stored, self.learner, self.machine, arrays)
        self.metrics.restore(stored.arrays(metrics.PREFIXES))
        self.seen, self.first_step = stored.progress["seen"], self.now()["steps"]
        if _scoring(stored.spec) == _scoring(self.experiment.spec):
            self.score = stored.progress["score"]

    def _seeds(self, purpose: str, count: int) -> list[int]:
        """They are distinct, and too large to be any that a user scores the policy on."""
        drawn = generator(self.settings["seed"], purpose).integers(2**30, 2**31, 2 * count)
        return list(dict.fromkeys(drawn.tolist()))[:count]

    def _adopt_best(self) -> None:
        """Its file says how good the best policy is, unless it was scored in another way."""
        if not self.evaluation or not (self.folder / BEST).exists():
            return
        stored = Checkpoint.open(self.folder / BEST)
        self.best = stored.progress
        if _scoring(stored.spec) != _scoring(self.experiment.spec):
            with closing(Evaluator(self.experiment, self.evaluation["sample"])) as evaluator:
                state.load_policy(stored, evaluator.machine)
                self.best["score"] = self._score(evaluator).mean
            checkpoint.save(self.folder / BEST, self.experiment, stored.arrays(), **self.best)

    # The loop.

    def run(self, folder: Path, report: Callable[[Progress], None]) -> None:
        """Train to the budget or to `stop_at`. However it ends, the last checkpoint is sound."""
        self.folder, self.report, self.reported = folder, report, 0.0
        try:
            self._train_or_save()
        except Divergence as error:
            where = f"training diverged at step {self.now()['steps']:,}: {error}"
            culprit = state.unsound(self.machine)
            where += f", and {culprit}" if culprit and culprit != str(error) else ""
            advice = "Lower learning_rate, or scale the observations and rewards."
            raise RunError(f"{where}. {advice}\n{self._kept()}") from None

    def _train_or_save(self) -> None:
        try:
            self._adopt_best()
            if not self.mid_episode:
                self._restart_episodes()
            with self.machine.workers():
                self._train()
        except Stopped:
            self.save()
            raise
        except EnvironmentFault as fault:
            self.save()
            step = self.now()["steps"] + (not self.mid_episode)
            raise RunError(f"stopped at step {step:,}: {fault}\n{self._kept()}") from fault

    def _restart_episodes(self) -> None:
        self.driver.reset(self._seeds(f"copies at {self.now()['steps']}", len(self.driver.obs)))
        self.machine[self.learner.tally.episode_return][...] = 0.0
        self.machine[self.learner.tally.episode_length][...] = 0.0
        self.mid_episode = True

    def _train(self) -> None:
        self.report(self.progress())
        while not self.solved() and self.progress_share() < 1:
            save_due = self._is_due(self.settings["checkpoint_every"])
            self._log_and_evaluate()
            if save_due or time.monotonic() > self.next_save:
                self.save()
            if not self.solved():
                self._advance()
        # Saved before the closing row and evaluation, which a longer run would not have.
        self.save()
        if self.score is None or self.seen != self.now():
            self._log_and_evaluate(closing=True)
        self.report(self.progress())

    def _intervals(self) -> list[Span]:
        every = self.settings["log_every"] or metrics.default_interval(self.seen["steps"])
        return [every, *([self.evaluation["every"]] if self.evaluation else [])]

    def _is_due(self, span: Span) -> bool:
        unit, length = unit_and_length(span)
        return unit in self.seen and self.now()[unit] // length > self.seen[unit] // length

    def _advance(self) -> None:
        until = {unit: self.settings[unit] or math.inf for unit in self.seen}
        for unit, length in map(
            unit_and_length, [*self._intervals(), self.settings["checkpoint_every"]]
        ):
            if unit in until:
                until[unit] = min(until[unit], (self.seen[unit] // length + 1) * length)
        self.machine[self.learner.last_step][...] = until["steps"] - 1
        self.machine[self.learner.last_episode][...] = until["episodes"] - 1
        begun = time.perf_counter()
        self.mid_episode = False  # If this fails, a step is half done and cannot be continued.
        self.driver.advance(SLICE)
        self.mid_episode = True
        self.seconds += time.perf_counter() - begun
        self._attend()

    def _attend(self) -> None:
        if self.stop_requested:
            raise Stopped
        if time.monotonic() > self.reported + SLICE:
            self.reported = time.monotonic()
            self.report(self.progress())

    def _log_and_evaluate(self, closing: bool = False) -> None:
        due = [closing or self._is_due(span) for span in self._intervals()]
        row, score = {}, None
        if self.evaluation and due[1]:
            self.scores = scores = self._evaluate()
            row = {f"eval_{x}": scores.each(x).mean() for x in ("return", "reward_per_step")}
            score = scores.mean
        if any(due) and self.now()["steps"] > (self.metrics.latest("step") or 0):
            self.metrics.add_row(row)
        if closing or self.seen != self.now():
            self.seen, self.score = self.now(), score

    def _score(self, evaluator: Evaluator) -> Scores:
        return evaluator.run(self._seeds("evaluation", self.evaluation["episodes"]), self._attend)

    def _evaluate(self) -> Scores:
        scores = self._score(self.evaluator)
        if scores.cut and not self.warned_of_cuts:
            self.warned_of_cuts = True
            log.warning(f"In evaluation, {scores.note()}.")
        if self.best is None or scores.mean >= self.best["score"]:
            self._require_sound()
            self.best = {"score": scores.mean, "steps": self.now()["steps"]}
            arrays = state.policy_arrays(self.machine)
            checkpoint.save(self.folder / BEST, self.experiment, arrays, **self.best)
        return scores

    # State.

    def now(self) -> Counts:
        clock = self.learner.clock
        return {
            "steps": int(self.machine[clock.steps]),
            "episodes": int(self.machine[clock.episodes]),
        }

    def solved(self) -> bool:
        goal = self.evaluation["stop_at"] if self.evaluation else None
        current = self.score is not None and self.seen == self.now()
        return goal is not None and current and self.score >= goal

    def progress_share(self) -> float:
        return max(count / (self.settings[unit] or math.inf) for unit, count in self.now().items())

    def progress(self) -> Progress:
        now, latest = self.now(), self.metrics.latest
        return Progress(
            **now,
            updates=int(self.machine[self.learner.clock.updates]),
            seconds=self.seconds,
            steps_per_second=(now["steps"] - self.first_step) / (self.seconds or math.inf),
            done=min(self.progress_share(), 1.0),
            recent_return=latest("return"),
            recent_reward=latest("reward_per_step"),
            score=self.scores.mean if self.scores else self.score,
        )

    def save(self, folder: Path | None = None) -> None:
        begun = time.monotonic()
        self._require_sound()
        arrays = state.in_use(self.machine, self._state()) | self.metrics.arrays()
        exact = self.mid_episode and bool(self.driver.state)
        progress = {"seen": self.seen, "score": self.score, "exact": exact}
        checkpoint.save((folder or self.folder) / LAST, self.experiment, arrays, **progress)
        self.saved_step = self.now()["steps"]
        unit, length = unit_and_length(self.settings["checkpoint_every"])
        wait = max(length, (time.monotonic() - begun) / SAVING_SHARE)
        self.next_save = time.monotonic() + wait if unit == "seconds" else math.inf

    def _state(self) -> dict[str, np.ndarray]:
        """All that lasts from one step to the next; of the episodes, only if they can go on."""
        arrays = state.lasting_arrays(self.machine)
        if self.mid_episode and self.driver.state:
            ports = self.learner.ports
            arrays |= self.driver.state | {
                x.name: self.machine[x] for x in (ports.obs, ports.first)
            }
        return arrays

    def _kept(self) -> str:
        return f"{self.folder / LAST} holds step {self.saved_step:,}."

    def _require_sound(self) -> None:
        if culprit := state.unsound(self.machine):
            raise Divergence(culprit)


def _scoring(spec: dict[str, Any]) -> Any:
    """The settings that make scores comparable."""
    return {k: v for k, v in (spec["evaluate"] or {}).items() if k not in ("every", "stop_at")}
