"""What is measured. The peers' Python imports this too: standard library only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
ENDLESS = 10**9  # A budget that no worker reaches.
NOISE = 0.1  # Deviation of the exploration noise of DDPG and TD3.
EPSILON = 0.05


@dataclass(frozen=True)
class Workload:
    algorithm: str
    env: str
    hidden: tuple[int, ...]
    settings: dict[str, Any]  # Under Stable-Baselines3's names, which are rlgraph's too.
    peers: tuple[str, ...]
    compiled: bool = True  # Whether rlgraph may use its compiled equivalent of the environment.
    activation: str = "relu"
    copies: int = 1
    threads: int = 1
    parallel: int = 0  # Worker processes for the copies.
    pooled: bool = False  # Whether the copies are EnvPool's.
    precision: str | None = None
    # Each one's filters, size and stride. With any, all outputs share them and the hidden layers.
    convolutions: tuple[tuple[int, int, int], ...] = ()
    lstm: int = 0  # The units of an LSTM before the hidden layers, in actor and critic each.
    sequence_length: int = 32

    @property
    def env_name(self) -> str:
        return self.env.rpartition(":")[2]

    @property
    def cores(self) -> int:
        return max(self.threads, self.parallel)

    @property
    def on_policy(self) -> bool:
        return self.algorithm in ("a2c", "ppo")

    @property
    def cycle_steps(self) -> int:
        """Environment steps in one cycle of collecting and learning."""
        return self.copies * self.settings.get("n_steps", 1)

    @property
    def batch(self) -> int:
        return self.settings.get("batch_size", self.cycle_steps)

    @property
    def cycle_updates(self) -> int:
        if self.algorithm == "ppo":
            return self.settings["n_epochs"] * self.cycle_steps // self.batch
        return 1


_COMMON = {"learning_rate": 3e-4, "gamma": 0.99}
_ROLLOUT = _COMMON | {"gae_lambda": 0.95, "ent_coef": 0.01, "vf_coef": 0.5, "max_grad_norm": 0.5}
_PPO = _ROLLOUT | {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "clip_range": 0.2}
_REPLAY = _COMMON | {
    "buffer_size": 50_000,
    "learning_starts": 200,
    "train_freq": 1,
    "gradient_steps": 1,
    "n_steps": 1,
}
_DQN = _REPLAY | {"tau": 1.0, "target_update_interval": 500, "max_grad_norm": 10.0}
_POLYAK = _REPLAY | {"tau": 0.005, "batch_size": 100}

WORKLOADS = {
    "dqn-cartpole": Workload(
        "dqn", "CartPole-v1", (64, 64), _DQN | {"batch_size": 64}, ("sb3", "sbx", "rejax")
    ),
    "dqn-lander": Workload(
        "dqn",
        "LunarLander-v3",
        (32,),
        _DQN | {"batch_size": 32},
        ("sb3", "sbx"),
        compiled=False,
    ),
    "a2c-cartpole": Workload(
        "a2c",
        "CartPole-v1",
        (64, 64),
        _ROLLOUT | {"n_steps": 5},
        ("sb3", "rejax"),
        activation="tanh",
        copies=8,
    ),
    "ppo-cartpole": Workload(
        "ppo",
        "CartPole-v1",
        (64, 64),
        _PPO,
        ("sb3", "sbx", "rejax"),
        activation="tanh",
        copies=8,
    ),
    "ddpg-pendulum": Workload("ddpg", "Pendulum-v1", (64, 64), _POLYAK, ("sb3", "sbx")),
    "ddpg-wide": Workload(
        "ddpg", "Pendulum-v1", (400, 300), _POLYAK | {"batch_size": 256}, ("sb3", "sbx")
    ),
    "td3-pendulum": Workload(
        "td3",
        "Pendulum-v1",
        (64, 64),
        _POLYAK | {"policy_delay": 2},
        ("sb3", "sbx", "rejax", "rltools"),
        compiled=False,
    ),
    "sac-pendulum": Workload(
        "sac",
        "Pendulum-v1",
        (64, 64),
        _POLYAK,
        ("sb3", "sbx", "rejax", "rltools"),
        compiled=False,
    ),
    # rlgraph runs WHEELLY_SPEC. The widths are its first layer and three residual blocks.
    "td-wheelly": Workload(
        "td_ac",
        "rlgraph/Wheelly-v0",
        (144,) * 7,
        {"optimizer": "sgd", "learning_rate": 1e-5, "gamma": 0.8, "trace_decay": 0.5},
        ("pytorch",),
    ),
    "sac-cheetah": Workload(
        "sac",
        "HalfCheetah-v5",
        (256, 256),
        _POLYAK | {"batch_size": 256},
        ("sb3", "sbx"),
        compiled=False,
    ),
    "ppo-hopper": Workload(
        "ppo",
        "Hopper-v5",
        (64, 64),
        _PPO,
        ("sb3", "sbx"),
        compiled=False,
        activation="tanh",
        copies=8,
    ),
    "ppo-lstm": Workload(
        "ppo", "CartPole-v1", (64,), _PPO, ("sb3_contrib",), activation="tanh", copies=8, lstm=64
    ),
    "dqn-minatar": Workload(
        "dqn",
        "tools.benchmark.pictures:MinAtar/Breakout-v1",
        (128,),
        _DQN | {"batch_size": 32},
        ("sb3",),
        compiled=False,
        convolutions=((16, 3, 1),),
    ),
    "ppo-pixels": Workload(
        "ppo",
        "tools.benchmark.pictures:RandomFrames-v0",
        (512,),
        _PPO,
        ("sb3",),
        compiled=False,
        copies=8,
        convolutions=((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    ),
}

WHEELLY_SPEC = ROOT / "specs" / "wheelly_td.yaml"
WHEELLY_INPUTS = 1206
WHEELLY_INPUTS_SET = 121
WHEELLY_HEADS = (40, 7, 1)

# Each workload that is also timed on two cores, and the key that uses the second.
TWO_CORES = {
    "ddpg-wide": "threads",
    "sac-cheetah": "threads",
    "ppo-pixels": "threads",
    "ppo-hopper": "parallel",
}
POOLED = "ppo-hopper"  # It is also timed on EnvPool's version of its environment.
# Those with an inner layer that is worth timing in bfloat16, on a CPU that has it.
BFLOAT16 = ("ppo-cartpole", "ddpg-pendulum", "ddpg-wide", "td3-pendulum", "sac-pendulum")
BFLOAT16 += ("sac-cheetah", "ppo-pixels")
STARTUP_WORKLOAD = "dqn-cartpole"
STARTUP_STEPS = 1000
SCALED = {
    "copies": "ppo-cartpole",
    "replay": "dqn-cartpole",
    "batch": "dqn-cartpole",
    "sequence": "ppo-lstm",
}
SCALE = 10


@dataclass(frozen=True)
class Task:
    """A score for one algorithm: rlgraph has its shipped spec, and the peer the Zoo's settings."""

    name: str
    env: str
    score: float
    algorithm: str

    @property
    def spec(self) -> str:
        return f"specs/{self.name}_{self.algorithm}.yaml"


TASKS = {
    task.name: task
    for task in (
        Task("cartpole", "CartPole-v1", 475, "ppo"),
        Task("pendulum", "Pendulum-v1", -200, "ppo"),
    )
}
SEEDS = range(5)
EVALUATE_EVERY = 2048
EVALUATE_EPISODES = 20
