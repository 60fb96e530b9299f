"""Scores a policy over whole episodes."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.compiler.player import Player
from rlgraph.compiler.run_settings import ENDLESS_CAP
from rlgraph.engine.machine import Machine
from rlgraph.errors import RunError, UsageError
from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers import open_driver

log = logging.getLogger("rlgraph")

SLICE = 0.1  # seconds between looks at Ctrl-C and progress
SCORING_KEYS = ("evaluate.max_steps", "evaluate.metric", "evaluate.sample")


@dataclass
class Scores:
    metric: str
    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    cut: int = 0  # episodes that reached `cap` steps without ending
    cap: int | None = None

    def each(self, metric: str) -> np.ndarray:
        return np.array(self.returns) / (self.lengths if metric == "reward_per_step" else 1)

    @property
    def mean(self) -> float:
        return float(self.each(self.metric).mean())

    @property
    def std(self) -> float:
        return float(self.each(self.metric).std())

    def note(self) -> str:
        count = f"{self.cut} of {len(self.returns)} episodes"
        return f"{count} were cut at {self.cap:,} steps (evaluate.max_steps)" if self.cut else ""


class Evaluator:
    """It has an environment and a random stream of its own, so it cannot disturb training."""

    def __init__(
        self,
        experiment: Experiment,
        sample: bool,
        shared: Machine | None = None,
        twins: bool = True,
    ) -> None:
        self.player, settings = Player(experiment, sample), experiment.evaluation
        ports = self.player.ports
        extra = [*ports.variables(), self.player.stream]
        self.machine = Machine(
            self.player.programs,
            shared=state.policy_arrays(shared) if shared else None,
            extra=extra,
        )
        self.driver = open_driver(experiment.environment, self.machine, ports, twins=twins)
        self.metric = settings["metric"]
        self.cap = settings["max_steps"] or (
            None if experiment.interface.time_limit else ENDLESS_CAP
        )
        self.machine[self.player.last_step][...] = (self.cap or np.inf) - 1

    def run(self, seeds: Iterable[int], between: Callable[[], None] = lambda: None) -> Scores:
        machine, player, scores = self.machine, self.player, Scores(self.metric, cap=self.cap)
        for seed in seeds:
            machine[player.total][...] = machine[player.steps][...] = 0.0
            player.stream.initialize(machine[player.stream], seed)
            try:
                self.driver.reset([seed])
                while not self.driver.advance(SLICE):
                    between()
            except RunError as error:
                place = f"step {machine[player.steps].item() + 1:,.0f} of an evaluation episode"
                raise type(error)(f"{error} ({place})") from error
            scores.returns.append(machine[player.total].item())
            scores.lengths.append(int(machine[player.steps].item()))
            scores.cut += not machine[player.ports.first].item()
            between()
        return scores

    def close(self) -> None:
        self.driver.close()


def in_setting(checkpoint: Checkpoint, overrides: Mapping[str, Any] | None) -> Experiment:
    """A trained experiment, with changes to its environment or to how it is scored."""
    for path in overrides or {}:
        if path.partition(".")[0] != "env" and path not in SCORING_KEYS:
            free = ", ".join(("env", *SCORING_KEYS))
            raise UsageError(f"--set {path}: a trained policy lets you change only {free}")
    experiment, trained = compile_spec(checkpoint.source(), overrides), checkpoint.experiment()

    def form(x: Experiment) -> Any:
        heads = [(head.name, head.discrete, head.size) for head in x.task.heads]
        return heads, [(leaf.path, leaf.shape) for leaf in x.task.observations.leaves]

    if form(experiment) != form(trained):
        spaces = f"{trained.interface.observation_space} and {trained.interface.action_space}"
        raise UsageError(f"this environment's spaces do not fit the policy, which needs {spaces}")
    # The policy keeps the ranges that it was trained with, whatever the new spaces say.
    if (actions := trained.interface.action_space) != experiment.interface.action_space:
        log.warning(f"The action space has changed, but the policy still acts in {actions}.")
    limit = experiment.interface.time_limit
    return compile_spec(experiment.spec, interface=replace(trained.interface, time_limit=limit))


def evaluate(
    run: str | os.PathLike,
    episodes: int = 100,
    seed: int = 0,
    sample: bool | None = None,
    checkpoint: str = "best",
    overrides: Mapping[str, Any] | None = None,
) -> Scores:
    """Score a run's policy, on Gymnasium's own class where there is one.

    Episode i is reset with `seed + i`. Training and its evaluations use other, far larger seeds.
    """
    if episodes < 1 or seed < 0:
        raise UsageError("episodes must be at least 1, and the seed at least 0")
    stored = Checkpoint.find(run, checkpoint)
    experiment = in_setting(stored, overrides)
    sample = experiment.evaluation["sample"] if sample is None else sample
    if sample and not experiment.algorithm.stochastic:
        raise UsageError(f"a {experiment.spec['algorithm']['type']} policy does not sample")
    with closing(Evaluator(experiment, sample, twins=False)) as evaluator:
        state.load_policy(stored, evaluator.machine)
        return evaluator.run(range(seed, seed + episodes))
