"""What the compiler learns from making an environment once."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from rlgraph.envs.chain import (
    is_compiled,
    mask_method,
    outermost_method,
    stacked_frames,
    time_limit_of,
)
from rlgraph.envs.factory import EnvError, Environment
from rlgraph.envs.given import is_placeholder, placeholder_for
from rlgraph.envs.vector import FirstCopy, copies_have
from rlgraph.errors import UsageError
from rlgraph.spaces import MASK_METHOD, Layout, from_data, to_data
from rlgraph.spec.faults import Faults

log = logging.getLogger("rlgraph")

VECTORS_OWN = {
    "wrappers": "wrap it or its copies",
    "time_limit": "give its copies max_episode_steps or a TimeLimit",
    "parallel": "choose one with processes or threads, such as AsyncVectorEnv",
}


@dataclass(frozen=True)
class Interface:
    """All that the compiler needs to know about an environment, as a checkpoint holds it."""

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    time_limit: int | None
    # These bear only on training, so no checkpoint has them.
    stacked_frames: int = 1
    computes_rewards: bool = True  # whether it has a goal environment's `compute_reward`
    signal_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of obs and action
    autoreset: AutoresetMode | None = None  # of a vector environment


def inspect_environment(settings: dict[str, Any], faults: Faults) -> Interface:
    """Make one instance and close it, without a reset or a step.

    It settles `action_mask`, a placeholder's name, and the copies of the caller's own instance.
    """
    environment = Environment(settings, faults=faults)
    try:
        if environment.is_instance:
            settings["copies"] = _one_copy(settings)
        with closing(environment.make()) as env:
            if is_placeholder(settings["id"]):
                settings["id"] = placeholder_for(env)
            interface = _interface(env)
            if isinstance(core := env.unwrapped, FirstCopy):
                settings["copies"] = _vector_copies(settings, core)
                interface = replace(interface, autoreset=core.mode)
            settings["action_mask"] = _mask_source(settings["action_mask"], env)
    except EnvError as error:
        faults.add(("env", *error.key), str(error))
        faults.check()
    limit, asked = settings["time_limit"], settings["kwargs"].get("max_episode_steps")
    if limit and asked not in (None, -1, limit):
        log.warning(f"env.time_limit is {limit}, and replaces max_episode_steps of {asked}.")
    return interface


def _one_copy(settings: dict[str, Any]) -> int:
    for key in ("copies", "parallel"):
        if settings[key] not in (None, False) and (key, settings[key]) != ("copies", 1):
            advice = "remove this key, or pass a function that makes one: env=lambda: MyEnv()"
            raise EnvError(f"env= is an instance, which is one copy; {advice}", (key,))
    return 1


def _vector_copies(settings: dict[str, Any], env: FirstCopy) -> int:
    for key, remedy in VECTORS_OWN.items():
        if settings[key]:
            problem = f"a vector environment does this itself; where it is made, {remedy}"
            raise EnvError(problem, (key,))
    if settings["copies"] not in (None, 1, env.copies):  # Scoring asks for one.
        raise EnvError(f"the vector environment has {env.copies}; remove this key", ("copies",))
    mask = settings["action_mask"]
    has_method = mask is None and copies_have(env.vector, "action_masks")
    if has_method or "info." in str(mask):
        problem = "a vector environment's mask must be a key of its observation; false ignores it"
        raise EnvError(problem, ("action_mask",))
    return env.copies


def _interface(env: gymnasium.Env) -> Interface:
    try:
        Layout(env.observation_space), Layout(env.action_space, skip_unread=False)
    except UsageError as error:
        raise EnvError(str(error)) from None
    spaces = (from_data(to_data(x)) for x in (env.observation_space, env.action_space))
    return Interface(
        next(spaces),
        next(spaces),
        time_limit=time_limit_of(env),
        stacked_frames=stacked_frames(env),
        computes_rewards=outermost_method(env, "compute_reward") is not None,
        signal_names=getattr(core, "signal_names", {})
        if is_compiled(core := env.unwrapped)
        else {},
    )


def _mask_source(written: Any, env: gymnasium.Env) -> Any:
    if written is None:
        has_choices = any(leaf.discrete for leaf in Layout(env.action_space).leaves)
        return MASK_METHOD if has_choices and mask_method(env) else False
    if written in (True, MASK_METHOD) and not mask_method(env):
        problem = "the environment has no action_masks method; name a key, or write false"
        raise EnvError(problem, ("action_mask",))
    return MASK_METHOD if written is True else written
