"""`rlgraph.metrics`."""

import os
from pathlib import Path

import numpy as np

from rlgraph.api.output import Paths, paths_of
from rlgraph.views.runs import SEED, find_runs
from rlgraph.views.settings import grouped

COUNTS = ("step", "episodes", "updates")


def metrics(runs: Paths) -> dict[str, np.ndarray]:
    """The columns of metrics.csv, with NaN for a blank. `pandas.DataFrame` takes them as they are.

    For a sweep or a list of runs, their rows follow one another, with `setting` and `seed` first.
    """
    found = find_runs(paths_of(runs))
    if isinstance(runs, str | os.PathLike) and [x.folder for x in found] == [Path(runs)]:
        return _with_whole_counts(found[0].columns)
    members = [(label, run) for label, group in grouped(found).items() for run in group]
    tables = [run.columns for _, run in members]
    lengths = [len(table["step"]) for table in tables]
    columns = {
        "setting": np.repeat([label for label, _ in members], lengths),
        "seed": np.repeat([run.settings[SEED] for _, run in members], lengths),
    }
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [x.get(name, np.full(n, np.nan)) for x, n in zip(tables, lengths, strict=True)]
        columns[name] = np.concatenate(parts)
    return _with_whole_counts(columns)


def _with_whole_counts(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: x.astype(np.int64 if name in COUNTS else x.dtype) for name, x in columns.items()}
