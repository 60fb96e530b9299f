"""Reinforcement-learning agents from one YAML file, trained at compiled speed on a CPU."""

import rlgraph.envs  # noqa: F401
