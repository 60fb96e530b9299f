"""Runs programs against environments: training, evaluation, checkpoints and trained policies."""
