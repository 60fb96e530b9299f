"""Gymnasium's vector environments and EnvPool's, which step all their copies in one call."""

import functools
import logging
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from gymnasium.wrappers import TimeLimit
from gymnasium.wrappers.vector import DictInfoToList

from rlgraph.envs import conformance
from rlgraph.errors import UsageError
from rlgraph.spaces import Layout


def autoreset_mode(vector: VectorEnv) -> AutoresetMode:
    """The attribute comes first, as several instances may share one `metadata`."""
    stated = vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(vector.unwrapped, "autoreset_mode", stated))


def copies_have(vector: VectorEnv, attribute: str) -> bool:
    """It can tell only where the copies are Gymnasium environments themselves."""
    core = vector.unwrapped
    is_list = isinstance(core, gymnasium.vector.SyncVectorEnv | gymnasium.vector.AsyncVectorEnv)
    return is_list and any(core.call("has_wrapper_attr", attribute))  # type: ignore[attr-defined]


def reset_copies(vector: VectorEnv, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    """`vector.reset`, but EnvPool gets no seed: it would ignore that, and warn each time."""
    if hasattr(vector.unwrapped, "is_async") and arguments.pop("seed", None) is not None:
        _warn_of_fixed_seed()
    return vector.reset(**arguments)


@functools.cache
def _warn_of_fixed_seed() -> None:
    logging.getLogger("rlgraph").warning(
        "EnvPool takes its seed only where it is made, so rlgraph's seeds do not change its "
        "episodes. For fresh scores, use Gymnasium's environment: evaluate.env, or --set env=ID."
    )


def close_copies(vector: VectorEnv) -> None:
    """Ctrl-C or a fault may have ended their processes already."""
    try:
        vector.close()
    except (EOFError, ConnectionError, KeyboardInterrupt):
        vector.unwrapped.closed = True  # Else it tries again as it is collected.
        for process in getattr(vector.unwrapped, "processes", ()):
            process.kill()


def require_usable(vector: VectorEnv) -> None:
    if getattr(vector.unwrapped, "closed", False):
        raise UsageError(conformance.SAME_INSTANCE)
    if getattr(vector, "is_async", False):
        raise UsageError("it answers for only some of its copies; remove EnvPool's batch_size")
    layer = vector
    while isinstance(layer, VectorWrapper):
        if isinstance(layer, DictInfoToList):
            raise UsageError("its info must stay a dict; remove the wrapper DictInfoToList")
        conformance.refuse_statistics(layer)
        layer = layer.env
    for attribute in conformance.STATISTICS:
        if copies_have(vector, attribute):
            raise conformance.statistics_refusal("a wrapper of its copies", attribute)


def info_of(infos: Mapping[str, Any], copy: int) -> dict[str, Any]:
    """One copy's part. Beside each key, `_key` may say which copies have it."""
    return {
        key: info_of(x, copy) if isinstance(x, Mapping) else x[copy]
        for key, x in infos.items()
        if not key.startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][copy])
    }


class FirstCopy(gymnasium.Env):
    """A vector environment as a single one, to inspect and to score on.

    Any other copies take the same actions.
    """

    def __init__(self, vector: VectorEnv, copies: int) -> None:
        """`copies` is how many it has in training."""
        self.vector, self.copies, self.mode = vector, copies, autoreset_mode(vector)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata, self.render_mode = dict(vector.metadata), vector.render_mode
        self._observations = batch_space(self.observation_space, vector.num_envs)
        self._actions = Layout(self.action_space)

    def with_time_limit(self) -> gymnasium.Env:
        """The copies cut their own episodes. This only shows when, if that is stated."""
        stated = getattr(self.vector.spec, "config", self.vector.spec)  # EnvPool's has a config.
        limit = getattr(stated, "max_episode_steps", None)
        return TimeLimit(self, limit) if limit and 0 < limit < 2**31 - 1 else self

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        observations, infos = reset_copies(self.vector, seed=seed)
        return next(iterate(self._observations, observations)), info_of(infos, 0)

    def step(self, action: Any) -> Any:
        rows = np.zeros((self.vector.num_envs, self._actions.size))
        self._actions.write(action, rows[0])
        rows[1:] = rows[0]
        batch, rewards, terminated, truncated, infos = self.vector.step(
            self._actions.read_batch(rows)
        )
        observation, info = next(iterate(self._observations, batch)), info_of(infos, 0)
        ended = np.logical_or(terminated, truncated)
        if ended[0] and self.mode is AutoresetMode.SAME_STEP:
            observation, info = info["final_obs"], info.get("final_info", {})
        elif ended.any() and not ended[0] and self.mode is AutoresetMode.DISABLED:
            self.vector.reset(options={"reset_mask": ended})
        return observation, rewards[0], terminated[0], truncated[0], info

    def render(self) -> Any:
        frames = self.vector.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        close_copies(self.vector)
