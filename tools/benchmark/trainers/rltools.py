"""RLtools: a C++ loop, compiled for the settings and linked with MKL, on Gymnasium's class."""

import gymnasium
import numpy as np
import rltools

from ..workloads import ENDLESS, NOISE, Workload
from . import Tick

STEPS_PER_TICK = 50


def train(workload: Workload, tick: Tick) -> None:
    def make_env() -> gymnasium.Env:
        bound = np.ones(1, np.float32)  # It accepts no other bounds.
        return gymnasium.wrappers.RescaleAction(gymnasium.make(workload.env), -bound, bound)

    settings = workload.settings
    (width,) = set(workload.hidden)
    config = {
        f"{network}_{key}": value
        for network in ("ACTOR", "CRITIC")
        for key, value in {
            "BATCH_SIZE": workload.batch,
            "POLYAK": 1 - settings["tau"],
            "HIDDEN_DIM": width,
            "NUM_LAYERS": len(workload.hidden) + 1,
            "ACTIVATION_FUNCTION": workload.activation.upper(),
        }.items()
    }
    if workload.algorithm == "td3":
        config["EXPLORATION_NOISE"] = NOISE
    module = getattr(rltools, workload.algorithm.upper())(
        make_env,
        enable_evaluation=False,
        force_blas=True,
        GAMMA=settings["gamma"],
        OPTIMIZER_ALPHA=settings["learning_rate"],
        N_WARMUP_STEPS=settings["learning_starts"],
        REPLAY_BUFFER_CAP=settings["buffer_size"],
        STEP_LIMIT=ENDLESS,
        CRITIC_TRAINING_INTERVAL=1,
        ACTOR_TRAINING_INTERVAL=settings.get("policy_delay", 1),
        **config,
    )
    state = module.State(0)
    for steps in range(0, ENDLESS, STEPS_PER_TICK):
        # It shows no counter, so the updates follow from its training interval.
        tick(steps, lambda steps=steps: max(0, steps - settings["learning_starts"]))
        for _ in range(STEPS_PER_TICK):
            state.step()
