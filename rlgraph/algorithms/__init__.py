"""The built-in algorithms and optimisers. They use `rlgraph.nn`, as a user's own do."""

# The order is that of lists in messages and in the reference.
from rlgraph.algorithms import optimizers, shampoo, td_ac, a2c, ppo, dqn, ddpg, td3, sac, bc, iql  # noqa: I001, F401
from rlgraph.nn.base import ALGORITHMS, Algorithm

__all__ = ["ALGORITHMS", "Algorithm"]
