"""Runs a trained policy for one episode, a step at a time."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from rlgraph.compiler.run_settings import ENDLESS_CAP
from rlgraph.errors import RunError, UsageError
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers.python import FlatEnv
from rlgraph.training.evaluation import in_setting
from rlgraph.training.policy import Policy


@dataclass(frozen=True)
class Step:
    observation: np.ndarray  # flat, as the policy saw it before it acted
    action: np.ndarray  # flat, in the environment's units
    reward: float
    info: dict[str, Any]


class _KeepsInfo(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.info = dict(result[-1] or {})
        return result


class Episode:
    """It starts as the episode that `rlgraph eval` plays with the same seed."""

    def __init__(
        self,
        run: str | os.PathLike,
        checkpoint: str = "best",
        seed: int = 0,
        sample: bool = False,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        stored = Checkpoint.find(run, checkpoint)
        self.experiment = experiment = in_setting(stored, overrides)
        self.sample = sample or experiment.evaluation["sample"]
        if self.sample and not experiment.algorithm.stochastic:
            raise UsageError(f"a {experiment.spec['algorithm']['type']} policy does not sample")
        self.policy, self.seed = Policy(stored, seed), seed
        self.task = self.policy.experiment.task
        self.length, self.total = 0, 0.0

    def __str__(self) -> str:
        return f"return {self.total:.5g} in {self.length:,} steps"

    def steps(self, env: gymnasium.Env) -> Iterator[Step]:
        task, experiment, inner = self.task, self.experiment, _KeepsInfo(env)
        endless = not experiment.interface.time_limit
        cap = experiment.evaluation["max_steps"] or (ENDLESS_CAP if endless else None)
        flat = FlatEnv(inner, task, ())
        self.policy.reset()
        self.length, self.total = 0, 0.0
        row = flat.reset(seed=self.seed)[0]
        for _ in itertools.islice(itertools.count(), cap):
            observation = row[: task.observations.size].copy()
            action = self._act(observation, row)
            row, reward, terminated, truncated, _ = flat.step(action)
            self.length, self.total = self.length + 1, self.total + reward
            yield Step(observation, action, reward, inner.info)
            if terminated or truncated:
                return

    def _act(self, observation: np.ndarray, row: np.ndarray) -> np.ndarray:
        task, action = self.task, np.zeros(self.task.actions.size)
        masks = {
            head.name: row[task.fields[head.mask[0]]][head.mask[1] :][: head.size]
            for head in task.heads
            if head.mask
        }
        try:
            if fault := task.observations.first_fault(observation):
                raise ValueError(fault)
            raw = task.observations.read(observation)
            chosen = self.policy.act(raw, masks or None, self.sample)
        except ValueError as error:
            raise RunError(f"{error} (step {self.length + 1:,} of the episode)") from None
        task.actions.write(chosen, action)
        return action
