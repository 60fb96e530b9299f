"""An environment from two plain functions, for Gymnasium and for the compiled training loop."""

import functools
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium
import numba
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numba.extending import register_jitable

from rlgraph.engine.random import next_bits
from rlgraph.envs import arguments, diagnostics, given, shipping
from rlgraph.envs.signatures import RESET, STEP
from rlgraph.errors import RunError, UsageError
from rlgraph.jit import compile_cached
from rlgraph.spaces import Layout

Array = np.ndarray
Function = Callable[..., Any]

SIGNATURES = {"reset": RESET, "step": STEP}
_FIRST_COPY: dict[str, Function] = {}  # of equal functions, by their digest


def is_built_in(function: Function) -> bool:
    return (function.__module__ or "").startswith("rlgraph.envs.")


def helper(function: Function) -> Any:
    """Let `reset` and `step` call this function. It stays callable from plain Python."""
    vars(function)["_helper"] = _Registration(function)
    return function


class _Registration:
    """Kept on a helper, so that a process that unpickles the function tells Numba of it too."""

    def __init__(self, function: Function) -> None:
        self.function = register_jitable(boundscheck=not is_built_in(function))(function)

    def __reduce__(self) -> tuple:
        return _Registration, (self.function,)


@helper
def uniform(rng: Array, low: float, high: float) -> float:
    """A random number from `low` up to, but not including, `high`."""
    return low + (high - low) * ((next_bits(rng) >> 11) * 2.0**-53)


@helper
def normal(rng: Array) -> float:
    """A random number with mean 0 and deviation 1, by the Box–Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(rng, 0.0, 1.0)))
    return radius * math.cos(uniform(rng, 0.0, math.tau))


@helper
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@helper
def wrap(angle: float) -> float:
    """The same direction, from −π to π."""
    return angle - math.tau * np.floor(angle / math.tau + 0.5)


def first_stream(generator: np.random.Generator) -> np.uint64:
    """The value of `rng` after a seeded reset."""
    return generator.integers(2**64, dtype=np.uint64)


@functools.cache
def _checked(function: Function, name: str) -> Function:
    diagnostics.check_parameters(function, name)
    diagnostics.refuse_global_randomness(function)
    return function


@functools.cache
def _compiled(function: Function, name: str) -> Any:
    if is_built_in(function):
        # Without Numba's runtime no references are counted, and an allocation fails to compile.
        return compile_cached(function, SIGNATURES[name], error_model="numpy", _nrt=False)
    _checked(function, name)
    if given.current():  # Each trial of a sweep unpickles the same function anew.
        with suppress(Exception):  # Not all that Numba compiles can be pickled.
            if (
                first := _FIRST_COPY.setdefault(shipping.digest(function), function)
            ) is not function:
                return _compiled(first, name)
    try:
        # Not cached on disk: the machine code holds the values of the user's globals.
        return numba.njit(SIGNATURES[name], boundscheck=True)(function)
    except Exception as error:  # Numba's errors have no common base.
        raise UsageError(diagnostics.describe_compile_error(error, function, name)) from None


class CompiledEnv(gymnasium.Env):
    """A Gymnasium environment whose whole behaviour is two Numba-compatible functions.

        reset(state, params, rng, obs) -> None
        step(state, params, rng, action, obs) -> (reward, terminated)

    Both fill `obs`. All that changes lives in `state` and `rng`, so a run can resume exactly.
    `obs` and `action` are flat, as `rlgraph.spaces.Layout` lays them out. `info` maps names to
    indices of `state`, and `draw(state, params)` is ordinary Python that returns an RGB image.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        reset: Function,
        step: Function,
        *,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
        state_size: int,
        params: Any = (),
        time_limit: int | None = None,
        info: Mapping[str, int] | None = None,
        draw: Callable[[Array, Array], Array] | None = None,
        render_mode: str | None = None,
        render_fps: float = 30,
    ) -> None:
        self.functions = arguments.function("reset", reset), arguments.function("step", step)
        self.observation_space, self.action_space = observation_space, action_space
        self.state_size = arguments.whole("state_size", state_size, least=0)
        self.params = arguments.numbers("params", params, finite=False).ravel()
        self.time_limit = None if time_limit is None else arguments.whole("time_limit", time_limit)
        self.info = {
            name: arguments.whole(f"info[{name!r}]", index, least=0, most=state_size - 1)
            for name, index in (info or {}).items()
        }
        self.plain = False  # True runs a user's functions as plain Python, as a debugger needs.

        self.metadata = {"render_modes": ["rgb_array"] if draw else [], "render_fps": render_fps}
        modes = [None, *self.metadata["render_modes"]]
        self.render_mode = arguments.choice("render_mode", render_mode, modes)
        self._draw = draw

        self._observations = Layout(observation_space, skip_unread=False)
        self._actions = Layout(action_space, skip_unread=False)
        self.state = np.zeros(self.state_size)
        self.rng = np.zeros(1, np.uint64)
        self._obs, self._action = np.zeros(self._observations.size), np.zeros(self._actions.size)
        self._choices = [
            (leaf.start + index, range(int(low), int(high) + 1))
            for leaf in self._actions.leaves
            if leaf.discrete
            for index, (low, high) in enumerate(zip(leaf.low.flat, leaf.high.flat, strict=True))
        ]
        self._steps: int | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's record of it, with the time limit, which wrappers look for there."""
        spec = vars(self).get("_spec")
        return spec and replace(spec, max_episode_steps=self.time_limit)

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec

    def compile(self) -> tuple[Any, Any]:
        """`reset` and `step` as Numba functions, with the signatures RESET and STEP."""
        reset, step = self.functions
        return _compiled(reset, "reset"), _compiled(step, "step")

    def explain(self, error: Exception, function_name: str, *before: Array) -> str:
        """The traceback that compiled code lacks, given the arguments as before the failed call."""
        return diagnostics.rerun(error, self._function(function_name), before)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, float]]:
        super().reset(seed=seed)
        # Without a seed the stream goes on, as it does in the compiled loop.
        if seed is not None or self._steps is None:
            self.rng[0], self._obs[:] = first_stream(self.np_random), 0.0
        self.state[:] = 0.0
        self._call("reset", self.state, self.params, self.rng, self._obs)
        self._steps = 0
        return self._observations.read(self._obs), self._report()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, float]]:
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if not self._take(action):
            raise ValueError(f"the action {action!r} does not fit {self.action_space}")
        reward, terminated = self._call(
            "step", self.state, self.params, self.rng, self._action, self._obs
        )
        self._steps += 1
        truncated = self.time_limit is not None and self._steps >= self.time_limit
        observation = self._observations.read(self._obs)
        return observation, float(reward), bool(terminated), truncated, self._report()

    def render(self) -> Any:
        if self.render_mode is None or self._draw is None:
            return None
        return np.array(self._draw(self.state, self.params), np.uint8)

    def _take(self, action: Any) -> bool:
        """Flatten the action, and say whether it is usable. A Box's bounds are left to `step`."""
        try:
            self._actions.write(action, self._action)
        except ValueError:
            return False
        values = self._action.tolist()
        return all(map(math.isfinite, values)) and all(values[i] in r for i, r in self._choices)

    def _function(self, name: str) -> Function:
        return dict(zip(SIGNATURES, self.functions, strict=True))[name]

    def _call(self, name: str, *values: Array) -> Any:
        function = self._function(name)
        if is_built_in(function):
            return _compiled(function, name)(*values)
        if self.plain:
            return _checked(function, name)(*values)
        compiled, before = _compiled(function, name), [value.copy() for value in values]
        try:
            return compiled(*values)
        except Exception as error:
            raise RunError(self.explain(error, name, *before)) from None

    def _report(self) -> dict[str, float]:
        return {name: self.state.item(index) for name, index in self.info.items()}
