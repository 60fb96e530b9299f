"""Small logs, and what an agent makes of them."""

import numpy as np
import pandas as pd

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine.machine import Machine
from rlgraph.training.drivers.log import feed_log

COLUMNS = {"obs": ["error", "setpoint"], "action": "u", "reward": "r", "episode": "run"}
PLANT = {
    "A": [[-1]],
    "B": [1],
    "C": [1],
    "D": 0,
    "sample_time": 0.1,
    "action_range": 2,
    "horizon": 20,
}
ENV = {"id": "rlgraph/StateSpace-v0", "kwargs": PLANT}
INTEGRAL = {
    "integral": {"input": "obs", "layers": [{"select": [0]}, "integrate"]},
    "all": {"concat": ["obs", "integral"], "layers": ["normalize"]},
}


def table(episodes=6, length=20, seed=0):
    """A PI controller's answers to random errors."""
    rng = np.random.default_rng(seed)
    error = rng.normal(0, 1, (episodes, length)).round(4)
    return pd.DataFrame(
        {
            "run": np.repeat(np.arange(episodes), length),
            "error": error.ravel(),
            "setpoint": rng.uniform(1000, 2000, error.size).round(2),
            "u": np.clip(0.5 * error + 0.2 * error.cumsum(1), -2, 2).ravel().round(4),
            "r": -np.abs(error.ravel()),
        }
    )


def spec_for(folder, rows=None, algorithm="bc", data=None, **sections):
    """With no environment. `rows` is a table, or a file's text or bytes."""
    rows, path = table() if rows is None else rows, folder / "log.csv"
    text = rows.to_csv(index=False) if isinstance(rows, pd.DataFrame) else rows
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    data = {"path": str(path), **COLUMNS, "action_bounds": [-2, 2], **(data or {})}
    small = {"network": {"hidden": [8]}, "train": {"updates": 60}}
    return {"data": data, "algorithm": algorithm, **small, **sections}


def logged(spec):
    return compile_spec(spec).logged


def fed(spec):
    """The replay's transitions once the log is in it, by field, and all the agent's arrays."""
    experiment = compile_spec(spec)
    learner = Learner(experiment)
    machine = Machine(learner.programs, extra=learner.ports.variables())
    feed_log(experiment, learner, machine)
    buffer = experiment.algorithm.replay.buffer
    size = int(machine[buffer.size])
    steps = {name: machine[x][:size] for name, x in buffer.columns.items()}
    for field, column in buffer.observations.items():
        steps[field] = machine[column][buffer.start :][:size]
        steps[f"next {field}"] = machine[column][steps["next"][:, 0].astype(int)]
    return steps, machine.arrays
