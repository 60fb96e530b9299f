"""`rlgraph.evaluate`."""

import os

from rlgraph.api.environment import Env, Overrides, for_run
from rlgraph.training import evaluation
from rlgraph.training.scores import Scores


def evaluate(
    run: str | os.PathLike,
    episodes: int | None = 100,
    seed: int = 0,
    sample: bool | None = None,
    checkpoint: str = "best",
    overrides: Overrides = None,
    *,
    env: Env = None,
) -> Scores:
    """Score a run's policy, on `env` or else on the environment that it was scored on.

    Episode i is reset with `seed + i`. With `episodes=None` it plays 20, or fewer if they are long.
    """
    with for_run(run, env, overrides) as changes:
        return evaluation.evaluate(run, episodes, seed, sample, checkpoint, changes)
