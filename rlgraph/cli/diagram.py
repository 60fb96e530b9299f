"""The command `diagram`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rlgraph.api.output import write_output
from rlgraph.cli.common import Settings, SpecFiles, app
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
        experiments = {spec: compile_spec(spec, overrides) for spec in specs}
    drawings = {spec: VIEWS[view](experiment) for spec, experiment in experiments.items()}
    write = partial(write_output, inputs=[*specs, *(x.spec for x in experiments.values())])

    def chart(spec: Path) -> str:
        return flowchart(drawings[spec], f"The diagram of {spec}")

    def page() -> str:
        return markdown({str(spec): chart(spec) for spec in drawings})

    suffix = out.suffix.lower()[1:] if out and not out.is_dir() else ""
    if out is None:
        print(page() if len(drawings) > 1 else chart(specs[0]), end="")
    elif not suffix:
        if len({spec.stem for spec in drawings}) < len(drawings):
            raise UsageError("two specs have one name, so one file would replace the other")
        for spec in drawings:
            write(out / f"{spec.stem}.mmd", chart(spec))
    elif suffix == "md":
        write(out, page())
    elif len(drawings) > 1:
        raise UsageError(f"-o {out}: several specs go to a .md file or a folder")
    elif suffix in ("mmd", "mermaid", "txt"):
        write(out, chart(specs[0]))
    else:
        from rlgraph.views.figures import format_of, render
        from rlgraph.views.picture import picture

        write(out, render(picture(drawings[specs[0]]), format_of(out, "mmd", "md")))
