"""The command `diagram`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rlgraph.cli.common import Settings, SpecFiles, app, write_output
from rlgraph.errors import UsageError


class View(StrEnum):
    network = "network"
    full = "full"
    system = "system"


@app.command()
def diagram(
    specs: SpecFiles,
    view: Annotated[
        View, typer.Option(help="full adds signals and preprocessors; system is the loop.")
    ] = View.network,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", help="A .mmd, .md, .svg, .png or .pdf file, or a folder."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Draw specs, by default as Mermaid on standard output."""
    from rlgraph.compiler.experiment import compile_spec
    from rlgraph.spec.overrides import parse_settings
    from rlgraph.views.architecture import VIEWS
    from rlgraph.views.mermaid import flowchart, markdown

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):  # An environment may print.
        drawings = {spec: VIEWS[view](compile_spec(spec, overrides)) for spec in specs}
    charts = {str(spec): flowchart(drawing) for spec, drawing in drawings.items()}
    suffix = out.suffix.lower()[1:] if out and not out.is_dir() else ""
    if out is None:
        print(markdown(charts) if len(charts) > 1 else charts[str(specs[0])], end="")
    elif not suffix:
        if len({spec.stem for spec in drawings}) < len(drawings):
            raise UsageError("two specs have one name, so one file would replace the other")
        for spec in drawings:
            write_output(out / f"{spec.stem}.mmd", charts[str(spec)])
    elif suffix == "md":
        write_output(out, markdown(charts))
    elif len(charts) > 1:
        raise UsageError(f"-o {out}: several specs go to a .md file or a folder")
    elif suffix in ("mmd", "mermaid", "txt"):
        write_output(out, charts[str(specs[0])])
    else:
        from rlgraph.views.figures import format_of, render
        from rlgraph.views.picture import picture

        write_output(out, render(picture(drawings[specs[0]]), format_of(out, "mmd", "md")))
