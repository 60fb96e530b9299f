"""SBX: Stable-Baselines3's loop, with the networks in JAX."""

from dataclasses import replace

import jax
import sbx

from ..workloads import ENDLESS, Workload
from . import Tick
from .sb3 import Ticker, build


def train(workload: Workload, tick: Tick) -> None:
    if workload.algorithm == "dqn":  # Its DQN cannot clip gradients.
        settings = {k: v for k, v in workload.settings.items() if k != "max_grad_norm"}
        workload = replace(workload, settings=settings)
    model = build(sbx, workload, getattr(jax.nn, workload.activation))
    critic = "vf_state" if workload.on_policy else "qf_state"
    ticker = Ticker(tick, lambda: int(getattr(model.policy, critic).step))
    model.learn(ENDLESS, callback=ticker, log_interval=None)
