"""Specs for runs of a fraction of a second that still use every kind of state."""

from rlgraph import algorithms, nn
from rlgraph.examples import examples

# Those that learn by acting. The others need a log.
ALGORITHMS = {k: x for k, x in algorithms.ALGORITHMS.items() if not issubclass(x, nn.Offline)}
# These shipped specs need a package that no extra installs.
OUTSIDE_PACKAGES = {
    "bit_flipping_dqn": "stable_baselines3",
    "fetch_reach_sac": "gymnasium_robotics",
}
RUNNABLE_SPECS = {name: path for name, path in examples().items() if name not in OUTSIDE_PACKAGES}
DECAYING_RATE = {"from": 3e-3, "to": 1e-4, "over": 1500}
# For whichever algorithms have the key. No interval divides another, and the replay wraps round.
SETTINGS = {
    "learning_rate": DECAYING_RATE,
    "normalize_reward": True,
    "buffer_size": 700,
    "batch_size": 16,
    "learning_starts": 30,
    "n_steps": 7,
    "n_epochs": 2,
    "train_freq": 3,
    "target_update_interval": 53,
    "prioritized_replay": True,
    "noise": {"type": "ou", "std": 0.3},
}


def is_discrete_only(algorithm: str) -> bool:
    return algorithm == "dqn"


def small_spec(algorithm: str, steps: int = 300) -> dict:
    """On a compiled environment, with a normaliser, a frame stack and dropout."""
    settings = {k: v for k, v in SETTINGS.items() if hasattr(ALGORITHMS[algorithm], k)}
    env = "CartPole-v1" if is_discrete_only(algorithm) else "Pendulum-v1"
    return {
        "env": {"id": env, "copies": 2, "time_limit": 37},
        "preprocess": {"recent": {"input": "obs", "layers": ["normalize", {"stack": 2}]}},
        "network": {"hidden": [8, 8], "activation": {"dropout": 0.1}},
        "algorithm": {"type": algorithm, **settings},
        "train": {"steps": steps, "log_every": 130},
        "evaluate": {"every": 400, "episodes": 2},
    }
