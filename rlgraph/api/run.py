"""A finished run, as `rlgraph.train` returns it."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from rlgraph.api.closing import closing_lines
from rlgraph.api.notebook import image
from rlgraph.training.folder import CURVES
from rlgraph.training.policy import Policy, load


@dataclass(frozen=True)
class Run:
    folder: Path
    spec: dict[str, Any] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    env: Any = field(default=None, repr=False, compare=False)  # if it was given as an object

    def __fspath__(self) -> str:
        return str(self.folder)

    def __reduce__(self) -> tuple:
        """Without the environment, which may not pickle."""
        return Run, (self.folder, self.spec, self.summary)

    def policy(self, checkpoint: str = "best") -> Policy:
        return load(self.folder, checkpoint)

    def _repr_html_(self) -> str:
        lines = "\n".join(closing_lines(self.summary, self.folder))
        page, curves = f"<pre>{escape(lines)}</pre>", self.folder / CURVES
        if curves.is_file():
            page += image(curves.read_bytes(), "png", "The run's learning curves")
        return page
