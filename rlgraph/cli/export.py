"""The command `export`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rlgraph.api.output import write_output
from rlgraph.cli.common import CheckpointOption, RunFolder, Which, app
from rlgraph.errors import UsageError


class Format(StrEnum):
    onnx = "onnx"
    c = "c"
    numpy = "numpy"


SUFFIXES = {".onnx": Format.onnx, ".c": Format.c, ".py": Format.numpy}


@app.command("export")
def export_policy(
    run: RunFolder,
    out: Annotated[Path, typer.Option("-o", "--out", metavar="PATH", help="The file to write.")],
    format: Annotated[
        Format | None, typer.Option(help="By default it follows from PATH: .onnx, .c or .py.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Begins the identifiers in C; by default PATH's stem.")
    ] = None,
    checkpoint: CheckpointOption = Which.best,
) -> None:
    """Write the whole policy as a file that runs without rlgraph."""
    from rlgraph.compiler.imports import import_all
    from rlgraph.exporters import export
    from rlgraph.training.checkpoint import Checkpoint

    if (format := format or SUFFIXES.get(out.suffix)) is None:
        raise UsageError(f"{out} ends in none of {', '.join(SUFFIXES)}; give --format")
    if name is not None and format != Format.c:
        raise UsageError("--name is for --format c; remove it")
    if out.suffix == ".safetensors" or out.resolve() == run.resolve():
        raise UsageError(f"-o {out} names a checkpoint or the run; choose another file")
    with redirect_stdout(sys.stderr):  # The user's files may print.
        import_all(Checkpoint.find(run, checkpoint).spec.get("imports", []))
    write_output(out, export(run, format, name or out.stem, checkpoint), inputs=[run])
    print(out)
