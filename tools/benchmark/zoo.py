"""Trains Stable-Baselines3 until it reaches a task's score, and prints the outcome as JSON.

Run as `python -m tools.benchmark.zoo TASK ALGORITHM SEED`. The settings are those of RL
Baselines3 Zoo (github.com/DLR-RM/rl-baselines3-zoo, `hyperparams/`).
"""

import json
import sys

import stable_baselines3
from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.env_util import make_vec_env

from .workloads import EVALUATE_EPISODES, EVALUATE_EVERY, TASKS

# Copies, budget and settings.
ZOO = {
    ("cartpole", "ppo"): (
        8,
        100_000,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": lambda remaining: 1e-3 * remaining,
            "clip_range": lambda remaining: 0.2 * remaining,
        },
    ),
    ("pendulum", "ppo"): (
        4,
        100_000,
        {
            "n_steps": 1024,
            "gae_lambda": 0.95,
            "gamma": 0.9,
            "n_epochs": 10,
            "learning_rate": 1e-3,
            "clip_range": 0.2,
            "use_sde": True,
            "sde_sample_freq": 4,
        },
    ),
}


def main(name: str, algorithm: str, seed: int) -> None:
    task = TASKS[name]
    copies, budget, settings = ZOO[name, algorithm]
    model = getattr(stable_baselines3, algorithm.upper())(
        "MlpPolicy", make_vec_env(task.env, copies, seed), seed=seed, device="cpu", **settings
    )
    evaluation = EvalCallback(
        make_vec_env(task.env, EVALUATE_EPISODES, seed + 1000),  # All at once is its quickest way.
        StopTrainingOnRewardThreshold(task.score),
        n_eval_episodes=EVALUATE_EPISODES,
        eval_freq=EVALUATE_EVERY // copies,
        verbose=0,
    )
    model.learn(budget, callback=evaluation)
    solved = bool(evaluation.best_mean_reward >= task.score)
    print(json.dumps({"steps": model.num_timesteps, "solved": solved}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
