"""The episode loop's step for a Gymnasium environment, in this process or in a worker."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlgraph.envs.chain import mask_method
from rlgraph.envs.conformance import NEW_API, OLD_API
from rlgraph.envs.exchange import Exchange
from rlgraph.errors import RunError
from rlgraph.model.task import Task
from rlgraph.spaces import MASK_METHOD, Layout, members
from rlgraph.training.drivers.base import SUCCESS, EnvironmentFault
from rlgraph.training.drivers.goals import Labeller
from rlgraph.user_code import users_traceback


class Stepper:
    """Steps one copy, checks what it returns, and writes that into the copy's rows."""

    def __init__(
        self,
        env: gymnasium.Env,
        task: Task,
        info_keys: Sequence[str],
        rows: Exchange,
        labels: tuple[int, int] | None = None,
    ) -> None:
        """For hindsight, `labels` are the goals of each step and the length of their returns."""
        self.env, self.task, self.rows = env, task, rows
        # The task's layouts have plain keys, as a checkpoint does; these have the user's own.
        self.observations = Layout(env.observation_space)
        self.actions = Layout(env.action_space)
        self.masks = [x for x, at in task.fields.items() if at.start >= task.observations.size]
        # What an observation is like that needs only copying, as most do.
        space, is_plain = env.observation_space, self.observations.is_vector and not self.masks
        self.plain = (space.dtype, space.shape) if is_plain else None
        self.mask_method: Any = mask_method(env)
        self.labeller = Labeller(env, task, *labels) if labels else None
        self.restarts = True  # whether the next episode begins when one ends
        self.info: Any = None  # of the last step
        self.logged = list(enumerate(info_keys))
        self.drops_seed = getattr(env.unwrapped, "_np_random", None) is None  # for all we know
        _sample_from_global_generator(env.unwrapped)

    def start(self, seed: int) -> None:
        """Begin an episode from a seed. Those after it follow from the same seed."""
        # It may use `self.np_random` without passing the seed on to `super().reset`.
        if self.drops_seed:
            self.env.unwrapped.np_random = generator = np.random.default_rng(seed)
        self._reset(seed)
        self.drops_seed = self.drops_seed and self.env.unwrapped.np_random is generator
        self.rows.first[0] = 1.0
        if self.labeller:
            self.labeller.start(seed)

    def step(self) -> np.ndarray | None:
        """Take the action, and begin the next episode if this one ends. It gives any new labels."""
        action, obs, next_obs, reward, _, success, alive, first = self.rows
        try:
            result = self.env.step(self.actions.read(action))
        except Exception as error:
            raise raised_by(error, "step") from error
        try:
            observation, earned, terminated, truncated, info = result
            ended = bool(terminated) | bool(truncated)
        except (TypeError, ValueError) as error:
            raise _misshapen("step", result, error) from None
        try:
            reward[0] = float(earned.item() if isinstance(earned, np.ndarray) else earned)
        except (TypeError, ValueError):
            raise EnvironmentFault(f"the reward is {earned!r}, not one number") from None
        if type(observation) is np.ndarray and (observation.dtype, observation.shape) == self.plain:
            next_obs[...] = observation
        elif observation is None and ended:
            next_obs[:] = obs  # It has nothing more to show, so what was seen last stands in.
        else:
            self._observe(observation, info, next_obs, terminated)
        for place, key in self.logged:
            self.rows.info[place] = _number(info, key)
        alive[0], first[0], self.info = not terminated, ended, info
        if ended:
            success[0] = _number(info, SUCCESS)
        labels = self._labels(self.labeller) if self.labeller else None
        if ended and self.restarts:
            self._reset(None)
        else:
            obs[...] = next_obs
        return labels

    def _labels(self, labeller: Labeller) -> np.ndarray | None:
        try:
            return labeller.add(self.rows, self.info)
        except EnvironmentFault:
            raise
        except Exception as error:
            raise raised_by(error, "compute_reward or compute_terminated") from error

    def _reset(self, seed: int | None) -> None:
        try:
            result = self.env.reset(seed=seed)
        except Exception as error:
            raise raised_by(error, "reset") from error
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not is_pair or isinstance(result[1], int | float | np.generic | np.ndarray):
            raise EnvironmentFault(f"reset returned no info: {OLD_API}")
        self._observe(result[0], result[1], self.rows.obs, terminated=False)

    def _observe(self, observation: Any, info: Any, row: np.ndarray, terminated: bool) -> None:
        if observation is None:
            raise EnvironmentFault("the observation is None, which only an episode's last may be")
        try:
            self.observations.write(observation, row)
        except ValueError as error:
            raise EnvironmentFault(str(error)) from None
        for field in self.masks:  # After the end, no action follows and no mask is needed.
            row[self.task.fields[field]] = 1.0 if terminated else self._mask(field, info)

    def _mask(self, field: str, info: Any) -> np.ndarray:
        try:
            mask = self.mask_method() if field == MASK_METHOD else None
        except Exception as error:
            raise raised_by(error, "action_masks") from error
        try:
            mask = mask if field == MASK_METHOD else info[field.removeprefix("info.")]
            return self.task.mask_values(mask, field)
        except (LookupError, TypeError, ValueError):
            at = self.task.fields[field]
            problem = f"{field} must hold {at.stop - at.start} numbers, one for each action"
            way_out = "; env.action_mask: false ignores it" if field == MASK_METHOD else ""
            raise EnvironmentFault(problem + way_out) from None


def _sample_from_global_generator(env: gymnasium.Env) -> None:
    """An opponent may move by `action_space.sample()`, which `reset` does not seed."""
    generator = np.random.Generator(np.random.get_bit_generator())  # type: ignore[attr-defined]
    for name in ("observation_space", "action_space"):
        for _, member in members(getattr(env, name, None)):
            if isinstance(member, gymnasium.Space):
                member._np_random = generator


def _number(info: Any, key: str) -> float:
    """NaN stands for a missing key."""
    try:
        return np.asarray(info.get(key) if hasattr(info, "get") else None, float).item()
    except (TypeError, ValueError):
        raise EnvironmentFault(f"info.{key} must be one number to be logged") from None


def _misshapen(method: str, result: Any, error: Exception) -> EnvironmentFault:
    if isinstance(result, tuple | list) and len(result) == 4:
        return EnvironmentFault(f"{method} returned four values: {OLD_API}")
    return EnvironmentFault(f"what {method} returned does not fit the API ({error}); {NEW_API}")


def raised_by(error: Exception, method: str) -> EnvironmentFault:
    detail = str(error) if isinstance(error, RunError) else users_traceback(error)
    if isinstance(error, ValueError) and "(expected 5, got 4)" in str(error):  # within a wrapper
        return EnvironmentFault(f"step returned four values: {OLD_API}\n{detail}")
    return EnvironmentFault(f"the environment's {method} failed:\n{detail}")
