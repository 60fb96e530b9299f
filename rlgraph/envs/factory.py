"""Makes the environment that a spec's `env` section describes."""

import copy
import functools
import importlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rlgraph import envs
from rlgraph.errors import UsageError, install_hint
from rlgraph.spec.faults import suggest
from rlgraph.user_code import anchored, file_of, import_reference, users_traceback  # noqa: F401

if TYPE_CHECKING:
    from rlgraph.envs import CompiledEnv

EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "pygame": "play"}  # by the name in the error


class EnvError(UsageError):
    """The environment cannot be made. `key` is the place in `env` to mend."""

    def __init__(self, problem: str, *key: Any) -> None:
        super().__init__(problem)
        self.key = key


def _callable(reference: str) -> Callable[..., Any] | None:
    """What `module:name` or `file.py:name` refers to; None for a Gymnasium id."""
    location, _, name = reference.rpartition(":")
    if not location:
        return None
    module = import_reference(reference)
    if not file_of(reference) and not name.isidentifier():  # Gymnasium's own `module:Name-v0`.
        return None
    if not hasattr(module, name):
        own = [k for k, x in vars(module).items() if callable(x) and not k.startswith("_")]
        raise UsageError(f"{location} has no {name!r}; {suggest(name, own)}")
    return getattr(module, name)


def _unknown_id(name: str) -> UsageError:
    if name.endswith(".py"):
        return UsageError(f"name the class or function that makes it too, as in {name}:make")
    return UsageError(f"no environment {name!r}; {suggest(name, gymnasium.registry)}")


def _gymnasium_wrapper(name: str) -> Callable[..., Any]:
    name = name.removeprefix("gymnasium.wrappers.")
    if name not in gymnasium.wrappers.__all__:
        raise UsageError(f"no wrapper {name!r}; {suggest(name, gymnasium.wrappers.__all__)}")
    return getattr(gymnasium.wrappers, name)


def _refusal(error: Exception, *key: Any) -> EnvError:
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        extra = next((v for k, v in EXTRAS.items() if k in str(error).lower()), None)
        return EnvError(
            f"it needs the {extra} extra; {install_hint(extra)}" if extra else str(error), *key
        )
    frames = traceback.extract_tb(error.__traceback__)
    libraries = tuple(str(Path(x.__file__ or "").parent) for x in (gymnasium, importlib, functools))
    ours = (*libraries, str(Path(envs.__file__).parents[1]), "<")
    places = [f" ({x.filename}:{x.lineno})" for x in frames if not x.filename.startswith(ours)]
    message = str(error).partition(" was raised from the environment creator")[0]
    kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
    return EnvError(f"{kind}{message}{''.join(places[-1:])}", *key)


def _layers(env: gymnasium.Env) -> list[Any]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _is_compiled(env: Any) -> bool:
    """Asked without importing Numba, which `check` and `diagram` can do without."""
    return "rlgraph.envs.compiled" in sys.modules and isinstance(env, envs.CompiledEnv)


def time_limit_of(env: gymnasium.Env) -> int | None:
    limits = [x._max_episode_steps for x in _layers(env) if isinstance(x, TimeLimit)]
    limits += [x.time_limit for x in _layers(env) if _is_compiled(x) and x.time_limit]
    return min(limits, default=None)


def declared_time_limit(env: gymnasium.Env) -> int | None:
    """The limit that `env.time_limit` can state without changing anything."""
    limits = [x._max_episode_steps for x in _layers(env) if isinstance(x, TimeLimit)]
    return limits[0] if limits == [time_limit_of(env)] else None


@dataclass(frozen=True)
class Environment:
    settings: dict[str, Any]  # the resolved `env` section

    def make(self, **options: Any) -> gymnasium.Env:
        """A new copy, as a Gymnasium environment. `options` may hold a `render_mode`."""
        settings = copy.deepcopy(self.settings)  # An environment may change its arguments.
        try:
            env = self._limited(self._bare({**settings["kwargs"], **options}))
        except Exception as error:
            blames_kwargs = settings["kwargs"] and isinstance(error, TypeError | ValueError)
            raise _refusal(error, "kwargs" if blames_kwargs else "id") from error
        for i, wrapper in enumerate(settings["wrappers"]):
            try:
                wrap = _callable(wrapper["id"]) or _gymnasium_wrapper(wrapper["id"])
                env = _checked(wrap(env, **wrapper["kwargs"]))
            except Exception as error:
                raise _refusal(error, "wrappers", i) from error
        return env

    def _bare(self, kwargs: dict[str, Any]) -> gymnasium.Env:
        if create := _callable(self.settings["id"]):
            return _checked(create(**kwargs))
        try:
            return gymnasium.make(self.settings["id"], disable_env_checker=True, **kwargs)
        except gymnasium.error.NameNotFound as error:
            raise _unknown_id(self.settings["id"]) from error

    def _limited(self, env: gymnasium.Env) -> gymnasium.Env:
        """The spec's time limit replaces any that the environment has."""
        limit, core = self.settings["time_limit"], _layers(env)[-1]
        limiters = [x for x in _layers(env) if isinstance(x, TimeLimit)]
        if _is_compiled(core):
            core.plain = not self.settings["compiled"]
            core.time_limit = limit or core.time_limit
        elif limit and not limiters:
            return TimeLimit(env, limit)
        for limiter in limiters:
            limiter._max_episode_steps = limit or limiter._max_episode_steps
        return env

    def compiled(self, env: gymnasium.Env, twins: bool = True) -> "CompiledEnv | None":
        """What can stand in for this copy within the compiled loop, and behave the same."""
        settings, (*wrappers, core) = self.settings, _layers(env)
        transparent = (OrderEnforcing, PassiveEnvChecker, TimeLimit)
        if not settings["compiled"] or settings["parallel"]:
            return None
        if settings["wrappers"] or not all(isinstance(x, transparent) for x in wrappers):
            return None
        if _is_compiled(core):
            # The loop would not run what a subclass adds to these.
            base = envs.CompiledEnv
            return core if (type(core).step, type(core).reset) == (base.step, base.reset) else None
        untouched = not settings["kwargs"] and type(core).__module__.startswith("gymnasium.envs.")
        return envs.twin(settings["id"]) if twins and untouched else None


def _checked(env: Any) -> gymnasium.Env:
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"it must return a gymnasium.Env, not {type(env).__name__}")
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            raise TypeError(f"the environment has no {name}")
    return env
