"""The algorithms. Each records its maths as ops, and knows nothing of the engine or of files."""

from rlgraph.algorithms.a2c import A2C
from rlgraph.algorithms.base import Algorithm
from rlgraph.algorithms.dqn import DQN
from rlgraph.algorithms.ppo import PPO
from rlgraph.algorithms.sac import SAC
from rlgraph.algorithms.td3 import DDPG, TD3
from rlgraph.algorithms.td_ac import TDActorCritic

ALGORITHMS: dict[str, type[Algorithm]] = {
    "td_ac": TDActorCritic,
    "a2c": A2C,
    "ppo": PPO,
    "dqn": DQN,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
}
