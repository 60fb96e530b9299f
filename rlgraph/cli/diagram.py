"""The command `diagram`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import Settings, app


class View(StrEnum):
    network = "network"
    full = "full"
    system = "system"
    health = "health"


@app.command()
def diagram(
    sources: Annotated[list[Path], typer.Argument(metavar="SPEC|RUN...", help="Specs or runs.")],
    view: Annotated[
        View,
        typer.Option(
            help="full adds signals and preprocessors; system is the loop; "
            "health is what each node does in a run."
        ),
    ] = View.network,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", help="A .mmd, .md, .svg, .png or .pdf file, or a folder."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Draw specs or runs, by default as Mermaid on standard output."""
    from rlgraph.api.diagram import page_of, save_diagrams
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):  # An environment may print.
        drawn = [rlgraph.diagram(x, view=view, overrides=overrides) for x in dict.fromkeys(sources)]
    if out is None:
        print(page_of(drawn) if len(drawn) > 1 else drawn[0], end="")
    else:
        save_diagrams(drawn, out)
