"""Scores a policy over whole episodes."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.compiler.language import SPEC
from rlgraph.compiler.player import Player
from rlgraph.compiler.run_settings import INFO
from rlgraph.compiler.scoring_env import SCORING_ENV, changed, misfit, warn_of_other_actions
from rlgraph.compiler.sources import edit_notice
from rlgraph.engine.machine import Machine
from rlgraph.errors import RunError, UsageError
from rlgraph.spec.document import Item, wrap
from rlgraph.spec.faults import Faults
from rlgraph.spec.overrides import override
from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers import open_driver
from rlgraph.training.drivers.base import SUCCESS, EnvironmentFault, UnknownInfo
from rlgraph.training.held_out import held_out_scores
from rlgraph.training.horizon import Horizon
from rlgraph.training.quota import EPISODES, MANY_STEPS, Quota
from rlgraph.training.scores import Outcome, Scores

log = logging.getLogger("rlgraph")

SLICE = 0.1  # seconds between looks at Ctrl-C and progress
PATIENCE = 100_000  # steps that one episode may run on, to show whether it ends
SCORING_KEYS = ("env", "evaluate.env", "evaluate.max_steps", "evaluate.metric", "evaluate.sample")


class Evaluator:
    """It has an environment and a random stream of its own, so it cannot disturb training."""

    def __init__(
        self, experiment: Experiment, sample: bool, shared: Machine | None = None, **options: Any
    ) -> None:
        """It plays the policy in `shared`, or one that is set later. `options` are a driver's."""
        metric = experiment.evaluation["metric"] or ""
        self.info_keys = [metric.removeprefix(INFO)] if metric.startswith(INFO) else []
        self.experiment, self.sample = experiment, sample
        self.player = Player(experiment, sample, len(self.info_keys))
        ports = self.player.ports
        self.machine = Machine(
            self.player.programs,
            shared=state.policy_arrays(shared) if shared else None,
            extra=[*ports.variables(), self.player.stream],
            blank_weights=True,
        )
        try:
            self.driver = open_driver(
                experiment.environment, self.machine, ports, self.info_keys, **options
            )
        except UnknownInfo as error:
            experiment.faults.add(("evaluate", "metric"), str(error))
            experiment.faults.check()
        self.driver.play_single_episodes()

    def run(
        self,
        seeds: Sequence[int],
        quota: Quota | None = None,
        *,
        longest_episode: int = 0,
        patience: int = 0,
        between: Callable[[], None] = lambda: None,
    ) -> Scores:
        """An episode for each seed, until the quota is met.

        Where the cap is a guess, the first episode that reaches it runs on for up to `patience`
        steps in all. If it ends by then, it counts whole and the cap rises.
        """
        with ExitStack() as held:
            deadline = time.monotonic() + SLICE

            def now_and_then() -> None:
                nonlocal deadline
                if time.monotonic() > deadline:
                    held.close()  # The caller's code must not draw from the environment's stream.
                    between()
                    held.enter_context(self.driver.generators)
                    deadline = time.monotonic() + SLICE

            held.enter_context(self.driver.generators)
            return self._score(seeds, quota, longest_episode, patience, now_and_then)

    def _score(
        self,
        seeds: Sequence[int],
        quota: Quota | None,
        longest_episode: int,
        patience: int,
        between: Callable[[], None],
    ) -> Scores:
        scores = Scores(Horizon.of(self.experiment, longest_episode))
        for seed in seeds:
            horizon = scores.horizon
            outcome = self._play(horizon.cap, between, seed)
            if outcome.cut and horizon.guessed and patience > outcome.length:
                longer, patience = self._play(patience, between), 0
                scores.extra_steps += (longer.length - outcome.length) * longer.cut
                outcome = outcome if longer.cut else longer
            if not outcome.cut and outcome.length > longest_episode:
                longest_episode = outcome.length
                scores.horizon = Horizon.of(self.experiment, longest_episode)
                if horizon.endless and scores.cut:  # The earlier ones were cut too soon.
                    again = self._score(seeds, quota, longest_episode, 0, between)
                    again.extra_steps += scores.extra_steps + scores.steps + outcome.length
                    return again
            if not math.isfinite(outcome.info):
                raise EnvironmentFault(
                    f"evaluate.metric: at an episode's last step, {scores.metric} is missing "
                    "or not finite; make the environment give it there, or choose another metric"
                )
            scores.add(outcome)
            between()
            if quota and quota.is_met(scores):
                break
        return scores

    def steps(self, seed: int, cap: int | None) -> Iterator[np.ndarray]:
        """Play an episode, and after each step give the observation that it acted on.

        The rest of that step is in the driver's exchange.
        """
        with self._naming_the_step(f"the episode with seed {seed}"):
            self.start(seed, cap)
            over = False
            while not over:
                observation = self.driver.obs[0, : self.experiment.task.observations.size].copy()
                over = self.driver.advance(seconds=0)
                yield observation

    def start(self, seed: int, cap: int | None = None) -> None:
        """Begin an episode. The driver pauses at its end, or after `cap` steps."""
        machine, player = self.machine, self.player
        machine[player.total][...] = machine[player.steps][...] = 0.0
        self._pause_at(cap)
        if self.sample:
            player.stream.initialize(machine[player.stream], seed)
        self.driver.reset([seed])

    def _pause_at(self, cap: int | None) -> None:
        self.machine[self.player.last_step][...] = (cap or math.inf) - 1

    def _play(
        self, cap: int | None, between: Callable[[], None], seed: int | None = None
    ) -> Outcome:
        """Play an episode, or with no seed go on with the one that was cut."""
        with self._naming_the_step("an evaluation episode"):
            if seed is None:
                self._pause_at(cap)
            else:
                self.start(seed, cap)
            while not self.driver.advance(SLICE):
                between()
        return self.outcome()

    @contextmanager
    def _naming_the_step(self, episode: str) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            step = self.machine[self.player.steps].item() + 1
            raise type(error)(f"{error} (step {step:,.0f} of {episode})") from error

    def outcome(self) -> Outcome:
        """Of the episode at whose end or cap the driver has paused."""
        machine, player, ports = self.machine, self.player, self.player.ports
        ended = bool(machine[ports.first].item())
        info = machine[ports.info].item() if self.info_keys else 0.0
        return Outcome(
            total=machine[player.total].item(),
            length=int(machine[player.steps].item()),
            cut=not ended,
            terminated=not machine[ports.alive].item(),
            success=machine[ports.success].item() if ended else math.nan,
            info=0.0 if self.info_keys == [SUCCESS] and math.isnan(info) else info,
        )

    def close(self) -> None:
        self.driver.close()


def in_setting(checkpoint: Checkpoint, overrides: Mapping[str, Any] | None) -> Experiment:
    """A trained experiment as it is scored: `evaluate.env` applies, and then the overrides."""
    overrides = dict(overrides or {})
    for path in overrides:
        if not any(_is_within(path, key) for key in SCORING_KEYS):
            free = ", ".join(SCORING_KEYS)
            raise UsageError(f"--set {path}: a trained policy lets you change only {free}")
    of_scoring = {k: overrides.pop(k) for k in list(overrides) if _is_within(k, "evaluate.env")}
    if not (checkpoint.spec["env"]["id"] or overrides.keys() & {"env", "env.id"}):
        raise UsageError("this run learned from a log, and has no environment; give --set env=ID")
    source = _on_scoring_env(override(checkpoint.source(), SPEC, of_scoring))
    # This comes first: it imports the user's layers, which the trained experiment needs.
    experiment = compile_spec(source, overrides)
    trained = checkpoint.experiment()
    if problem := misfit(experiment.task, trained):
        raise UsageError(problem)
    warn_of_other_actions(experiment.interface.action_space, trained)
    if not overrides.keys() & {"env", "env.id"} and (edited := checkpoint.edited_sources(trained)):
        log.warning(f"{edit_notice(edited)} after this policy was trained.")
    limit = experiment.interface.time_limit
    interface = replace(trained.interface, time_limit=limit)
    return replace(compile_spec(experiment.spec, interface=interface), faults=experiment.faults)


def check_episodes(episodes: int | None, seed: int) -> None:
    if (episodes is not None and episodes < 1) or seed < 0:
        raise UsageError("episodes must be at least 1, and the seed at least 0")


def samples(experiment: Experiment, asked: bool | None) -> bool:
    """Whether to sample actions; by default as the spec's `evaluate` says."""
    sample = experiment.evaluation["sample"] if asked is None else asked
    if sample and not experiment.algorithm.stochastic:
        raise UsageError(f"a {experiment.spec['algorithm']['type']} policy does not sample")
    return sample


def _is_within(path: str, key: str) -> bool:
    return f"{path}.".startswith(f"{key}.")


def _on_scoring_env(root: Item) -> Item:
    """A resolved spec, with its `evaluate.env` moved into `env`."""
    evaluation, faults = root.value["evaluate"].value, Faults(root)
    if not isinstance(evaluation, dict) or "env" not in evaluation or not evaluation["env"].value:
        return root
    changes = SCORING_ENV.resolve(evaluation["env"], ("evaluate", "env"), faults)
    faults.check()
    env = wrap(changed(root.value["env"].plain(), changes), evaluation["env"].where)
    return override(root, SPEC, {"env": env, "evaluate.env": None})


def evaluate(
    run: str | os.PathLike,
    episodes: int | None = 100,
    seed: int = 0,
    sample: bool | None = None,
    checkpoint: str = "best",
    overrides: Mapping[str, Any] | None = None,
) -> Scores:
    """Score a run's policy, on Gymnasium's own class where there is one.

    Episode i is reset with `seed + i`. Training and its evaluations use other, far larger seeds.
    With `episodes=None` it plays 20, or fewer if they are long.
    """
    check_episodes(episodes, seed)
    stored = Checkpoint.find(run, checkpoint)
    if not (stored.spec["env"]["id"] or overrides):
        return held_out_scores(stored)
    experiment = in_setting(stored, overrides)
    sample = samples(experiment, sample)
    quota = Quota(episodes) if episodes else Quota(EPISODES, steps=2 * MANY_STEPS, least=2)
    with closing(Evaluator(experiment, sample, equivalents=False)) as evaluator:
        state.load_policy(stored, evaluator.machine)
        return evaluator.run(
            range(seed, seed + quota.seeds),
            quota,
            longest_episode=stored.progress.get("longest_episode", 0),
            patience=PATIENCE,
        )
