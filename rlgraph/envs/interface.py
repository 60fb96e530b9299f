"""What the compiler learns from making an environment once."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from rlgraph.envs.factory import (
    EnvError,
    Environment,
    declared_time_limit,
    time_limit_of,
)
from rlgraph.spec.faults import Faults


@dataclass(frozen=True)
class Interface:
    """All that the compiler needs to know about an environment."""

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    time_limit: int | None


def inspect_environment(settings: dict[str, Any], faults: Faults) -> Interface:
    try:
        env = Environment(settings).make()
    except EnvError as error:
        faults.add(("env", *error.key), str(error))
        faults.check()
    env.close()
    if settings["time_limit"] is None and not settings["wrappers"]:
        settings["time_limit"] = declared_time_limit(env)
    return Interface(env.observation_space, env.action_space, time_limit_of(env))
