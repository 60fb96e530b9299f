"""The argument `env=`, as overrides of a spec and the object that they stand for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium

from rlgraph.envs import given
from rlgraph.errors import UsageError

Env = gymnasium.Env | Callable[..., gymnasium.Env] | str | None
Overrides = Mapping[str, Any] | None


@contextmanager
def for_spec(env: Env, overrides: Overrides) -> Iterator[dict[str, Any]]:
    """`env` takes the place of the spec's `env.id`. Text is an id."""
    if not isinstance(overrides, Mapping | None):
        raise UsageError("overrides must be a dict, such as {'train.seed': 1}")
    changes = dict(overrides or {})
    if env is not None:
        if "env.id" in changes:
            raise UsageError("both env= and the override env.id name the environment; keep one")
        changes["env.id"] = env if isinstance(env, str) else given.PLACEHOLDER
    with given.giving(None if isinstance(env, str) else env):
        yield changes


@contextmanager
def for_run(run: Any, env: Env, overrides: Overrides) -> Iterator[dict[str, Any]]:
    """A run that `train` returned still has its own. Another need not take its arguments."""
    with given.giving(getattr(run, "env", None)), for_spec(env, overrides) as changes:
        if changes.get("env.id") == given.PLACEHOLDER and (other := given.current()):
            fitting = {"env.copies": 1, "env.parallel": False}
            changes = fitting | ({} if other.takes_arguments else {"env.kwargs": {}}) | changes
        yield changes
