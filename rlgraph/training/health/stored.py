"""The health of a run on disk, whether it has ended, diverged or is still going."""

import logging
import math
import os
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.errors import RunError, UsageError
from rlgraph.experience.buffer import stored_types
from rlgraph.experience.sample import MOST_ROWS, PREFIX
from rlgraph.nn.base import GRADIENT_LENGTH
from rlgraph.training import state
from rlgraph.training.checkpoint import EXPERIENCE, Checkpoint
from rlgraph.training.evaluation import Evaluator, in_setting
from rlgraph.training.folder import DIVERGENCE
from rlgraph.training.health.measure import Arrays, kept_sample
from rlgraph.training.health.outcome import Columns, outcome_of
from rlgraph.training.health.record import Health, examine

log = logging.getLogger("rlgraph")

STRIDE = 3  # the steps played for each row of a sample


def health_of(run: str | os.PathLike, columns: Columns) -> tuple[Experiment, Health]:
    """Of a run folder or a checkpoint file. `columns` are its metrics, if it has any."""
    stored, folder = Checkpoint.find(run, "last"), Path(run)
    experiment = stored.experiment()
    if (folder / DIVERGENCE).is_file():
        return experiment, _at_divergence(folder / DIVERGENCE, experiment)
    wanted = [x for x in stored.names if x == "replay/reward" or not x.startswith(EXPERIENCE)]
    arrays = {name: stored.array(name) for name in wanted}
    if PREFIX + "count" in arrays:
        sample = kept_sample(arrays)
    else:  # It has format 1, or is a best policy.
        arrays |= _gradients_from_optimizer(arrays)
        replayed = _replayed(stored, experiment)
        rows = len(replayed.get("reward", ()))
        arrays |= {"replay/reward": replayed["reward"]} if rows else {}
        sample = _thinned(replayed) if rows else _played(stored)
    steps = int(arrays.get("clock/steps", stored.progress.get("steps", 0)))
    if "step" in columns:  # A run that is going on has logged beyond its checkpoint.
        columns = {name: x[columns["step"] <= steps] for name, x in columns.items()}
    return experiment, examine(
        experiment,
        arrays,
        sample=sample,
        columns=columns,
        outcome=outcome_of(experiment, columns),
        steps=steps,
    )


def _at_divergence(path: Path, experiment: Experiment) -> Health:
    try:
        health = Health.from_json(path.read_bytes())
        if health.nodes.keys() != {node.name for node in experiment.model.nodes}:
            raise ValueError("it is of another network")
    except (OSError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"cannot read {path} ({error}); delete it to see the checkpoint") from None
    return health


def _gradients_from_optimizer(arrays: Arrays) -> dict[str, np.ndarray]:
    """Adam and RMSprop hold each gradient's running mean square, and Adam its bias too."""
    lengths = {}
    for name, square in arrays.items():
        group, found, parameter = name.partition("/square/")
        if found and (unbiased := 1 - float(arrays.get(f"{group}/beta2_power", 0.0))):
            length = math.sqrt(square.sum(dtype=float) / unbiased)
            lengths[GRADIENT_LENGTH + parameter] = np.array(length)
    return lengths


def _replayed(stored: Checkpoint, experiment: Experiment) -> dict[str, np.ndarray]:
    """A row of format 1 begins with the observation, the next one, the action and the reward."""
    if stored.format != 1 or "replay/rows" not in stored.names:
        return {}
    model, rows = experiment.model, stored.array("replay/rows")
    widths = {f"obs/{field}": model.field_widths[field] for field in stored_types(model)}
    widths |= {"next": sum(widths.values()), "action": sum(x.width for x in model.task.heads)}
    parts = np.split(rows, np.cumsum([*widths.values(), 1]), axis=1)
    return dict(zip([*widths, "reward"], parts[:-1], strict=True))


def _thinned(columns: Arrays) -> dict[str, np.ndarray]:
    stride = math.ceil(len(columns["reward"]) / MOST_ROWS)
    return {name: column[::stride] for name, column in columns.items()}


def _played(stored: Checkpoint) -> dict[str, np.ndarray]:
    """The last resort: new steps of the policy, if its environment can still be made."""
    columns = defaultdict(list)
    try:
        experiment = in_setting(stored, None)
        with closing(experiment.environment.make()) as env:
            evaluator = Evaluator(experiment, experiment.algorithm.stochastic, env=env)
            machine, ports, over = evaluator.machine, evaluator.player.ports, True
            state.load_policy(stored, machine)
            for step in range(MOST_ROWS * STRIDE):
                if over:
                    evaluator.start(seed=step)
                row = machine[ports.obs][0].copy()
                over = evaluator.driver.advance(seconds=0)
                frame = {field: row[at] for field, at in experiment.task.fields.items()}
                frame |= {field: machine[x][0].copy() for field, x in ports.memories.items()}
                for field, values in frame.items():
                    columns[f"obs/{field}"].append(values)
                columns["reward"].append(machine[ports.reward][0].copy())
    except (UsageError, RunError) as error:
        log.warning(f"{stored.path} holds no steps, and none could be played: {error}")
        return {}
    return _thinned({name: np.array(rows) for name, rows in columns.items()})
