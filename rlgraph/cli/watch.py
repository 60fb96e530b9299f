"""The commands `plot` and `play`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from rlgraph.api.output import write_output
from rlgraph.cli.common import CheckpointOption, RunFolder, Settings, Which, app
from rlgraph.errors import UsageError

Seed = Annotated[int, typer.Option(min=0, help="The episode's seed.")]
Sample = Annotated[bool, typer.Option("--sample", help="Sample the episode's actions.")]


@app.command()
def plot(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")
    ],
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="A .png, .svg, .pdf or .html file.")
    ] = None,
    checkpoint: CheckpointOption = Which.best,
    settings: Settings = None,
    seed: Seed = 0,
    sample: Sample = False,
) -> None:
    """Plot learning curves: of several runs together, or of one with an episode of its policy."""
    from rlgraph.spec.overrides import parse_settings
    from rlgraph.training.folder import PLOT
    from rlgraph.views.episode import Episode
    from rlgraph.views.figures import format_of, render, sheet
    from rlgraph.views.learning import learning_curves
    from rlgraph.views.runs import find_runs, grouped
    from rlgraph.views.traces import traces

    out = out or (runs[0] if len(runs) == 1 else Path()) / PLOT
    format, overrides = format_of(out, "html"), parse_settings(settings or [])
    found, episode_wanted = find_runs(runs), bool(overrides or seed or sample)
    groups = grouped(found)
    sections = [learning_curves(groups)]
    inputs: list[Any] = [*runs]
    if len(found) == 1:
        try:
            with redirect_stdout(sys.stderr):  # An environment may print.
                episode = Episode(found[0].folder, checkpoint, seed, sample, overrides)
                inputs.append(episode.experiment.spec)
                sections.append(traces(episode))
        except UsageError as error:
            if episode_wanted:
                raise
            print(f"The plot has no episode: {error}", file=sys.stderr)
    elif episode_wanted:
        raise UsageError("--set, --seed and --sample are for one run's episode; give one run")
    if format == "html":
        from rlgraph.views.report import report

        with redirect_stdout(sys.stderr):
            write_output(out, report(groups, sections), inputs=inputs)
    else:
        write_output(out, render(sheet(*sections), format), inputs=inputs)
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
    from rlgraph.training.folder import GIF
    from rlgraph.views import film
    from rlgraph.views.episode import Episode

    if out is not None and out.suffix.lower() != ".gif":
        raise UsageError(f"-o {out}: the name must end in .gif")
    with redirect_stdout(sys.stderr):
        episode = Episode(run, checkpoint, seed, sample, parse_settings(settings or []))
        if out is None and not film.has_display():
            out = (run if run.is_dir() else run.parent) / GIF
            print("There is no display, so the episode goes to a GIF.")
        with film.filming(episode) as (frames, fps):
            if out is None:
                film.show(frames, fps, f"rlgraph: {run}")
            else:
                write_output(out, film.gif(frames, fps), inputs=[run, episode.experiment.spec])
    print(f"{out}: {episode}" if out else episode)
