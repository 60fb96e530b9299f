"""A PID on a servo, and its log."""

import csv
from pathlib import Path

import gymnasium
import numpy as np

import rlgraph  # noqa: F401  # It registers the plant.

SAMPLE_TIME, LIMIT = 0.05, 10.0
PLANT = {
    "id": "rlgraph/StateSpace-v0",
    "kwargs": {
        "A": [[0, 1], [-1, -0.8]],
        "B": [0, 1],
        "C": [1, 0],
        "D": 0,
        "sample_time": SAMPLE_TIME,
        "horizon": 200,
        "action_range": LIMIT,
        "target": {"random": [-1.5, 1.5], "every": 100},
        "disturbance": {"random": [-1, 1]},
        "sensor_noise": 0.001,
        "effort_cost": 0.001,
    },
}
KP, KI, KD = 26.0, 27.0, 8.2  # They put all three poles of the loop at −3.
WINDUP = 0.15  # the limit of the error's integral
# What the PID keeps from step to step, so that its clone can know it too.
PREPROCESS = {
    "error": {"input": "obs", "layers": [{"select": [0]}]},
    "integral": {
        "input": "error",
        "layers": [{"integrate": {"gain": SAMPLE_TIME, "limit": WINDUP}}],
    },
    "recent": {"input": "error", "layers": [{"stack": 2}]},
    "signals": {"concat": ["recent", "integral"], "layers": ["normalize"]},
}


def run(seeds: range, path: Path | None = None) -> float:
    """The PID's mean return, on an episode for each seed."""
    env, rows = gymnasium.make(PLANT["id"], **PLANT["kwargs"]), []
    for seed in seeds:
        obs, _ = env.reset(seed=seed)
        integral, last, over = 0.0, obs[0], False
        while not over:
            error = float(obs[0])
            integral = np.clip(integral + SAMPLE_TIME * error, -WINDUP, WINDUP)
            u = np.clip(
                KP * error + KI * integral + KD * (error - last) / SAMPLE_TIME, -LIMIT, LIMIT
            )
            following, reward, terminated, truncated, _ = env.step(np.array([u]))
            rows.append([seed, *(f"{x:.6g}" for x in (*obs, u, reward))])
            obs, last, over = following, error, terminated or truncated
    if path:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([["run", "error", "setpoint", "u", "r"], *rows])
    return sum(float(row[-1]) for row in rows) / len(seeds)
