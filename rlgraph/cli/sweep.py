"""The command `sweep`."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import Settings, SpecFiles, Which, app
from rlgraph.errors import RunError


@app.command("sweep")
def run_sweep(
    specs: SpecFiles,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="a.b=X,Y", help="Values to try; a+b=X,Y ties keys. Repeatable."),
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="a.b=LOW..HIGH", help="A range for Optuna; add :log for a log scale."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="How many settings a search tries; by default 20.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each setting.")] = 3,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Trials at a time; by default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The sweep's folder; else one in runs/, named after it.")
    ] = None,
    settings: Settings = None,
    checkpoint: Annotated[Which, typer.Option(help="Which policy of a run to score.")] = Which.best,
    retry: Annotated[bool, typer.Option("--retry", help="Run failed trials again.")] = False,
) -> None:
    """Train settings times seeds, and rank the settings. The same command continues a sweep.

    With several specs, each is a setting, named after its file.
    """
    from rlgraph.spec.overrides import parse_settings
    from rlgraph.sweeps.report import TRIALS, WINNER

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with redirect_stdout(sys.stderr):  # An environment may print.
        results = rlgraph.sweep(
            specs,
            out,
            parse_settings(settings or []),
            grid=grid or [],
            search=search or [],
            seeds=seeds,
            trials=trials,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            retry=retry,
        )
    print(results)
    if results.standings[0].iqm is None:
        raise RunError(f"every trial failed; {results.folder / TRIALS} says why")
    print(f"\nbest spec: {results.folder / WINNER}")
