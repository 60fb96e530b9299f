"""The commands `train` and `eval`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, SpecFile, Which, app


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
    from rlgraph.cli.progress import display
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or []) | ({} if seed is None else {"train.seed": seed})
    with redirect_stdout(sys.stderr), display() as show:  # An environment may print.
        run = rlgraph.train(
            spec, out, overrides, resume=resume, overwrite=overwrite, progress=show, profile=profile
        )
    summary = run.summary
    speed = f"{summary['seconds']:.1f} s ({summary['steps_per_second']:,.0f} steps/s)"
    print(f"{summary['steps']:,} steps and {summary['updates']:,} updates in {speed}")
    if summary["best_score"] is not None:
        best = f"best {summary['best_score']:.5g} at step {summary['best_steps']:,}"
        print(f"{summary['metric']}: {best}, last {summary['final_score']:.5g}")
    print(f"run: {run.folder}")
    if profile and summary["seconds"]:
        _print_profile(summary["profile"], summary["seconds"], summary["steps_per_second"])


def _print_profile(profile: dict[str, Any], seconds: float, speed: float) -> None:
    print(f"\n{'phase':<16}{'share':>8}{'µs/step':>10}")
    for phase, spent in profile["phases"].items():
        print(f"{phase:<16}{spent / seconds:>8.1%}{spent / seconds / speed * 1e6:>10.3f}")
    print(f"\n{'op':<16}{'acting':>8}{'update':>10}")
    for op, spent in profile["ops"].items():
        print(f"{op:<16}{spent['acting'] / seconds:>8.1%}{spent['update'] / seconds:>10.1%}")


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
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):
        scores = rlgraph.evaluate(run, episodes, seed, sample or None, checkpoint, overrides)
    if scores.cut:
        print(f"{scores.note()}.", file=sys.stderr)
    if as_json:
        print(json.dumps({**vars(scores), "mean": scores.mean, "std": scores.std}))
    else:
        print(f"{scores.metric} over {episodes} episodes: {scores.mean:.5g} ± {scores.std:.3g}")
