"""What can be read from an environment's chain of wrappers, without stepping it."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

from rlgraph import envs


def chain_of(env: gymnasium.Env) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    return [env, *chain_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def is_compiled(env: Any) -> bool:
    """Asked without importing Numba, which `check` and `diagram` can do without."""
    return "rlgraph.envs.compiled" in sys.modules and isinstance(env, envs.CompiledEnv)


def time_limit_of(env: gymnasium.Env) -> int | None:
    limits = [x._max_episode_steps for x in chain_of(env) if isinstance(x, TimeLimit)]
    limits += [x.time_limit for x in chain_of(env) if is_compiled(x) and x.time_limit]
    return min(limits, default=None)


def stacked_frames(env: gymnasium.Env) -> int:
    """The depth of a FrameStackObservation of arrays, if no wrapper around it may change them."""
    known = gymnasium.wrappers
    passive: list[Any] = [TimeLimit, known.OrderEnforcing, known.PassiveEnvChecker]
    passive += [known.RecordEpisodeStatistics, known.NormalizeReward]
    steps = [x.step for x in (*passive, gymnasium.RewardWrapper, gymnasium.ActionWrapper)]
    outermost = next(x for x in chain_of(env) if type(x).step not in steps)
    is_stack = type(outermost) is known.FrameStackObservation
    return outermost.stack_size if is_stack and isinstance(env.observation_space, Box) else 1


def with_time_limit(env: gymnasium.Env, limit: int) -> gymnasium.Env:
    """The limit replaces any that the environment has, shorter or longer."""
    *wrappers, core = chain_of(env)
    limiters = [x for x in wrappers if isinstance(x, TimeLimit)]
    for limiter in limiters:
        limiter._max_episode_steps = limit
    for wrapper in wrappers:
        wrapper._cached_spec = None  # It holds the old limit, which later wrappers would read.
    if is_compiled(core):
        core.time_limit = limit
    return env if limiters else TimeLimit(env, limit)


def outermost_method(env: gymnasium.Env, name: str) -> Callable[..., Any] | None:
    return next(filter(callable, (getattr(x, name, None) for x in chain_of(env))), None)


def mask_method(env: gymnasium.Env) -> Callable[[], Any] | None:
    """As sb3-contrib's MaskablePPO would call it."""
    return outermost_method(env, "action_masks")
