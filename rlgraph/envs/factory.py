"""Makes the environment that a spec's `env` section describes."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rlgraph import envs
from rlgraph.envs import conformance, given, refusals, vector
from rlgraph.envs.chain import chain_of, is_compiled, with_time_limit
from rlgraph.envs.given import GivenEnv, LentEnv
from rlgraph.errors import UsageError
from rlgraph.spec.faults import Faults, suggest
from rlgraph.user_code import GlobalGenerators, folder_of, import_reference

if TYPE_CHECKING:
    from rlgraph.envs import CompiledEnv

TRANSPARENT = (OrderEnforcing, PassiveEnvChecker, TimeLimit, LentEnv)  # These change no signal.


class EnvError(UsageError):
    """The environment cannot be made. `key` is the place in `env` to mend."""

    def __init__(self, problem: str, key: tuple = ("id",)) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True)
class Environment:
    settings: dict[str, Any]  # the resolved `env` section
    imports: Sequence[str] = ()  # the spec's, which a new process must repeat
    faults: Faults | None = field(default=None, compare=False)  # knows where each key is written
    given_env: GivenEnv | None = field(default_factory=given.current, compare=False)

    @property
    def is_instance(self) -> bool:
        """Whether it is the caller's own instance, of which there is only one."""
        is_given = given.is_placeholder(self.settings["id"])
        return is_given and self.given_env is not None and self.given_env.is_instance

    def make(self, copy: int = 0, **options: Any) -> gymnasium.Env:
        """A new instance. `options` may hold a `render_mode`.

        What its constructor draws from the global generators depends only on `copy`, so that a
        policy is scored and resumed in the world that it was trained in.
        """
        settings = deepcopy(self.settings)  # An environment may change its arguments.
        with GlobalGenerators(copy + 1), ExitStack() as on_failure:
            with self._blaming(("id",), ("kwargs",), settings):
                env = made = self._create(settings["id"], settings["kwargs"], options)
                on_failure.callback(getattr(env, "close", lambda: None))
                if isinstance(made, VectorEnv):
                    env = self._first_copy(made, options)
                    on_failure.callback(env.close)
                env = self._configured(conformance.require_environment(env))
                if isinstance(made, LentEnv):
                    made.keep_settings()
            for i, wrapper in enumerate(settings["wrappers"]):
                with self._blaming(("wrappers", i), ("wrappers", i, "kwargs"), wrapper):
                    env = _wrap(env, wrapper["id"], wrapper["kwargs"])
                    conformance.require_environment(env)
            with self._blaming(("id",), ("kwargs",), settings):
                conformance.require_seeded_reset(env)
            on_failure.pop_all()
        return env

    def make_vector(self) -> VectorEnv:
        """All the copies, where `id` gives a vector environment."""
        settings = deepcopy(self.settings)
        with GlobalGenerators(1), self._blaming(("id",), ("kwargs",), settings):
            return self._create(settings["id"], settings["kwargs"], {})

    def _first_copy(self, made: VectorEnv, options: dict[str, Any]) -> gymnasium.Env:
        """It is made again with one copy, if its arguments show how."""
        vector.require_usable(made)
        settings, copies = deepcopy(self.settings), made.num_envs
        if copies > 1 and "num_envs" in settings["kwargs"]:
            made.close()
            made = self._create(settings["id"], settings["kwargs"] | {"num_envs": 1}, options)
        return vector.FirstCopy(made, copies).with_time_limit()

    def _create(self, reference: str, kwargs: dict[str, Any], options: dict[str, Any]) -> Any:
        if not given.is_placeholder(reference):
            return _make(reference, kwargs | options)
        if self.given_env is None:
            raise UsageError(given.MISSING.format(f"the environment {reference}"))
        if not self.given_env.takes_arguments:
            options = {}  # Its `render_mode` is for the caller to set.
        if kwargs and not self.given_env.takes_arguments:
            problem = f"env= takes no arguments, so it cannot be given {', '.join(kwargs)}"
            raise ValueError(f"{problem}; pass a function that takes them, or remove them")
        if self.given_env.is_instance:
            return self.given_env.lend()
        return self.given_env.require_new(_call(self.given_env.source, **kwargs | options))

    def refusal(self, error: EnvError) -> UsageError:
        """The error, with the file and line of its key."""
        if self.faults is None:
            return error
        located = Faults(self.faults.root)
        located.add(("env", *error.key), str(error))
        return UsageError(located.found[0][1])

    def _configured(self, env: gymnasium.Env) -> gymnasium.Env:
        (*wrappers, core), limit = chain_of(env), self.settings["time_limit"]
        if is_compiled(core):
            core.plain = not self.settings["compiled"]
            # Its own limit gives way like a registered one, and wrappers expect a TimeLimit.
            asked = self.settings["kwargs"].get("max_episode_steps") if core.spec else None
            if limit is None and asked not in (None, -1):
                limit = asked
            elif limit is None and all(isinstance(x, LentEnv) for x in wrappers):
                limit = core.time_limit
        return with_time_limit(env, limit) if limit else env

    @contextmanager
    def _blaming(self, key: tuple, kwargs_key: tuple, entry: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except refusals.UnknownArgument as error:
            raise EnvError(str(error), (*kwargs_key, error.name)) from None
        except (Exception, SystemExit) as error:
            blames_kwargs = entry["kwargs"] and isinstance(error, TypeError | ValueError)
            problem = refusals.describe(error, self._folders(entry["id"]))
            raise EnvError(problem, kwargs_key if blames_kwargs else key) from error

    def _folders(self, reference: str) -> Iterator[Path]:
        """Where the user may have expected a relative path to start."""
        if self.faults:
            yield Path(self.faults.locate(("env",)).rpartition(":")[0]).parent
        if folder := folder_of(reference):
            yield folder

    def compiled(self, env: gymnasium.Env, equivalents: bool = True) -> "CompiledEnv | None":
        """What can stand in for this instance within the compiled loop, and behave the same."""
        settings, (*wrappers, core) = self.settings, chain_of(env)
        if not settings["compiled"] or settings["parallel"]:
            return None
        if settings["wrappers"] or not all(type(x) in TRANSPARENT for x in wrappers):
            return None
        if is_compiled(core):
            # The loop would not run what a subclass adds to these.
            base = envs.CompiledEnv
            return core if (type(core).step, type(core).reset) == (base.step, base.reset) else None
        if not equivalents or settings["kwargs"] or settings["id"] not in envs.EQUIVALENTS:
            return None
        # The id may have been registered again, or its EnvSpec edited.
        stock = envs.EQUIVALENTS[settings["id"]].original
        is_stock = core.spec.entry_point == stock and not core.spec.kwargs
        return envs.compiled_equivalent(settings["id"]) if is_stock else None


def _make(reference: str, kwargs: dict[str, Any]) -> Any:
    location, _, name = reference.rpartition(":")
    if reference.endswith(".py"):
        raise refusals.unknown_id(reference)
    module = import_reference(reference) if location else None
    is_id = not name.isidentifier() or (name in gymnasium.registry and not hasattr(module, name))
    if module is None or is_id:
        return _make_registered(name, kwargs)
    return _call(_member(module, reference), **kwargs)


def _make_registered(env_id: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    spec = gymnasium.registry.get(env_id)
    create = _creator(spec) if spec else None
    if isinstance(create, type) and (problem := conformance.foreign_kind(create)):
        raise UsageError(problem)
    try:
        return gymnasium.make(env_id, **{"disable_env_checker": True, **kwargs})
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        raise refusals.unknown_id(env_id) from error
    except TypeError as error:
        # Gymnasium raises the constructor's error again, without its traceback.
        cause = error.__cause__ if isinstance(error.__cause__, TypeError) else error
        raise (create and refusals.unknown_argument(cause, create, kwargs)) or cause from None


def _creator(spec: EnvSpec) -> Any:
    if not isinstance(spec.entry_point, str):
        return spec.entry_point
    with GlobalGenerators(0):  # Only the first instance imports; it must not draw differently.
        return load_env_creator(spec.entry_point)


def _wrap(env: gymnasium.Env, reference: str, kwargs: dict[str, Any]) -> Any:
    if ":" in reference:
        wrapper = _member(import_reference(reference), reference)
    elif (name := reference.removeprefix("gymnasium.wrappers.")) in gymnasium.wrappers.__all__:
        wrapper = getattr(gymnasium.wrappers, name)
    else:
        raise refusals.unknown_wrapper(reference)
    return _call(wrapper, env, **kwargs)


def _member(module: Any, reference: str) -> Callable[..., Any]:
    location, _, name = reference.rpartition(":")
    if not hasattr(module, name):
        own = [k for k, x in vars(module).items() if callable(x) and not k.startswith("_")]
        raise UsageError(f"{location} has no {name!r}; {suggest(name, own)}")
    return getattr(module, name)


def _call(create: Callable[..., Any], /, *arguments: Any, **kwargs: Any) -> Any:
    if getattr(create, "__module__", "").startswith("gymnasium.wrappers."):
        parameters = inspect.signature(create).parameters
        kwargs = {k: _as_annotated(v, parameters.get(k)) for k, v in kwargs.items()}
    try:
        return create(*arguments, **kwargs)
    except TypeError as error:
        raise refusals.unknown_argument(error, create, kwargs) or error from None


def _as_annotated(value: Any, parameter: inspect.Parameter | None) -> Any:
    """YAML has only lists, and some of Gymnasium's wrappers insist on tuples or arrays."""
    wanted = str(parameter.annotation).lower() if parameter and isinstance(value, list) else ""
    return tuple(value) if "tuple" in wanted else np.array(value) if "ndarray" in wanted else value
