"""The commands `plot` and `play`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import rlgraph
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, Which, app

Seed = Annotated[int, typer.Option(min=0, help="The episode's seed.")]
Sample = Annotated[bool, typer.Option("--sample", help="Sample the episode's actions.")]


class _ListsAfterOptions(TyperCommand):
    """Reads `--y A B` as `--y A --y B`, which is the only form that Click knows."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        option = None  # that further words belong to
        for word in args:
            if spelled_out[-1:] == [option]:
                spelled_out.append(word)  # its first value
            elif word.startswith("-"):
                option = word if word in ("--y", "--label") else None
                spelled_out.append(word)
            else:
                spelled_out += [option, word] if option else [word]
        return super().parse_args(ctx, spelled_out)


@app.command(cls=_ListsAfterOptions)
def plot(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")
    ],
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="A .png, .svg, .pdf, .html or .csv file.")
    ] = None,
    y: Annotated[
        list[str] | None,
        typer.Option("--y", metavar="COLUMN...", help="Columns of metrics.csv, one panel each."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT...", help="A name for each setting, in order.")
    ] = None,
    smooth: Annotated[
        int, typer.Option(min=1, metavar="N", help="Average each curve over N points.")
    ] = 1,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="In inches, such as 3.3x2.2.")
    ] = None,
    checkpoint: CheckpointOption = Which.best,
    settings: Settings = None,
    seed: Seed = 0,
    sample: Sample = False,
) -> None:
    """Plot learning curves: of several runs together, or of one with an episode of its policy."""
    from rlgraph.spec.overrides import parse_settings
    from rlgraph.training.folder import PLOT

    out = out or (runs[0] if len(runs) == 1 else Path()) / PLOT
    with redirect_stdout(sys.stderr):  # An environment may print.
        rlgraph.plot(
            runs,
            out,
            y=y or (),
            label=label or (),
            smooth=smooth,
            size=size,
            overrides=parse_settings(settings or []),
            checkpoint=checkpoint,
            seed=seed,
            sample=sample,
        )
    print(out)


@app.command()
def play(
    run: RunFolder,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="Write this GIF instead of opening a window.")
    ] = None,
    checkpoint: CheckpointOption = Which.best,
    settings: Settings = None,
    seed: Seed = 0,
    sample: Sample = False,
) -> None:
    """Watch a trained policy for one episode."""
    from rlgraph.spec.overrides import parse_settings

    overrides = parse_settings(settings or [])
    with redirect_stdout(sys.stderr):  # An environment may print.
        film = rlgraph.play(
            run, out, overrides=overrides, checkpoint=checkpoint, seed=seed, sample=sample
        )
    print(film)
