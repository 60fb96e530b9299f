"""An environment that a Python program gives as an object: a function that makes it, or itself.

A spec holds only a placeholder for it, its class's name in angle brackets.
"""

import inspect
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from rlgraph.envs import conformance
from rlgraph.envs.chain import chain_of, is_compiled
from rlgraph.envs.vector import FirstCopy
from rlgraph.errors import UsageError

PLACEHOLDER = "<object>"  # until an instance shows its class
MISSING = (
    "{} was given to rlgraph as a Python object, which no file holds. In Python, pass it again as "
    "env=; for a command, put it in a file and add --set env.id=FILE.py:NAME"
)

_given: ContextVar["GivenEnv | None"] = ContextVar("given", default=None)


def is_placeholder(env_id: Any) -> bool:
    return isinstance(env_id, str) and env_id.startswith("<") and env_id.endswith(">")


def placeholder_for(env: gymnasium.Env) -> str:
    core = env.unwrapped
    return f"<{type(core.vector if isinstance(core, FirstCopy) else core).__name__}>"


def current() -> "GivenEnv | None":
    return _given.get()


@contextmanager
def giving(env: Any) -> Iterator[None]:
    """Within it, a placeholder stands for `env`. None changes nothing."""
    token = _given.set(current() if env is None else GivenEnv(env))
    try:
        yield
    finally:
        _given.reset(token)


class GivenEnv:
    def __init__(self, source: Any) -> None:
        is_vector = isinstance(source, VectorEnv)  # EnvPool's is an Env too.
        self.source, self.is_instance = source, isinstance(source, gymnasium.Env) and not is_vector
        if not self.is_instance and not callable(source):
            kind = type(source)
            expected = f"give a gymnasium.Env or a function that makes one, not {kind.__name__}"
            raise UsageError(f"env: {conformance.foreign_kind(kind) or expected}")
        self._own_settings = _settings_of(source) if self.is_instance else []
        self._instances_seen = _instances_seen_by(source)

    @property
    def takes_arguments(self) -> bool:
        return not self.is_instance and bool(inspect.signature(self.source).parameters)

    def require_new(self, env: Any) -> Any:
        """`lambda: env` would have the caller's own instance closed."""
        for name, own in self._instances_seen.items():
            if own.unwrapped is getattr(env, "unwrapped", None):
                problem = f"the function must make a new environment each time, but gives {name}"
                way_out = f"; to use that one instance, pass it itself: env={name}"
                raise UsageError(problem + way_out * (not isinstance(own, VectorEnv)))
        return env

    def lend(self) -> "LentEnv":
        conformance.require_seeded_reset(conformance.require_environment(self.source))
        return LentEnv(self.source, self._own_settings)

    def __reduce__(self) -> tuple:
        """Worker processes get it by the standard pickle, which takes no lambda."""
        from rlgraph.envs import shipping

        return _unpickled, (shipping.dumps((self.source, shipping.Registrations())),)


def _instances_seen_by(function: Any) -> dict[str, gymnasium.Env | VectorEnv]:
    """Those among a function's global and enclosed variables."""
    try:
        seen = inspect.getclosurevars(function)
    except (TypeError, ValueError):  # It is no plain function, or a variable has no value yet.
        return {}
    variables = {**seen.globals, **seen.nonlocals}
    return {name: x for name, x in variables.items() if isinstance(x, gymnasium.Env | VectorEnv)}


def _unpickled(data: bytes) -> GivenEnv:
    source, registrations = pickle.loads(data)
    registrations.install()
    return GivenEnv(source)


Settings = list[tuple[Any, str, Any]]  # objects, with an attribute and its value


def _settings_of(env: gymnasium.Env) -> Settings:
    """What a spec's `time_limit` and `compiled` change in place."""
    places = [(x, "_max_episode_steps") for x in chain_of(env) if isinstance(x, TimeLimit)]
    places += [
        (x, name) for x in chain_of(env) if is_compiled(x) for name in ("time_limit", "plain")
    ]
    return [(holder, name, getattr(holder, name)) for holder, name in places]


def _apply(settings: Settings) -> None:
    for holder, name, value in settings:
        setattr(holder, name, value)


class LentEnv(gymnasium.Wrapper):
    """One use of the caller's instance. Closing it restores the instance, and leaves that open.

    Training and evaluation may differ in their time limits, so each reset applies this use's.
    """

    def __init__(self, env: gymnasium.Env, own_settings: Settings) -> None:
        super().__init__(env)
        _apply(own_settings)
        self._own_settings = self._settings = own_settings
        self.step = env.step  # type: ignore[method-assign]  # It saves a call at each step.

    def keep_settings(self) -> None:
        self._settings = _settings_of(self.env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        _apply(self._settings)
        return self.env.reset(seed=seed, **({} if options is None else {"options": options}))

    def close(self) -> None:
        _apply(self._own_settings)
        for wrapper in chain_of(self.env)[:-1]:
            wrapper._cached_spec = None  # It may hold the spec's time limit.
