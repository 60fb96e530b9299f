"""Runs a trained policy for one episode, a step at a time."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import gymnasium
import numpy as np

from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers.python import PythonDriver
from rlgraph.training.evaluation import Evaluator, in_setting, samples
from rlgraph.training.horizon import Horizon


@dataclass(frozen=True)
class Step:
    observation: np.ndarray  # flat, as the policy saw it before it acted
    action: np.ndarray  # flat, in the environment's units
    reward: float
    info: dict[str, Any]


class Episode:
    """The episode that `rlgraph eval` plays with the same seed."""

    def __init__(
        self,
        run: str | os.PathLike,
        checkpoint: str = "best",
        seed: int = 0,
        sample: bool = False,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.stored = stored = Checkpoint.find(run, checkpoint)
        self.experiment = experiment = in_setting(stored, overrides)
        self.sample = samples(experiment, sample or None)
        self.seed, self.task = seed, experiment.task
        self.length, self.total = 0, 0.0

    def __str__(self) -> str:
        return f"return {self.total:.5g} in {self.length:,} steps"

    def steps(self, env: gymnasium.Env) -> Iterator[Step]:
        """`env` is left as each step leaves it, so that it can be rendered."""
        evaluator = Evaluator(self.experiment, self.sample, env=env)
        state.load_policy(self.stored, evaluator.machine)
        driver = cast(PythonDriver, evaluator.driver)
        horizon = Horizon.of(self.experiment, self.stored.progress.get("longest_episode", 0))
        self.length, self.total = 0, 0.0
        for observation in evaluator.steps(self.seed, horizon.cap):
            reward, info = driver.exchange.reward.item(), driver.steppers[0].info
            self.length, self.total = self.length + 1, self.total + reward
            yield Step(observation, driver.action[0].copy(), reward, dict(info or {}))
