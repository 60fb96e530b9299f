"""`rlgraph.sweep`."""

import os
from pathlib import Path

from rlgraph.api.environment import Env, Overrides, for_spec
from rlgraph.api.notebook import progress_bar
from rlgraph.sweeps import run
from rlgraph.sweeps.report import Results
from rlgraph.sweeps.settings import Axes
from rlgraph.sweeps.variants import Specs


def sweep(
    specs: Specs,
    out: str | os.PathLike | None = None,
    overrides: Overrides = None,
    *,
    env: Env = None,
    grid: Axes = (),
    search: Axes = (),
    seeds: int = 3,
    trials: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str = "best",
    retry: bool = False,
) -> Results:
    """Train settings times seeds, and rank the settings. The same call continues a sweep.

    `specs` is one spec, a list of files or `{name: spec}`. `grid` is `{"a.b": [1, 2]}`, and
    `search` is `{"a.b": (low, high)}` or `(low, high, "log")`. Each trial gets a copy of `env`.
    """
    with for_spec(env, overrides) as changes, progress_bar() as bar:
        return run.sweep(
            specs,
            grid,
            search,
            changes,
            seeds=seeds,
            out=None if out is None else Path(out),
            trials=trials,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            retry=retry,
            progress=lambda done, total: bar(done / total, f"{done:,} of {total:,} trials"),
        )
