"""The application, and the arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rlgraph import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rlgraph {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Train reinforcement-learning agents from one YAML file."""


class Which(StrEnum):
    best = "best"
    last = "last"


SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML spec.")]
SpecFiles = Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML specs.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder or a checkpoint.")]
CheckpointOption = Annotated[Which, typer.Option(help="Which of the run's policies to read.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="a.b=VALUE", help="Change one key of the spec. Repeatable."),
]
