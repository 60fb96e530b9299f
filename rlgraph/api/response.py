"""`rlgraph.response`."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from rlgraph.api.environment import Env, Overrides, for_run
from rlgraph.api.notebook import image
from rlgraph.api.output import Paths, paths_of, write_output
from rlgraph.control.comparison import Comparison
from rlgraph.views import response as views
from rlgraph.views.figures import format_of, render


class Response(Comparison):
    """As text it is the table, and in a notebook it shows the figure too."""

    def __repr__(self) -> str:
        return views.table(self)

    def _repr_html_(self) -> str:
        picture = image(render(self.figure(), "png"), "png", "step responses")
        return f"<pre>{escape(str(self))}</pre>{picture}"

    def figure(self) -> Figure:
        return views.figure(self)

    def save(self, path: str | os.PathLike) -> Path:
        """The figure as .png, .svg or .pdf, or the traces as .csv."""
        path = Path(path)
        format = format_of(path, "csv")
        content = views.traces_csv(self) if format == "csv" else render(self.figure(), format)
        write_output(path, content, inputs=[self.run])
        return path


def response(
    run: str | os.PathLike,
    out: Paths | None = None,
    *,
    only: str | Sequence[str] = (),
    env: Env = None,
    overrides: Overrides = None,
    checkpoint: str = "best",
) -> Response:
    """A plant's step and disturbance responses under a run's policy, a tuned PID and an LQR.

    `out` is one or more files to save, and `only` chooses among policy, pid and lqr.
    """
    paths = paths_of(out) if out else []
    for path in paths:
        format_of(path, "csv")
    with for_run(run, env, overrides) as changes:
        found = Response(run, checkpoint, [only] if isinstance(only, str) else only, changes)
    for path in paths:
        found.save(path)
    return found
