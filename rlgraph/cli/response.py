"""The command `response`."""

import json
import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, Which, app


class Controller(StrEnum):
    policy = "policy"
    pid = "pid"
    lqr = "lqr"


@app.command()
def response(
    run: RunFolder,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            "-o",
            "--out",
            metavar="FILE",
            help="A .png, .svg or .pdf figure, or .csv traces. Repeatable; else RUN/response.png.",
        ),
    ] = None,
    only: Annotated[
        list[Controller] | None, typer.Option(help="Leave the other controllers out. Repeatable.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the measures as JSON.")] = False,
    checkpoint: CheckpointOption = Which.best,
    settings: Settings = None,
) -> None:
    """Measure a plant's step responses under the policy, beside a tuned PID and LQR."""
    from rlgraph.spec.overrides import parse_settings
    from rlgraph.training.folder import RESPONSE

    out = out or ([run / RESPONSE] if run.is_dir() and not as_json else [])
    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):  # An environment may print.
        found = rlgraph.response(
            run, out, only=[x.value for x in only or ()], overrides=overrides, checkpoint=checkpoint
        )
    if as_json:
        print(json.dumps(found.summary))
    else:
        print(found, *out, sep="\n")
