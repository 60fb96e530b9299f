"""Compiled environments: the API to write one, the built-in ones, and equivalents of Gymnasium's.

This runs on `import rlgraph`, so it names modules and imports none of them.
"""

import importlib
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import load_env_creator

if TYPE_CHECKING:
    from rlgraph.envs.compiled import CompiledEnv, helper, normal, uniform

__all__ = ["CompiledEnv", "compiled_equivalent", "helper", "normal", "twin", "uniform"]

FMU_ID = "rlgraph/FMU-v0"
BUILT_IN = {
    "rlgraph/Cue-v0": "rlgraph.envs.cue:Cue",
    "rlgraph/DCMotor-v0": "rlgraph.envs.plants.dc_motor:DCMotor",
    FMU_ID: "rlgraph.envs.plants.fmu:FMU",
    "rlgraph/Reacher-v0": "rlgraph.envs.reacher:Reacher",
    "rlgraph/StateSpace-v0": "rlgraph.envs.plants.state_space:StateSpace",
    "rlgraph/Wheelly-v0": "rlgraph.envs.wheelly:Wheelly",
    "rlgraph/WindyCartPole-v0": "rlgraph.envs.cartpole:WindyCartPole",
}


class Equivalent(NamedTuple):
    """The entry points of one of Gymnasium's environments, and of ours that behaves the same."""

    original: str
    compiled: str


_CLASSIC = "gymnasium.envs.classic_control"
EQUIVALENTS = {
    "Acrobot-v1": Equivalent(f"{_CLASSIC}.acrobot:AcrobotEnv", "rlgraph.envs.acrobot:Acrobot"),
    "CartPole-v1": Equivalent(f"{_CLASSIC}.cartpole:CartPoleEnv", "rlgraph.envs.cartpole:CartPole"),
    "MountainCar-v0": Equivalent(
        f"{_CLASSIC}.mountain_car:MountainCarEnv", "rlgraph.envs.mountain_car:MountainCar"
    ),
    "MountainCarContinuous-v0": Equivalent(
        f"{_CLASSIC}.continuous_mountain_car:Continuous_MountainCarEnv",
        "rlgraph.envs.mountain_car:MountainCarContinuous",
    ),
    "Pendulum-v1": Equivalent(f"{_CLASSIC}.pendulum:PendulumEnv", "rlgraph.envs.pendulum:Pendulum"),
}

for _id, _entry_point in BUILT_IN.items():
    gymnasium.register(_id, _entry_point)


def compiled_equivalent(env_id: str) -> "CompiledEnv | None":
    """A compiled copy of Gymnasium's environment with default arguments, without a time limit."""
    if env_id not in EQUIVALENTS:
        return None
    create: Any = load_env_creator(EQUIVALENTS[env_id].compiled)
    return create()


twin = compiled_equivalent  # its name in release 0.1.0


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("rlgraph.envs.compiled"), name)
