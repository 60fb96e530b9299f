"""`rlgraph.train`: from a spec to a finished run folder."""

import contextvars
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from rlgraph.api.callback import Callback, row_handler
from rlgraph.api.environment import Env, Overrides, for_spec
from rlgraph.api.notebook import progress_bar
from rlgraph.api.progress import Describer
from rlgraph.api.run import Run
from rlgraph.compiler.experiment import Experiment, Source, compile_spec
from rlgraph.compiler.references import portable_text
from rlgraph.errors import UsageError, quoted
from rlgraph.training import folder as names
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.files import write_atomically, write_text
from rlgraph.training.folder import claim, clear, new_folder, remove, set_best_aside
from rlgraph.training.profile import Stopwatch
from rlgraph.training.resume import compile_for_resume
from rlgraph.training.signals import stopping_on_signals
from rlgraph.training.summary import adopt_summarised_time, summary_of, warn_about
from rlgraph.training.trainer import Progress, Stopped, Trainer
from rlgraph.views.mermaid import diagram

log = logging.getLogger("rlgraph")


def train(
    spec: Source,
    out: str | os.PathLike | None = None,
    overrides: Overrides = None,
    *,
    env: Env = None,
    callback: Callback | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
    profile: bool = False,
    curves: bool = True,
) -> Run:
    """Train the agent of a spec, which is a path or a dict, into the folder `out`.

    `env` is a function that makes the environment, or an instance, which is left open. `callback`
    gets the run's state at each row of metrics, and ends the run by returning False.

    A bad spec or folder raises UsageError, and a failed run RunError. On SIGINT, SIGTERM or SIGHUP
    it saves a checkpoint that `resume` continues from, and raises KeyboardInterrupt.
    """
    stopwatch, callers_context = Stopwatch(), contextvars.copy_context()
    if not (callback is None or callable(callback)):
        raise UsageError(f"callback must be a function, not {type(callback).__name__}")
    if resume and overwrite:
        raise UsageError("--resume continues a run and --overwrite replaces it; give only one")
    if resume and out is None:
        raise UsageError("--resume needs --out, the folder of the run to continue")
    with for_spec(env, overrides) as overrides, ExitStack() as cleanup:
        if resume and out is not None and os.path.isfile(Path(out, LAST)):
            experiment = compile_for_resume(spec, overrides, Checkpoint.open(Path(out, LAST)))
        else:
            experiment = compile_spec(spec, overrides)
        trainer = Trainer(experiment, cleanup, profile, stopwatch)
        if out is None:
            trainer.begin(None)
            folder = new_folder(_name_of(spec, experiment))
            occupied = cleanup.enter_context(claim(folder, resume, overwrite))
        else:
            folder = Path(out)
            occupied = cleanup.enter_context(claim(folder, resume, overwrite))
            _begin(trainer, folder, resume, occupied)
        replacing = occupied and overwrite
        take_folder = partial(_take_folder, folder, trainer, replacing)
        with stopping_on_signals(partial(setattr, trainer, "stop_requested", True)):
            if not replacing:  # Else the earlier run stays until this one has learned.
                take_folder()
            _announce(folder, trainer)
            on_row = row_handler(callback, trainer, callers_context) if callback else None
            try:
                with _reporting(progress) as report:
                    trainer.run(report, take_folder, on_row)
            except Stopped:
                log.warning(_after_stopping(trainer))
                raise KeyboardInterrupt from None
        warn_about(trainer)
        try:
            if curves:
                with stopwatch.phase("drawing"):
                    write_atomically(folder / names.CURVES, partial(save_curves, folder))
        finally:
            summary = summary_of(trainer, profile)
            write_text(folder / names.SUMMARY, json.dumps(summary, indent=2) + "\n")
    for finding in summary["diagnosis"]:
        log.warning(f"diagnosis: {finding['message']}", extra={"in_summary": True})
    if trainer.stop_requested:  # It came too late to stop this run, but the caller must hear of it.
        raise KeyboardInterrupt
    return Run(folder, experiment.spec, summary, None if isinstance(env, str) else env)


def save_curves(folder: Path, path: Path) -> None:
    from rlgraph.views import curves  # Training starts without waiting for Pillow.

    curves.save_curves(folder, path)


@contextmanager
def _reporting(progress: Callable[[Progress], None] | None) -> Iterator[Callable[[Progress], None]]:
    """The caller's function takes the place of a notebook's bar."""
    describe = Describer()
    with progress_bar() as bar:
        yield progress or (lambda now: bar(now.done, describe(now)))


def _name_of(spec: Source, experiment: Experiment) -> str:
    if isinstance(spec, str | os.PathLike):
        return Path(spec).stem
    return experiment.spec["algorithm"]["type"]


def _begin(trainer: Trainer, folder: Path, resume: bool, occupied: bool) -> None:
    if resume and not occupied:
        log.warning(f"{folder} holds no run to resume, so this one starts afresh.")
    stored = Checkpoint.open(folder / LAST) if resume and occupied else None
    trainer.begin(stored)
    if stored and stored.format == 1:
        adopt_summarised_time(trainer, folder)


def _take_folder(folder: Path, trainer: Trainer, replacing: bool) -> None:
    """The checkpoint comes first, so that any folder with a run's files in it can resume."""
    if replacing:
        clear(folder, keep=(LAST,))
    trainer.save(folder)
    trainer.save_best()
    for stale in (names.SUMMARY, names.CURVES, names.DIVERGENCE):
        remove(folder / stale)
    if not trainer.selection and (folder / BEST).exists():  # From now on best means last.
        set_best_aside(folder, trainer.first_step)
    write_text(folder / names.SPEC, portable_text(trainer.experiment.spec, folder))
    write_text(folder / names.DIAGRAM, diagram(trainer.experiment))
    trainer.metrics.open(folder)


def _announce(folder: Path, trainer: Trainer) -> None:
    spec, model = trainer.experiment.spec, trainer.experiment.model
    subject = f"{trainer.experiment.subject} ({trainer.driver.description})"
    what = f"{spec['algorithm']['type']} on {subject}"
    onward = f", from step {trainer.first_step:,}" if trainer.first_step else ""
    log.info(
        f"Training {what}, {model.parameter_count(model.nodes):,} parameters, in {folder}{onward}"
    )
    if spec["data"] and not trainer.first_step:
        log.info(str(trainer.experiment.logged))
    if unread := trainer.experiment.task.observations.unread:
        log.info(f"Not read, as it is text: {', '.join(f'obs.{name}' for name in unread)}.")


def _after_stopping(trainer: Trainer) -> str:
    if not trainer.folder:
        return "Stopped before the first update. The earlier run is still in its folder."
    again = f"--out {quoted(trainer.folder)} --resume"
    return f"Stopped at step {trainer.now()['steps']:,}. To go on, add: {again}"
