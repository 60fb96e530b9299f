"""All that `plot` can make of some runs: a picture, a report, or the numbers drawn."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rlgraph.errors import UsageError
from rlgraph.views import figures
from rlgraph.views.figures import Section
from rlgraph.views.learning import curve_sections
from rlgraph.views.panels import as_csv, chosen_columns, default_columns, panels_of
from rlgraph.views.paper import Size, panels_that_fit, paper_figure
from rlgraph.views.runs import find_runs
from rlgraph.views.settings import grouped, labelled

log = logging.getLogger("rlgraph")

FORMATS = (*figures.FORMATS, "html", "csv")
MAX_PANELS = 30
MAX_INCHES = 30
EPISODE_OPTIONS = "--set, --seed and --sample are for one run's episode"


class Plot:
    """With `y` or `size` it is a figure for print. Otherwise it is an overview of every metric."""

    def __init__(
        self,
        paths: Sequence[str | os.PathLike],
        *,
        y: str | Sequence[str] = (),
        labels: str | Sequence[str] = (),
        smooth: int = 1,
        size: str | Sequence[float] | None = None,
        checkpoint: str = "best",
        seed: int = 0,
        sample: bool = False,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(smooth, int) or smooth < 1:
            raise UsageError(f"--smooth {smooth}: give a whole number of points, at least 1")
        y, labels = ([x] if isinstance(x, str) else list(x) for x in (y, labels))
        folders = [Path(x) for x in paths]
        self.inputs: list[Any] = [*folders]  # what an output file must not replace
        self._size = None if size is None else _size_of(size)
        self._for_print, self._labelled = bool(y or self._size), bool(labels)
        self._runs = find_runs(folders, smooth)
        self._episode = checkpoint, seed, sample, overrides
        self._episode_wanted = bool(overrides or seed or sample)
        if self._episode_wanted and (self._runs[1:] or self._for_print):
            raise UsageError(f"{EPISODE_OPTIONS}; give one run, and no --y or --size")
        self.groups = labelled(self._runs, folders, labels) if labels else grouped(self._runs)
        columns = chosen_columns(self.groups, y) if y else default_columns(self.groups)
        room = len(y) or min(panels_that_fit(self._size) if self._size else MAX_PANELS, MAX_PANELS)
        self.panels = panels_of(self.groups, dict(list(columns.items())[:room]))
        self._omitted = len(columns) - len(self.panels)

    def figure(self) -> Figure:
        if not (self._for_print and self.panels):
            return figures.sheet(*self._sections)
        legend = self._labelled or len(self.groups) > 1
        return paper_figure(self.panels, list(self.groups), self._size, legend)

    def render(self, format: str) -> bytes:
        if format == "csv":
            if self._episode_wanted:
                raise UsageError(f"{EPISODE_OPTIONS}, and a .csv file holds only the curves")
            return as_csv(self.panels).encode()
        if format == "html":
            from rlgraph.views.report import report

            return report(self.groups, self.figure()).encode()
        return figures.render(self.figure(), format)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        figure = self.figure()
        return figures.render(figure, "png"), {"width": min(int(150 * figure.get_figwidth()), 1000)}

    @cached_property
    def _sections(self) -> list[Section]:
        sections = curve_sections(self.groups, self.panels, self._omitted)
        return sections if self._runs[1:] else sections + self._traces()

    def _traces(self) -> list[Section]:
        # Imported here, as curves alone need no engine.
        from rlgraph.views.episode import Episode
        from rlgraph.views.traces import traces

        try:
            episode = Episode(self._runs[0].folder, *self._episode)
            self.inputs.append(episode.experiment.spec)
            return [traces(episode)]
        except UsageError as error:
            if self._episode_wanted:
                raise
            log.warning(f"The plot has no episode: {error}")
            return []


def _size_of(size: str | Sequence[float]) -> Size:
    try:
        width, height = map(float, size.lower().split("x") if isinstance(size, str) else size)
        if 1 <= width <= MAX_INCHES and 1 <= height <= MAX_INCHES:
            return width, height
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"--size {size}: give the width and the height in inches, each from 1 to {MAX_INCHES}, "
        "such as 3.3x2.2"
    )
