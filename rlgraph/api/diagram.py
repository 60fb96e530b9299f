"""`rlgraph.diagram`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlgraph.api.environment import Env, Overrides, for_spec
from rlgraph.api.output import write_output
from rlgraph.compiler.experiment import Experiment, Source, compile_spec
from rlgraph.compiler.imports import import_all
from rlgraph.errors import UsageError
from rlgraph.spec.faults import suggest
from rlgraph.training.checkpoint import LAST, Checkpoint
from rlgraph.views.architecture import VIEWS
from rlgraph.views.drawing import Drawing
from rlgraph.views.mermaid import flowchart, markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEALTH = "health"
MERMAID_SUFFIXES = ("mmd", "mermaid", "txt")


class Diagram:
    """As text it is Mermaid. In a notebook it shows itself as a picture."""

    def __init__(self, drawing: Drawing, name: str, inputs: list[Any]) -> None:
        self.drawing, self.name, self.inputs = drawing, name, inputs

    def __str__(self) -> str:
        return flowchart(self.drawing, f"The diagram of {self.name}")

    def figure(self) -> "Figure":
        from rlgraph.views.picture import picture

        return picture(self.drawing)

    def save(self, path: str | os.PathLike) -> Path:
        """As .mmd, .md, .svg, .png or .pdf, or as Mermaid into a folder."""
        save_diagrams([self], Path(path))
        return Path(path)

    def _repr_svg_(self) -> str:
        from rlgraph.views.figures import render

        return render(self.figure(), "svg").decode()


def diagram(
    source: Source,
    out: str | os.PathLike | None = None,
    *,
    view: str = "network",
    env: Env = None,
    overrides: Overrides = None,
) -> Diagram:
    """Draw a spec or a run, and save it if there is an `out`. A run needs no environment.

    `view` is network, full, system or, for a run, health.
    """
    if view not in (views := [*VIEWS, HEALTH]):
        raise UsageError(f"no view {view!r}; {suggest(view, views)}")
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    stored = _checkpoint_of(path) if path else None
    if view == HEALTH and (not stored or overrides):
        raise UsageError("--view health shows a run as it trained; give its folder, and no --set")
    if stored:
        import_all(stored.spec.get("imports", []))
    if path and stored and view == HEALTH:
        from rlgraph.views.health import health_view

        drawing, spec = health_view(path), stored.spec
    else:
        experiment = _experiment(source, stored, env, overrides)
        drawing, spec = VIEWS[view](experiment), experiment.spec
    drawn = Diagram(drawing, str(path or "spec"), [spec, path] if path else [spec])
    if out is not None:
        drawn.save(out)
    return drawn


def _checkpoint_of(path: Path) -> Checkpoint | None:
    is_run = os.path.exists(path / LAST) or path.suffix == ".safetensors"
    return Checkpoint.find(path, "last") if is_run else None


def _experiment(
    source: Source, stored: Checkpoint | None, env: Env, overrides: Overrides
) -> Experiment:
    with for_spec(env, overrides) as changes:
        if stored is None:
            return compile_spec(source, changes)
        is_same_env = not any(key.partition(".")[0] == "env" for key in changes)
        return compile_spec(stored.source(), changes, stored.interface if is_same_env else None)


def page_of(diagrams: Sequence[Diagram]) -> str:
    return markdown({x.name: str(x) for x in diagrams})


def save_diagrams(diagrams: Sequence[Diagram], out: Path) -> None:
    """Several go to one .md file, or to a folder."""
    inputs = [x for diagram in diagrams for x in diagram.inputs]
    suffix = "" if out.is_dir() else out.suffix.lower()[1:]
    files: dict[Path, str | bytes]
    if not suffix:
        files = {out / f"{Path(x.name).stem}.mmd": str(x) for x in diagrams}
        if len(files) < len(diagrams):
            raise UsageError("two specs have one name, so one file would replace the other")
    elif suffix == "md":
        files = {out: page_of(diagrams)}
    elif len(diagrams) > 1:
        raise UsageError(f"-o {out}: several specs go to a .md file or a folder")
    elif suffix in MERMAID_SUFFIXES:
        files = {out: str(diagrams[0])}
    else:
        from rlgraph.views.figures import format_of, render

        files = {out: render(diagrams[0].figure(), format_of(out, "mmd", "md"))}
    for path, content in files.items():
        write_output(path, content, inputs=inputs)
