"""Each function gives the figures of one entry of the results."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import rlgraph
from rlgraph import nn
from rlgraph.data import csv_logs  # noqa: F401  # Importing it is no part of loading a log.

from ..results.entry import EPISODES
from . import pid, tasks

SEEDS = range(3)
ALGORITHMS = ("bc", "iql")
UPDATES = 10_000
TIMED = {64: 500, 256: 200}  # by the layers' width, the updates that are timed
ROWS = (100_000, 1_000_000, 10_000_000)
CHECKS = 10  # evaluations of a fine-tuning run


def spec_of(task: str, name: str, seed: int = 0, updates: int = UPDATES) -> dict[str, Any]:
    """The defaults, with the rate's decay shortened to the budget."""
    rate = nn.Offline.learning_rate | {"over": UPDATES}
    return {
        "env": task,
        "data": tasks.log(task),
        "algorithm": {"type": name, "learning_rate": rate},
        "train": {"updates": updates, "seed": seed},
        "evaluate": False,
    }


def trained(spec: dict[str, Any], folder: str | Path, **options: Any) -> Any:
    return rlgraph.train(spec, folder, overwrite=True, curves=False, **options)


def ours(task: str) -> dict[str, Any]:
    logger, figures = tasks.logger(task), {"bc": [], "bc_sampled": [], "iql": []}
    sampled, greedy = (rlgraph.evaluate(logger, EPISODES, sample=x) for x in (True, False))
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            for name in ALGORITHMS:
                run = trained(spec_of(task, name, seed), folder)
                figures[name].append(rlgraph.evaluate(run, EPISODES).mean)
                if name == "bc":
                    figures["bc_sampled"].append(rlgraph.evaluate(run, EPISODES, sample=True).mean)
    return figures | {"logger": sampled.mean, "error": sampled.stderr, "logger_greedy": greedy.mean}


def theirs(task: str) -> dict[str, Any]:
    from .peer import d3rlpy_on

    figures: dict[str, Any] = {name: [] for name in ALGORITHMS}
    with d3rlpy_on(task) as peer:
        for seed in SEEDS:
            for name in ALGORITHMS:
                peer.train(name, [64, 64], UPDATES, seed, quick=True)
                figures[name].append(peer.score(EPISODES))
    return figures


def speed(task: str = "Hopper-v5") -> dict[str, Any]:
    """Updates for each CPU second: ours, d3rlpy's, and d3rlpy's with a quick sampler."""
    from .peer import d3rlpy_on

    figures, times = {}, []
    with d3rlpy_on(task) as peer, tempfile.TemporaryDirectory() as folder:
        for width, updates in TIMED.items():
            for name in ALGORITHMS:
                spec = spec_of(task, name, updates=2 * updates)
                changes = {"network.hidden": [width] * 2, "train.log_every": updates}
                trained(
                    spec,
                    folder,
                    overrides=changes,
                    callback=lambda _: times.append(time.process_time()),
                )
                seconds = [times[-1] - times[-2]]
                seconds += [peer.train(name, [width] * 2, updates + 1, 0, x) for x in (False, True)]
                figures[f"{name} {width}"] = [updates / x for x in seconds]
    return figures


def loading() -> dict[str, Any]:
    """CPU seconds of a run of one update, and its checkpoint's bytes, by the CSV file's rows."""
    values = np.random.default_rng(0).uniform(-1, 1, (ROWS[0], 6)).round(5)
    columns = ["obs.0", "obs.1", "obs.2", "obs.3", "action", "reward"]
    block = pd.DataFrame(values, columns=columns)
    block.insert(0, "episode", np.arange(ROWS[0]) // 1000)
    header, body = block.to_csv(index=False).split("\n", 1)
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        spec = {"data": {"path": path, "action_bounds": [-1, 1]}, "algorithm": "bc"}
        for rows in (ROWS[0], *ROWS):  # The first only warms up.
            with path.open("w") as file:
                file.writelines([header, "\n", *[body] * (rows // ROWS[0])])
            memory, begun = [], time.process_time()
            run = trained(
                spec | {"train": {"updates": 1}},
                Path(folder, "run"),
                callback=lambda _, seen=memory: seen.append(psutil.Process().memory_info().rss),
            )
            figures[str(rows)] = {
                "seconds": time.process_time() - begun,
                "file": path.stat().st_size,
                "memory": memory[0],
                "checkpoint": (run.folder / "last.safetensors").stat().st_size,
            }
    return figures


def pid_clone(seed: int) -> Path:
    folder = tasks.FOLDER / "pid"
    folder.mkdir(parents=True, exist_ok=True)
    pid.run(range(tasks.RECORDING_SEED, tasks.RECORDING_SEED + 100), folder / "pid.csv")
    data = {
        "path": folder / "pid.csv",
        "obs": ["error", "setpoint"],
        "action": "u",
        "episode": "run",
    }
    spec = {"data": data | {"action_bounds": [-pid.LIMIT, pid.LIMIT]}, "preprocess": pid.PREPROCESS}
    return trained(spec | {"algorithm": "bc", "train": {"seed": seed}}, folder / str(seed)).folder


def fine_tuning() -> dict[str, Any]:
    """For each algorithm and seed, its policy's scores at even intervals."""
    figures: dict[str, Any] = {"pid": pid.run(range(EPISODES)), "clone": []}
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            clone = pid_clone(seed)
            figures["clone"].append(
                rlgraph.evaluate(clone, EPISODES, overrides={"env": pid.PLANT}).mean
            )
            for name in ("ppo", "a2c", "td_ac", "ddpg", "td3", "sac"):
                spec = {"env": pid.PLANT, "algorithm": name, "evaluate": False}
                spec["train"] = {"init_from": clone, "seed": seed}
                spec["train"]["log_every"] = rlgraph.check(spec).spec["train"]["steps"] // CHECKS
                figures.setdefault(name, []).append(_scores_along(spec, Path(folder)))
    return figures


def _scores_along(spec: dict[str, Any], folder: Path) -> list[float]:
    scores = []

    def score(state: Any) -> None:
        saved = state.policy.save(folder / "now.safetensors")
        scores.append(rlgraph.evaluate(saved, EPISODES).mean)

    trained(spec, folder / "run", callback=score)
    return scores
