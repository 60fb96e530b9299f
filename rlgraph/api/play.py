"""`rlgraph.play`."""

import logging
import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from rlgraph.api.environment import Env, Overrides, for_run
from rlgraph.api.notebook import image, in_notebook
from rlgraph.api.output import write_output
from rlgraph.errors import UsageError
from rlgraph.training.folder import GIF
from rlgraph.views import film
from rlgraph.views.episode import Episode

log = logging.getLogger("rlgraph")


@dataclass(frozen=True)
class Film:
    """An episode that was played. It shows itself in a notebook."""

    outcome: str
    path: Path | None = None
    gif: bytes = field(default=b"", repr=False)

    def __str__(self) -> str:
        return f"{self.path}: {self.outcome}" if self.path else self.outcome

    def _repr_html_(self) -> str:
        return f"{image(self.gif, 'gif', 'An episode')}<pre>{escape(self.outcome)}</pre>"


def play(
    run: str | os.PathLike,
    out: str | os.PathLike | None = None,
    *,
    env: Env = None,
    overrides: Overrides = None,
    checkpoint: str = "best",
    seed: int = 0,
    sample: bool = False,
) -> Film:
    """Watch one episode: as the GIF `out`, in a notebook, in a window, or else as the run's GIF."""
    path, folder = None if out is None else Path(out), Path(run)
    if path and path.suffix.lower() != ".gif":
        raise UsageError(f"-o {out}: the name must end in .gif")
    with for_run(run, env, overrides) as changes:
        episode = Episode(run, checkpoint, seed, sample, changes)
        in_window = not (path or in_notebook()) and film.has_display()
        if not (path or in_window or in_notebook()):
            path = (folder if folder.is_dir() else folder.parent) / GIF
            log.warning("There is no display, so the episode goes to a GIF.")
        with film.filming(episode) as (frames, fps):
            if in_window:
                film.show(frames, fps, f"rlgraph: {folder}")
                return Film(str(episode))
            gif = film.gif(frames, fps)
    if path:
        write_output(path, gif, inputs=[run, episode.experiment.spec])
    return Film(str(episode), path, gif)
