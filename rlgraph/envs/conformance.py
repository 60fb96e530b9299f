"""Refuses what is not a Gymnasium environment that a policy could be trained on and saved for.

Nothing here resets or steps it, since it may be a real machine.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import gymnasium

from rlgraph.envs.chain import chain_of
from rlgraph.errors import UsageError

NEW_API = (
    "Gymnasium's needs reset(self, *, seed=None, options=None) to return (observation, info), "
    "and step to return (observation, reward, terminated, truncated, info)"
)
OLD_API = f"it follows the old Gym API; {NEW_API}"
OLD_PACKAGE = (
    f"it is written for the old package gym; import gymnasium in its place. {NEW_API}. If the code "
    "is not yours, return it from a function, wrapped in shimmy's GymV21CompatibilityV0 or "
    "GymV26CompatibilityV0"
)
PETTINGZOO = (
    "it is a PettingZoo game for several agents, and rlgraph trains one; wrap it in a "
    "gymnasium.Env whose step plays the other agents' moves"
)
SAME_INSTANCE = "it gave the same environment twice; make a new one each time"
# By the attribute in which Gymnasium's wrappers, and the many copies of them, keep statistics.
STATISTICS = {
    "obs_rms": "use the preprocessor `normalize` under `preprocess`",
    "return_rms": "set algorithm.normalize_reward: true",
}


def foreign_kind(kind: type) -> str | None:
    """Why instances of this class will not do, if it is from a library that is easily mistaken."""
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if issubclass(kind, gymnasium.vector.VectorEnv):
        return "it is a vector environment; give a function that makes a new one at each call"
    if issubclass(kind, gymnasium.Env):
        return None
    if "VecEnv" in {base.__name__ for base in kind.__mro__}:
        return "it is not Gymnasium's vector environment; return a single one, and set env.copies"
    return OLD_PACKAGE if "gym" in packages else PETTINGZOO if "pettingzoo" in packages else None


def require_environment(env: Any) -> gymnasium.Env:
    if not isinstance(env, gymnasium.Env):
        problem = f"it must return a gymnasium.Env, not {type(env).__name__}"
        raise UsageError(foreign_kind(type(env)) or problem)
    for name in ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if type(space).__module__.startswith("gym."):
            raise UsageError(f"its {name} is from the old package gym; use gymnasium.spaces")
        if not isinstance(space, gymnasium.Space):
            raise UsageError(f"the environment has no {name}")
    for wrapper in chain_of(env)[:-1]:
        refuse_statistics(wrapper)
    return env


def refuse_statistics(wrapper: Any) -> None:
    if not getattr(wrapper, "update_running_mean", True):  # Frozen, it is a fixed function.
        return
    for attribute in STATISTICS.keys() & vars(wrapper):
        raise statistics_refusal(f"the wrapper {type(wrapper).__name__}", attribute)


def statistics_refusal(culprit: str, attribute: str) -> UsageError:
    return UsageError(
        f"{culprit} learns statistics that no checkpoint holds, so the saved policy and its "
        f"scores would be wrong; remove it, and {STATISTICS[attribute]}"
    )


def repeated_instance(envs: Sequence[gymnasium.Env]) -> str | None:
    """The problem, if two of these share one environment."""
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        return SAME_INSTANCE
    return None


def require_seeded_reset(env: gymnasium.Env) -> None:
    """Only the outermost `reset` of the user's counts, as it may adapt an old one."""
    arguments = {"seed": None}
    for layer in chain_of(env):
        if not getattr(layer.reset, "__module__", "").startswith("gymnasium."):
            try:
                inspect.signature(layer.reset).bind(**arguments)
            except TypeError:
                raise UsageError(OLD_API) from None
            return
        arguments["options"] = None  # Gymnasium's wrappers pass both on.
