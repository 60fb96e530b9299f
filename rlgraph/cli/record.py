"""The command `record`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, Which, app


@app.command()
def record(
    run: RunFolder,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", help="A .csv file, or a Minari dataset's folder: NAME-v0."),
    ],
    episodes: Annotated[int, typer.Option(min=1, help="How many episodes to record.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Episode i is reset with seed + i.")] = 0,
    sample: Annotated[bool, typer.Option("--sample", help="Sample the actions.")] = False,
    settings: Settings = None,
    checkpoint: CheckpointOption = Which.best,
) -> None:
    """Write a trained policy's episodes as a log."""
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):
        scores = rlgraph.record(
            run,
            out,
            episodes,
            seed=seed,
            sample=sample or None,
            checkpoint=checkpoint,
            overrides=overrides,
        )
    if scores.cut:
        print(f"{scores.note()}.", file=sys.stderr)
    size = f"{scores.steps:,} steps in {episodes:,} episode{'s' * (episodes > 1)}"
    print(f"{out}: {size}, with a mean {scores.metric} of {scores.mean:.5g}")
