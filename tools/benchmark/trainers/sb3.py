"""Stable-Baselines3, and the part of its interface that SBX shares."""

from collections.abc import Callable

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from ..workloads import ENDLESS, EPSILON, NOISE, Workload
from . import Tick

_NOISE = {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, NOISE))}
ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}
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


class Encoder(BaseFeaturesExtractor):
    """The workload's convolutions and hidden layers, which all outputs share."""

    def __init__(self, space: gymnasium.spaces.Box, workload: Workload, activation):
        super().__init__(space, workload.hidden[-1])
        self.channels_last = not is_image_space(space)  # Stable-Baselines3 turns the others itself.
        layers = []
        for filters, size, stride in workload.convolutions:
            layers += [torch.nn.LazyConv2d(filters, size, stride), activation()]
        layers.append(torch.nn.Flatten())
        for units in workload.hidden:
            layers += [torch.nn.LazyLinear(units), activation()]
        self.layers = torch.nn.Sequential(*layers)
        self(torch.zeros(1, *space.shape))  # This settles the sizes.

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.layers(pictures.permute(0, 3, 1, 2) if self.channels_last else pictures)


def copies_of(workload: Workload) -> DummyVecEnv:
    return DummyVecEnv([lambda: gymnasium.make(workload.env)] * workload.copies)


def build(library, workload: Workload, activation):
    network = {"net_arch": list(workload.hidden), "activation_fn": activation}
    if workload.convolutions:
        network = {
            "net_arch": [],
            "features_extractor_class": Encoder,
            "features_extractor_kwargs": {"workload": workload, "activation": activation},
        }
    return getattr(library, workload.algorithm.upper())(
        "MlpPolicy",
        copies_of(workload),
        policy_kwargs=network,
        seed=0,
        device="cpu",
        **workload.settings,
        **OWN_SETTINGS.get(workload.algorithm, {}),
    )


def train(workload: Workload, tick: Tick) -> None:
    learn(build(stable_baselines3, workload, ACTIVATIONS[workload.activation]), tick)


def learn(model, tick: Tick) -> None:
    adam = getattr(model, "critic", model.policy).optimizer

    def count_updates() -> int:
        return max((int(state["step"]) for state in adam.state.values()), default=0)

    model.learn(ENDLESS, callback=Ticker(tick, count_updates), log_interval=None)
