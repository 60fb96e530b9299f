"""d3rlpy on the same logs. D3RLPY_PYTHON is the Python of an environment that has it."""

import os
import pickle
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import minari
import numpy as np

from . import tasks


class Peer:
    def __init__(self, worker: subprocess.Popen, task: str) -> None:
        self.worker, self.task = worker, task
        dataset = minari.MinariDataset(tasks.log(task) / "data")
        self.discrete = isinstance(dataset.action_space, gymnasium.spaces.Discrete)
        self.episodes = [
            {
                "observations": x.observations[:-1].astype(np.float32),
                "actions": x.actions.reshape(len(x), -1),
                "rewards": x.rewards[:, None].astype(np.float32),
                "terminated": bool(x.terminations[-1]),
            }
            for x in dataset
        ]

    def ask(self, request: Any) -> Any:
        pickle.dump(request, self.worker.stdin)
        self.worker.stdin.flush()
        return pickle.load(self.worker.stdout)

    def train(self, name: str, hidden: list[int], updates: int, seed: int, quick: bool) -> float:
        """It gives the CPU seconds."""
        data = {"episodes": self.episodes, "discrete": self.discrete, "quick": quick}
        return self.ask(data | {"name": name, "hidden": hidden, "updates": updates, "seed": seed})

    def score(self, episodes: int) -> float:
        """On the episodes that `rlgraph eval` plays, all at once."""
        envs = [gymnasium.make(self.task) for _ in range(episodes)]
        playing, total = {env: env.reset(seed=i)[0] for i, env in enumerate(envs)}, 0.0
        while playing:
            actions = self.ask(np.array(list(playing.values()), np.float32))
            for env, action in zip(list(playing), actions, strict=True):
                playing[env], reward, terminated, truncated, _ = env.step(action)
                total += float(reward)
                if terminated or truncated:
                    del playing[env]
        return total / episodes


@contextmanager
def d3rlpy_on(task: str) -> Iterator[Peer]:
    if not (python := os.environ.get("D3RLPY_PYTHON")):
        raise RuntimeError("set D3RLPY_PYTHON to a Python that has d3rlpy==2.8.1")
    words = [python, "-I", Path(__file__).with_name("d3rlpy_worker.py")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        yield Peer(worker, task)
