"""Stable-Baselines3, and the part of its interface that SBX shares."""

from collections.abc import Callable

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

from ..workloads import ENDLESS, EPSILON, NOISE, Workload
from . import Tick

_NOISE = {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, NOISE))}
OWN_SETTINGS = {
    "dqn": {"exploration_initial_eps": EPSILON, "exploration_final_eps": EPSILON},
    "a2c": {"use_rms_prop": False},
    "ddpg": _NOISE,
    "td3": _NOISE,
}


class Ticker(BaseCallback):
    def __init__(self, tick: Tick, count_updates: Callable[[], int]):
        super().__init__()
        self.tick, self.count_updates = tick, count_updates

    def _on_rollout_start(self) -> None:
        self.tick(self.model.num_timesteps, self.count_updates)

    def _on_step(self) -> bool:
        return True


def build(library, workload: Workload, activation):
    return getattr(library, workload.algorithm.upper())(
        "MlpPolicy",
        DummyVecEnv([lambda: gymnasium.make(workload.env)] * workload.copies),
        policy_kwargs={"net_arch": list(workload.hidden), "activation_fn": activation},
        seed=0,
        device="cpu",
        **workload.settings,
        **OWN_SETTINGS.get(workload.algorithm, {}),
    )


def train(workload: Workload, tick: Tick) -> None:
    activation = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[workload.activation]
    model = build(stable_baselines3, workload, activation)
    adam = getattr(model, "critic", model.policy).optimizer

    def count_updates() -> int:
        return max((int(state["step"]) for state in adam.state.values()), default=0)

    model.learn(ENDLESS, callback=Ticker(tick, count_updates), log_interval=None)
