"""Logs of half-trained policies."""

from pathlib import Path

import rlgraph

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "runs" / "logs"
# A spec, how often it is scored, the sampled return that stops it, and the episodes to record.
TASKS = {
    "Pendulum-v1": ("pendulum_ppo", 1_000, -650, 500),
    "LunarLander-v3": ("lunar_lander_ppo", 10_000, 50, 200),
    "Hopper-v5": ("hopper_ppo", 10_000, 1300, 200),
}
RECORDING_SEED = 10_000  # Scores come from other episodes.


def logger(task: str) -> Path:
    """The run whose sampled actions make the log."""
    (name, every, goal, _), folder = TASKS[task], FOLDER / task / "logger"
    if not (folder / "summary.json").exists():
        evaluate = {"every": every, "episodes": 10, "sample": True, "stop_at": goal}
        rlgraph.train(
            ROOT / "specs" / f"{name}.yaml", folder, {"evaluate": evaluate}, overwrite=True
        )
    return folder


def log(task: str) -> Path:
    path = FOLDER / task / "half-v0"
    if not path.exists():
        rlgraph.record(logger(task), path, TASKS[task][3], seed=RECORDING_SEED)
    return path
