"""The training loop: advances the agent, and between advances logs, evaluates and saves."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.scoring_env import scoring_setup
from rlgraph.compiler.sources import edit_notice
from rlgraph.engine.machine import Machine
from rlgraph.envs.conformance import repeated_instance
from rlgraph.errors import RunError
from rlgraph.experience.clock import Span, unit_and_length
from rlgraph.training import checkpoint, metrics, state
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.drivers import training_driver
from rlgraph.training.drivers.base import Divergence, EnvironmentFault
from rlgraph.training.drivers.log import LogDriver, feed_log, require_same_log
from rlgraph.training.evaluation import SLICE, Evaluator
from rlgraph.training.health import explain_divergence
from rlgraph.training.held_out import HeldOut
from rlgraph.training.profile import Stopwatch
from rlgraph.training.resume import require_same_experiment
from rlgraph.training.schedule import Counts, Schedule, budget_share, episode_seeds
from rlgraph.training.scores import Scores
from rlgraph.training.selection import HeldOutSelection, Selection
from rlgraph.training.signals import ForcedStop
from rlgraph.training.warm_start import start_from

log = logging.getLogger("rlgraph")

SAVING_SHARE = 0.04  # of the time, at most, when checkpoints go by the clock


@dataclass(frozen=True)
class Progress:
    steps: int
    episodes: int
    updates: int
    seconds: float  # spent collecting and learning
    steps_per_second: float
    done: float  # the share of the budget
    recent_return: float | None
    recent_reward: float | None  # for each step
    score: float | None  # of the last evaluation


class Stopped(Exception):
    """A signal asked the run to stop."""


class Trainer:
    """A checkpoint may be taken between any two steps: the schedule says which events are due."""

    def __init__(
        self,
        experiment: Experiment,
        cleanup: ExitStack,
        profile: bool = False,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self.experiment, self.learner = experiment, Learner(experiment)
        self.settings, self.stopwatch = experiment.spec["train"], stopwatch or Stopwatch()
        self.machine = Machine(
            self.learner.programs,
            seed=self.settings["seed"],
            threads=self.settings["threads"],
            profile=profile,
            extra=[*self.learner.ports.variables(), self.learner.clock.updates],
        )
        self.metrics = metrics.Metrics(
            self.learner,
            self.machine,
            tensorboard=self.settings["tensorboard"],
            metric=experiment.metric,
        )
        cleanup.callback(self.metrics.close)
        self.selection: Selection | None = None
        self.shares_instance = False  # whether evaluation steps the very instance that trains
        self._open_environments(cleanup)
        self.schedule = Schedule(self.settings)
        self.folder: Path | None = None  # Until it is set, nothing is written.
        self.score: float | None = None  # of the evaluation at `schedule.seen`, if there was one
        self.latest_score: float | None = None
        self.closing_scores: Scores | None = None  # of the best policy, on fresh episodes
        self.first_step = self.untimed_steps = 0
        self.next_save, self.reported = math.inf, 0.0
        self.stop_requested = self.mid_episode = self.closing = self.score_outdated = False
        self.evaluation_waits = self.ended_early = False

    # Beginning.

    def _open_environments(self, cleanup: ExitStack) -> None:
        experiment, faults = self.experiment, self.experiment.faults
        self.driver = training_driver(experiment, self.learner, self.machine)
        cleanup.callback(self.driver.close)
        envs, hooks = list(self.driver.envs), (self._longest_episode, self._attend)
        if experiment.spec["evaluate"] and not experiment.has_env:
            held_out = HeldOut(experiment, self.learner, self.machine)
            self.selection = HeldOutSelection(experiment, held_out, *hooks)
        elif experiment.spec["evaluate"]:
            evaluator = Evaluator(scoring_setup(experiment), experiment.evaluation["sample"])
            cleanup.callback(evaluator.close)
            self.selection = Selection(experiment, evaluator, *hooks)
            is_instance = [x.environment.is_instance for x in (experiment, evaluator.experiment)]
            self.shares_instance = all(is_instance) and bool(envs)
            envs += [] if self.shares_instance else evaluator.driver.envs
        if problem := repeated_instance(envs):
            faults.add(("env", "id"), problem)
            faults.check()

    def begin(self, stored: Checkpoint | None) -> None:
        """Set the state up. Nothing is written yet, so a refusal loses nothing."""
        if stored is None:
            if self.settings["init_from"]:
                start_from(self.settings["init_from"], self.experiment, self.machine)
            if self.learner.feed:
                feed_log(self.experiment, self.learner, self.machine)
            return
        require_same_experiment(self.experiment, stored)
        if isinstance(self.driver, LogDriver):  # Its checkpoint does not hold the log.
            require_same_log(self.experiment, stored)
            feed_log(self.experiment, self.learner, self.machine)
        progress, tally = stored.progress, self.learner.tally
        # With the stored `evaluate`, so that a file that it newly names does not count as edited.
        spec = self.experiment.spec | {"evaluate": stored.spec["evaluate"]}
        if edited := stored.edited_sources(replace(self.experiment, spec=spec)):
            log.warning(f"{edit_notice(edited)} after this run was saved; it uses the new code.")
        self.mid_episode = progress["exact"] and bool(self.driver.state) and not edited
        arrays = self._state()
        if stored.spec["train"]["log_info"] != self.settings["log_info"]:
            for variable in (self.learner.ports.info, tally.info_sums, tally.info_counts):
                arrays.pop(variable.name, None)
        state.restore(stored, self.learner, self.machine, arrays)
        self.metrics.restore(stored.arrays(metrics.PREFIXES))
        self.schedule.seen, self.first_step = progress["seen"], self.now()["steps"]
        self.stopwatch.earlier = progress.get("time", {})
        self.untimed_steps = progress.get("untimed_steps", self.first_step)
        self.schedule.keep_spent_budget(stored.spec["train"], self.now())
        if self.selection and self.selection.resume(stored, edited=bool(edited)):
            self.score = self.latest_score = progress["score"]
        else:
            self.score_outdated = progress["score"] is not None

    # The loop.

    def run(
        self,
        report: Callable[[Progress], None],
        take_folder: Callable[[], None],
        on_row: Callable[[dict[str, float]], bool] | None = None,
    ) -> None:
        """Train to the budget or to `stop_at`. However it ends, the last checkpoint is sound.

        Without a folder so far, it calls `take_folder` after its first update, or at its end.
        `on_row` gets each row of metrics, and says whether to go on.
        """
        self.report, self.take_folder, self.on_row = report, take_folder, on_row
        try:
            with self.stopwatch.phase("logging"):
                self._train_or_save()
        except Divergence as error:
            where = f"training diverged at step {self.now()['steps']:,}: {error}"
            culprit = state.unsound(self.machine)
            where += f", and {culprit}" if culprit and culprit != str(error) else ""
            raise RunError(f"{where}.\n{explain_divergence(self)}\n{self._kept()}") from None

    def _train_or_save(self) -> None:
        try:
            if self.selection and self.folder and (self.folder / BEST).exists():
                with self.stopwatch.phase("evaluating"):
                    self.selection.adopt_best(self.folder, self.first_step)
            if not self.mid_episode:
                self._restart_episodes()
            with self.machine.workers():
                self._train()
                self._close()
        except ForcedStop:
            raise
        except (Stopped, KeyboardInterrupt):  # An environment's own processes pass Ctrl-C on.
            self._checkpoint()
            raise Stopped from None
        except EnvironmentFault as fault:
            self._checkpoint()
            if self.stop_requested:  # The same signal has ended those processes.
                raise Stopped from None
            step = self.now()["steps"] + (not self.mid_episode)
            raise RunError(f"stopped at step {step:,}: {fault}\n{self._kept()}") from fault

    def _restart_episodes(self) -> None:
        purpose = f"copies at {self.now()['steps']}"
        with self.stopwatch.phase("start-up"):
            self.driver.reset(episode_seeds(self.settings["seed"], purpose, len(self.driver.obs)))
        self.machine[self.learner.tally.episode_return][...] = 0.0
        self.machine[self.learner.tally.episode_length][...] = 0.0
        self.mid_episode = True

    def _train(self) -> None:
        self._report()
        while not self._is_over() and budget_share(self.settings, self.now()) < 1:
            save_due = self.schedule.is_due(self.settings["checkpoint_every"], self.now())
            self._log_and_evaluate()
            if save_due or time.monotonic() > self.next_save:
                self._checkpoint()
            if not self._is_over():
                self._advance()

    def _is_over(self) -> bool:
        return self.ended_early or self.solved()

    def _close(self) -> None:
        """The checkpoint precedes the closing row and evaluations, which a longer run lacks."""
        if self.folder:
            self.save(self.folder)
        else:
            self._take_folder()
        self.closing, selection = True, self.selection
        evaluated = self.score is not None and self.schedule.seen == self.now()
        if not (evaluated and selection and selection.best):
            self._log_and_evaluate()
        if selection:
            with self.stopwatch.phase("evaluating"):
                self.closing_scores = selection.closing_scores(self.now()["steps"])
        self._report()

    def _intervals(self) -> list[Span]:
        evaluations = [self.selection.interval] if self.selection else []
        return [self.schedule.log_interval, self.settings["checkpoint_every"], *evaluations]

    def _advance(self) -> None:
        until = self.schedule.next_pause(self._intervals())
        if not self.mid_episode:  # An evaluation has used the instance.
            self._restart_episodes()
        if self.evaluation_waits:
            now = self.now()
            until["episodes"] = now["episodes"] + 1
            until["steps"] = min(until["steps"], now["steps"] + self._steps_to_wait())
        self.machine[self.learner.last_step][...] = until["steps"] - 1
        self.machine[self.learner.last_episode][...] = until["episodes"] - 1
        self.mid_episode = False  # If this fails, a step is half done and cannot be continued.
        with self.stopwatch.phase("training"):
            self.driver.advance(SLICE)
        self.mid_episode = True
        if not self.folder:
            self._checkpoint()
        self._attend()

    def _attend(self) -> None:
        if self.stop_requested:
            raise Stopped
        if time.monotonic() > self.reported + SLICE:
            self.reported = time.monotonic()
            self._report()

    def _report(self) -> None:
        with self._saving_on_error():  # For instance, it printed to a pipe that is closed.
            self.report(self.progress())

    @contextmanager
    def _saving_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._checkpoint()
            raise

    def _log_and_evaluate(self) -> None:
        now, schedule, selection = self.now(), self.schedule, self.selection
        scores = row = None
        if selection and (
            self.closing
            or self.score_outdated
            or self.evaluation_waits
            or (schedule.is_due(selection.interval, now) and selection.is_affordable(now["steps"]))
        ):
            self.evaluation_waits = not self.closing and self._steps_to_wait() > 0
            scores = None if self.evaluation_waits else self._evaluate(selection)
        row_due = self.closing or scores or schedule.is_due(schedule.log_interval, now)
        if row_due and now["steps"] > (self.metrics.latest("step") or 0):
            self.metrics.add_row(scores.row() if scores else {})
            row = self.on_row and self._last_row()
        if scores or schedule.seen != now:
            schedule.seen, self.score = now, scores.mean if scores else None
        if self.on_row and row:
            with self._saving_on_error():
                self.ended_early |= not self.on_row(row)

    def _last_row(self) -> dict[str, float]:
        values = {name: column[-1] for name, column in self.metrics.columns.items()}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    def _steps_to_wait(self) -> int:
        """On a shared instance an evaluation lets the episode end, if episodes are known to."""
        if not (self.shares_instance and self.selection):
            return 0
        length = int(self.machine[self.learner.tally.episode_length].item())
        longest = self.experiment.interface.time_limit or 2 * self.selection.longest_episode
        return max(longest - length, 0) if length else 0

    def _evaluate(self, selection: Selection) -> Scores:
        before = selection.best
        self.mid_episode &= not self.shares_instance
        with self.stopwatch.phase("evaluating"):
            scores = selection.evaluate(state.policy_arrays(self.machine), self.now()["steps"])
        self.latest_score, self.score_outdated = scores.mean, False
        if selection.best is not before:
            self._require_sound()
            self.save_best()
        return scores

    # State.

    def now(self) -> Counts:
        clock = self.learner.clock
        return {
            "steps": int(self.machine[clock.steps]),
            "episodes": int(self.machine[clock.episodes]),
        }

    def _longest_episode(self) -> int:
        return int(self.machine[self.learner.tally.longest_episode].max())

    def solved(self) -> bool:
        goal = self.selection.settings["stop_at"] if self.selection else None
        if goal is None or self.score is None:
            return False
        return self.score >= goal and self.schedule.seen == self.now()

    def progress(self) -> Progress:
        now, latest = self.now(), self.metrics.latest
        seconds = self.stopwatch.whole_run()["training"]
        return Progress(
            **now,
            updates=int(self.machine[self.learner.clock.updates]),
            seconds=seconds,
            steps_per_second=(now["steps"] - self.untimed_steps) / (seconds or math.inf),
            done=min(budget_share(self.settings, now), 1.0),
            recent_return=latest("return"),
            recent_reward=latest("reward_per_step"),
            score=self.latest_score,
        )

    # Saving.

    def _checkpoint(self) -> None:
        if self.folder and not self.closing:
            self.save(self.folder)
        elif not self.folder and self.machine[self.learner.clock.updates] > 0:
            self._take_folder()

    def _take_folder(self) -> None:
        self._require_sound()
        self.take_folder()

    def save(self, folder: Path) -> None:
        """From now on, the run writes to this folder."""
        begun, selection = time.monotonic(), self.selection
        with self.stopwatch.phase("saving"):
            self._require_sound()
            checkpoint.save(
                folder / LAST,
                self.experiment,
                state.in_use(self.machine, self._state()) | self.metrics.arrays(),
                seen=self.schedule.seen,
                score=self.score,
                exact=self.mid_episode and bool(self.driver.state),
                evaluation=asdict(selection.history) if selection else None,
                longest_episode=selection.longest_episode if selection else self._longest_episode(),
                time=self.stopwatch.whole_run(),
                untimed_steps=self.untimed_steps,
                **self.driver.provenance,
            )
        self.folder, self.saved_step = folder, self.now()["steps"]
        unit, length = unit_and_length(self.settings["checkpoint_every"])
        wait = max(length, (time.monotonic() - begun) / SAVING_SHARE)
        self.next_save = time.monotonic() + wait if unit == "seconds" else math.inf

    def save_best(self) -> None:
        if self.folder and self.selection and self.selection.best:
            with self.stopwatch.phase("saving"):
                self.selection.best.save(self.folder, self.experiment)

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
        if not self.folder:
            return "The earlier run is still in its folder."
        return f"{self.folder / LAST} holds step {self.saved_step:,}."

    def _require_sound(self) -> None:
        if culprit := state.unsound(self.machine):
            raise Divergence(culprit)
