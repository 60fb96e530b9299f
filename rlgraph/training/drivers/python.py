import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.factory import Environment, users_traceback
from rlgraph.errors import RunError
from rlgraph.model.task import Task
from rlgraph.training.drivers.base import SUCCESS, Driver, EnvironmentFault


class FlatEnv(gymnasium.Env):
    """One copy of any environment, with flat actions and observations, and checked results.

    An observation is a row: the task's fields, then the logged `info` values. It is reused.
    """

    def __init__(self, env: gymnasium.Env, task: Task, info_keys: Sequence[str]) -> None:
        self.env, self.task, self.row = env, task, np.zeros(task.width + len(info_keys))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.row.shape, np.float64)
        self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, (task.actions.size,), np.float64)
        self.masks = [(k[5:], at) for k, at in task.fields.items() if k.startswith("info.")]
        self.logged = list(enumerate(info_keys, task.width))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        try:
            result = self.env.reset(seed=seed)
        except Exception as error:
            raise _raised(error, "reset") from error
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise EnvironmentFault("reset must return (observation, info), as in Gymnasium")
        observation, info = result
        return self._observe(observation, info, terminal=False), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        try:
            result = self.env.step(self.task.actions.read(action))
        except Exception as error:
            raise _raised(error, "step") from error
        try:
            observation, reward, terminated, truncated, info = result
            terminated, truncated = bool(terminated), bool(truncated)
        except (TypeError, ValueError) as error:
            wanted = "(observation, reward, terminated, truncated, info), as in Gymnasium"
            raise EnvironmentFault(f"step must return {wanted}: {error}") from None
        try:
            number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        except (TypeError, ValueError):
            raise EnvironmentFault(f"the reward is {reward!r}, not one number") from None
        ending = {SUCCESS: _success(info)} if terminated or truncated else {}
        return self._observe(observation, info, terminated), number, terminated, truncated, ending

    def _observe(self, observation: Any, info: Any, terminal: bool) -> np.ndarray:
        row = self.row
        try:
            self.task.observations.write(observation, row)
        except ValueError as error:
            raise EnvironmentFault(str(error)) from None
        for key, at in self.masks:
            try:  # After the end, no action follows and no mask is needed.
                row[at] = 1.0 if terminal else _mask_values(info[key], at.stop - at.start)
            except (LookupError, TypeError, ValueError):
                problem = f"info.{key} must hold {at.stop - at.start} numbers, one for each action"
                raise EnvironmentFault(problem) from None
        for place, key in self.logged:
            try:
                row[place] = np.asarray(info.get(key, np.nan), float).item()
            except (AttributeError, TypeError, ValueError):
                raise EnvironmentFault(f"info.{key} must be one number to be logged") from None
        return row

    def close(self) -> None:
        self.env.close()


def _success(info: Any) -> float:
    value = info.get(SUCCESS) if isinstance(info, dict) else None
    try:
        return np.asarray(value, float).item()  # None becomes NaN.
    except (TypeError, ValueError):
        raise EnvironmentFault(f"info.{SUCCESS} is {value!r}, not true or false") from None


def _mask_values(mask: Any, size: int) -> np.ndarray:
    """Gymnasium writes the mask of a MultiDiscrete as a tuple of arrays."""
    return np.reshape(np.hstack(mask) if isinstance(mask, tuple) else mask, size)


def _raised(error: Exception, method: str) -> EnvironmentFault:
    detail = str(error) if isinstance(error, RunError) else users_traceback(error)
    return EnvironmentFault(f"the environment's {method} failed:\n{detail}")


class PythonDriver(Driver):
    """Steps any Gymnasium environment, with two calls into the engine for each step."""

    description = "in Python"

    def __init__(
        self,
        machine: Machine,
        ports: Ports,
        info_keys: Sequence[str],
        env: gymnasium.Env,
        environment: Environment,
    ) -> None:
        super().__init__(machine, ports, info_keys)
        self.width = ports.task.width
        self._open(env, environment)

    def _open(self, env: gymnasium.Env, environment: Environment) -> None:
        self.envs = [env, *(environment.make() for _ in self.obs[1:])]
        self.copies = [FlatEnv(x, self.ports.task, self.info_keys) for x in self.envs]
        self.actions = list(self.action)

    def reset(self, seeds: Sequence[int]) -> None:
        for c, (copy, seed) in enumerate(zip(self.copies, seeds, strict=True)):
            self.obs[c], self.first[c] = copy.reset(seed=seed)[0][: self.width], 1.0

    def _play(self, seconds: float) -> int:
        interpret, entries, step = self.machine.interpret, self.machine.entries, self._step
        act, learn, deadline = entries["act"], entries["learn"], time.perf_counter() + seconds
        while not (halt := interpret(*act)):
            step()
            if (halt := interpret(*learn)) or time.perf_counter() > deadline:
                break
        return halt

    def _step(self) -> None:
        for c, copy in enumerate(self.copies):
            row, self.reward[c, 0], terminated, truncated, ending = copy.step(self.actions[c])
            if ending:
                self.success[c, 0] = ending[SUCCESS]
            if self.info_keys:
                row, self.info[c] = row[: self.width], row[self.width :]
            self.next_obs[c] = row
            self.alive[c, 0], self.first[c, 0] = not terminated, terminated or truncated
            self.obs[c] = copy.reset()[0][: self.width] if terminated or truncated else row

    def close(self) -> None:
        for copy in self.copies:
            copy.close()


class ParallelDriver(PythonDriver):
    """Steps each copy in a process of its own, with the same results."""

    description = "in worker processes"

    def _open(self, env: gymnasium.Env, environment: Environment) -> None:
        env.close()
        make = partial(_worker_env, os.getpid(), environment, self.ports.task, self.info_keys)
        # Resets are ours to ask for, so that no mode's extra step enters the experience.
        manual = gymnasium.vector.AutoresetMode.DISABLED
        self.vector = gymnasium.vector.AsyncVectorEnv([make] * len(self.obs), autoreset_mode=manual)

    def reset(self, seeds: Sequence[int]) -> None:
        self.obs[:], self.first[:] = self._ask("reset", seed=list(seeds))[0][:, : self.width], 1.0

    def _step(self) -> None:
        rows, self.reward[:, 0], terminated, truncated, end = self._ask("step", actions=self.action)
        self.next_obs[:], self.info[:] = rows[:, : self.width], rows[:, self.width :]
        ended = terminated | truncated
        self.alive[:, 0], self.first[:, 0] = ~terminated, ended
        if ended.any():
            self.success[ended, 0] = end[SUCCESS][ended]
            rows, _ = self._ask("reset", options={"reset_mask": ended})
        self.obs[:] = rows[:, : self.width]

    def _ask(self, method: str, **arguments: Any) -> Any:
        try:
            return getattr(self.vector, method)(**arguments)
        except (EOFError, OSError):
            raise EnvironmentFault("a worker process died") from None

    def close(self) -> None:
        for process in self.vector.processes:  # `close` gives up at one that has died.
            process.terminate()
        with suppress(EOFError, OSError):
            self.vector.close(terminate=True)
        self.vector.closed = True


def _worker_env(
    parent: int, environment: Environment, task: Task, info_keys: Sequence[str]
) -> FlatEnv:
    if os.getpid() != parent:  # Ctrl-C reaches the workers too, but the trainer ends them.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return FlatEnv(environment.make(), task, info_keys)
