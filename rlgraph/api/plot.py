"""`rlgraph.plot`."""

import contextvars
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rlgraph.api.environment import Env, Overrides, for_run
from rlgraph.api.output import Paths, paths_of, write_output
from rlgraph.training.folder import METRICS
from rlgraph.views import plot as views
from rlgraph.views.figures import format_of


class Plot(views.Plot):
    """It shows itself in a notebook."""

    def __init__(self, paths: Sequence[Path], **options: Any) -> None:
        super().__init__(paths, **options)
        self._context = contextvars.copy_context()  # It holds `env`, for an episode played later.

    def figure(self) -> Figure:
        return self._context.copy().run(super().figure)

    def save(self, path: str | os.PathLike) -> Path:
        """As .png, .svg, .pdf, an .html report, or a .csv file of the numbers drawn."""
        path = Path(path)
        content = self.render(format_of(path, "html", "csv"))
        write_output(path, content, inputs=self.inputs)
        return path


def plot(
    runs: Paths,
    out: str | os.PathLike | None = None,
    *,
    y: str | Sequence[str] = (),
    label: str | Sequence[str] = (),
    smooth: int = 1,
    size: str | Sequence[float] | None = None,
    env: Env = None,
    overrides: Overrides = None,
    checkpoint: str = "best",
    seed: int = 0,
    sample: bool = False,
) -> Plot:
    """The learning curves of a run, a sweep or a list of them, also saved if there is an `out`.

    `y` or `size`, in inches, makes it a figure for print. Else one run also gets an episode of its
    policy, which the last five arguments are for.
    """
    paths = paths_of(runs)
    plays_episode = len(paths) == 1 and (paths[0] / METRICS).exists() and not (y or size)
    with for_run(runs, env if plays_episode else None, overrides) as changes:
        drawn = Plot(
            paths,
            y=y,
            labels=label,
            smooth=smooth,
            size=size,
            checkpoint=checkpoint,
            seed=seed,
            sample=sample,
            overrides=changes,
        )
    if out is not None:
        drawn.save(out)
    return drawn
