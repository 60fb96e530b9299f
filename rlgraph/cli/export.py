"""The command `export`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Which, app


class Format(StrEnum):
    onnx = "onnx"
    c = "c"
    numpy = "numpy"


@app.command("export")
def export_policy(
    run: RunFolder,
    out: Annotated[
        Path,
        typer.Option(
            "-o",
            "--out",
            metavar="PATH",
            help="The file to write. A C header gets its source beside it.",
        ),
    ],
    format: Annotated[
        Format | None, typer.Option(help="By default it follows from PATH: .onnx, .c, .h or .py.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Begins the identifiers in C; by default PATH's stem.")
    ] = None,
    checkpoint: CheckpointOption = Which.best,
) -> None:
    """Write the whole policy as a file that runs without rlgraph."""
    with redirect_stdout(sys.stderr):  # The user's files may print.
        rlgraph.export(run, out, format=format, name=name, checkpoint=checkpoint)
    print(out)
