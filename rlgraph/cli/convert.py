"""The command `convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rlgraph.cli.common import app


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="Wheelly's application file, or one agent's.")],
) -> None:
    """Print a Wheelly agent as a spec, and name what does not carry over."""
    from rlgraph.convert import Conversion

    conversion = Conversion(file)
    for note in conversion.notes:
        print(f"note: {note}", file=sys.stderr)
    print(conversion.text(), end="")
