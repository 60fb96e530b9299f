"""`rlgraph.record`."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from rlgraph.api.environment import Env, Overrides, for_run
from rlgraph.data import Log
from rlgraph.errors import UsageError
from rlgraph.spaces import Layout
from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.evaluation import Evaluator, check_episodes, in_setting, samples
from rlgraph.training.files import write_atomically, write_folder
from rlgraph.training.horizon import Horizon
from rlgraph.training.inputs import protect_inputs
from rlgraph.training.scores import Scores


def record(
    run: str | os.PathLike,
    out: str | os.PathLike,
    episodes: int = 100,
    *,
    seed: int = 0,
    sample: bool | None = None,
    checkpoint: str = "best",
    overrides: Overrides = None,
    env: Env = None,
) -> Scores:
    """Write the episodes that `evaluate` plays to a CSV file, or to a new Minari dataset's folder.

    It gives their scores.
    """
    path = Path(out).expanduser()
    check_episodes(episodes, seed)
    with for_run(run, env, overrides) as changes:
        stored = Checkpoint.find(run, checkpoint)
        experiment = in_setting(stored, changes)
        sample = samples(experiment, sample)
        protect_inputs(path, run, experiment.spec)
        scores = Scores(Horizon.of(experiment, stored.progress.get("longest_episode", 0)))
        with closing(Evaluator(experiment, sample, equivalents=False)) as evaluator:
            state.load_policy(stored, evaluator.machine)
            logs = (_episode(evaluator, seed + i, scores) for i in range(episodes))
            _write(path, logs, experiment.task.observations, experiment.task.actions)
    return scores


def _episode(evaluator: Evaluator, seed: int, scores: Scores) -> Log:
    driver, size = evaluator.driver, evaluator.experiment.task.observations.size
    obs, actions, rewards = [], [], []
    with driver.generators:  # Exchanging them would take longer than each step.
        for observation in evaluator.steps(seed, scores.cap):
            obs.append(observation)
            actions.append(driver.action[0].copy())
            rewards.append(driver.exchange.reward.item())
    obs.append(driver.exchange.next_obs[0, :size].copy())
    scores.add(outcome := evaluator.outcome())
    rows = np.arange(len(obs))
    return Log(
        obs=np.array(obs),
        action=np.array([*actions, actions[0] * np.nan]),
        reward=np.append(rewards, 0.0),
        terminated=(rows == len(actions) - 1) & outcome.terminated,
        first=rows == 0,
    )


def _write(path: Path, logs: Iterator[Log], observations: Layout, actions: Layout) -> None:
    """Whole or not at all."""
    from rlgraph.data import csv_logs, minari_logs

    is_csv = path.suffix.lower() == ".csv"
    dataset_id = "" if is_csv else minari_logs.id_of(path)
    if os.path.lexists(path):  # A measured log cannot be made again.
        raise UsageError(f"{path} exists; delete it, or choose another name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    if is_csv:
        write_atomically(path, lambda x: csv_logs.write(x, logs, observations, actions))
    else:
        write_folder(path, lambda x: minari_logs.write(x, logs, observations, actions, dataset_id))
