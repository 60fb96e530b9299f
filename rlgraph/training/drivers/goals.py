"""Asks a goal environment what an episode's steps would have earned under other goals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.chain import chain_of, outermost_method
from rlgraph.envs.exchange import Exchange
from rlgraph.experience.hindsight import ACHIEVED, DESIRED, REWARDS, goal_leaves
from rlgraph.model.task import Task
from rlgraph.spaces import Layout
from rlgraph.training.drivers.base import SUCCESS, Driver, EnvironmentFault

LONGEST = 1000  # steps; a longer episode is labelled in parts, so that an endless one is too
# Rounding at a goal's edge makes compute_reward disagree with a step's reward now and then.
EXCUSED, EXCUSED_SHARE = 4, 1e-3
SAME_STEPS = 500  # on which another goal may change nothing, before compute_reward is doubted


class LabellingDriver(Driver):
    """Its copies may give labels. Those wait until the agent has stored the step that they end."""

    def __init__(self, machine: Machine, ports: Ports, info_keys: Sequence[str]) -> None:
        super().__init__(machine, ports, info_keys)
        hindsight = ports.hindsight
        self.labels = (hindsight.goals, hindsight.n_steps) if hindsight else None
        self.waiting: dict[int, np.ndarray] = {}  # by copy

    def advance(self, seconds: float) -> bool:
        paused = super().advance(seconds)
        self._store_labels()
        return paused

    def _store_labels(self) -> None:
        while self.waiting and self.ports.hindsight:
            self.ports.hindsight.write(self.machine.__getitem__, *self.waiting.popitem())


class Played(NamedTuple):
    achieved: Any
    info: Any
    failed: bool  # whether it terminated for a reason that another goal would not change


class Labeller:
    """Labels one copy's steps, in the form that `rlgraph.experience.hindsight` describes.

    It asks about one goal at a time: Gymnasium's API promises no more, and a `compute_reward` that
    is not written for batches would silently give one number for all.
    """

    def __init__(self, env: gymnasium.Env, task: Task, goals: int, n_steps: int) -> None:
        self.goals, self.n_steps = goals, n_steps
        self.layouts = {x: Layout(env.observation_space[x]) for x in (ACHIEVED, DESIRED)}  # type: ignore[index]
        self.starts = {x: goal_leaves(task, x)[0].start for x in self.layouts}
        self.compute_reward: Any = outermost_method(env, "compute_reward")
        self.compute_terminated = outermost_method(env, "compute_terminated")
        self.reward_wrappers: list[gymnasium.RewardWrapper] = []  # around that method, inner first
        for layer in reversed(chain_of(env)):
            if hasattr(layer, "compute_reward"):
                self.reward_wrappers = []
            elif isinstance(layer, gymnasium.RewardWrapper):
                self.reward_wrappers.append(layer)
        self.steps = self.disagreements = 0
        self.reads_goal = False  # for all that has been seen

    def start(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 1])  # not the environment's own stream
        self.episode: list[Played] = []

    def add(self, rows: Exchange, info: Any) -> np.ndarray | None:
        """If this step completes an episode, the labels by step and goal."""
        reward, terminated, ended = rows.reward[0], not rows.alive[0], rows.first[0]
        if not math.isfinite(reward + rows.next_obs.sum()):
            return None  # The agent stops at it, and names the field.
        achieved, desired = self._read(ACHIEVED, rows.next_obs), self._read(DESIRED, rows.next_obs)
        self.steps += 1
        if not _agree(self._reward(achieved, desired, info), reward):
            desired = self._read(DESIRED, rows.obs)  # It may have moved on to a new goal.
            self._check(self._reward(achieved, desired, info), reward)
        if not self.reads_goal:
            self._look_for_goal(achieved, reward, info)
        failed = terminated and not self._ended_by_goal(achieved, desired, reward, info)
        self.episode.append(Played(achieved, _snapshot(info), failed))
        if not ended and len(self.episode) < LONGEST:
            return None
        episode, self.episode = self.episode, []
        return self._labels(episode)

    def _labels(self, episode: list[Played]) -> np.ndarray:
        """A step's goals are drawn from those achieved by it and by the steps after it."""
        length = len(episode)
        sources = self.rng.integers(np.arange(length)[:, None], length, (length, self.goals))
        labels = [self._label(episode, t, x) for t, row in enumerate(sources.tolist()) for x in row]
        return np.array(labels, float).reshape(length, self.goals, REWARDS + self.n_steps)

    def _label(self, episode: list[Played], time: int, source: int) -> list[float]:
        """The return stops at the goal, as the steps after it were not meant to stay there."""
        goal, rewards = episode[source].achieved, []
        for achieved, info, failed in episode[time : min(time + self.n_steps, source + 1)]:
            rewards.append(self._reward(achieved, goal, info))
            if terminated := failed or self._terminated(achieved, goal, info):
                break
        padding = [0.0] * (self.n_steps - len(rewards))
        return [source - time, len(rewards), not terminated, *rewards, *padding]

    def _read(self, key: str, row: np.ndarray) -> Any:
        layout, start = self.layouts[key], self.starts[key]
        return layout.read(row[start : start + layout.size])

    def _reward(self, achieved: Any, goal: Any, info: Any) -> float:
        reward = np.asarray(self.compute_reward(achieved, goal, info), float).item()
        for wrapper in self.reward_wrappers:
            reward = float(wrapper.reward(reward))
        if not math.isfinite(reward):
            raise EnvironmentFault(f"compute_reward gave {reward} for the goal {goal}")
        return reward

    def _terminated(self, achieved: Any, goal: Any, info: Any) -> bool | None:
        """None if the environment does not say."""
        try:
            return (
                bool(self.compute_terminated(achieved, goal, info))
                if self.compute_terminated
                else None
            )
        except NotImplementedError:
            return None

    def _ended_by_goal(self, achieved: Any, desired: Any, reward: float, info: Any) -> bool:
        if (terminated := self._terminated(achieved, desired, info)) is not None:
            return terminated
        if isinstance(info, Mapping) and SUCCESS in info:
            return bool(info[SUCCESS])
        return _agree(self._reward(achieved, achieved, info), reward)

    def _look_for_goal(self, achieved: Any, reward: float, info: Any) -> None:
        self.reads_goal = not _agree(self._reward(achieved, achieved, info), reward)
        if not self.reads_goal and self.steps >= SAME_STEPS:
            raise EnvironmentFault(
                f"in {self.steps} steps, compute_reward gave the same reward for a goal that was "
                "reached; it must work from its arguments, not from the environment's own state"
            )

    def _check(self, computed: float, reward: float) -> None:
        self.disagreements += not _agree(computed, reward)
        if self.disagreements > EXCUSED + EXCUSED_SHARE * self.steps:
            raise EnvironmentFault(
                f"the reward is {reward:g}, but compute_reward gives {computed:g} for the goals in "
                "its observation; hindsight needs them to agree, so a wrapper that changes goals "
                "or rewards needs a compute_reward of its own"
            )


def _agree(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-5)


def _snapshot(info: Any) -> Any:
    """The environment may use the same dict and arrays again."""
    if not isinstance(info, Mapping):
        return info
    return {key: x.copy() if isinstance(x, np.ndarray) else x for key, x in info.items()}
