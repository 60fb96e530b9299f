"""The commands `train` and `eval`."""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, SpecFile, Which, app

# Python's own start and the imports so far, which keep this thread busy throughout.
LAUNCH_SECONDS = time.thread_time()


@app.command()
def train(
    spec: SpecFile,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder; else a new one in runs/.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same as --set train.seed=N.")] = None,
    settings: Settings = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run in --out.")
    ] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Show where the time goes.")] = False,
) -> None:
    """Train the agent of a spec."""
    begun = time.perf_counter()
    from rlgraph.api.closing import closing_lines, profile_table
    from rlgraph.api.train import train as train_agent
    from rlgraph.cli.progress import display
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or []) | ({} if seed is None else {"train.seed": seed})
    with redirect_stdout(sys.stderr), display() as show:  # An environment may print.
        launch = LAUNCH_SECONDS + time.perf_counter() - begun
        run = train_agent(
            spec, out, overrides, resume=resume, overwrite=overwrite, progress=show, profile=profile
        )
    print(*closing_lines(run.summary, run.folder, launch), sep="\n")
    if profile:
        print(*profile_table(run.summary["profile"], launch), sep="\n")


@app.command("eval")
def evaluate(
    run: RunFolder,
    episodes: Annotated[int, typer.Option(min=1, help="How many episodes to score.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Episode i is reset with seed + i.")] = 0,
    sample: Annotated[bool, typer.Option("--sample", help="Sample the actions.")] = False,
    settings: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    checkpoint: CheckpointOption = Which.best,
) -> None:
    """Score a trained policy, on Gymnasium's own class where there is one."""
    from rlgraph.api.closing import endings
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):
        scores = rlgraph.evaluate(run, episodes, seed, sample or None, checkpoint, overrides)
    if scores.cut:
        print(f"{scores.note()}.", file=sys.stderr)
    if as_json:
        print(json.dumps(scores.to_data()))
        return
    print(f"{scores.metric} over {scores.episodes} episodes: {scores.mean:.5g} ± {scores.std:.3g}")
    error = "" if scores.stderr is None else f"standard error {scores.stderr:.2g}; "
    print(error + endings(scores.mean_length, scores.terminated, scores.success_rate))
