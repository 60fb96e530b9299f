"""`rlgraph.train`: from a spec to a finished run folder."""

import json
import logging
import os
import platform
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from rlgraph.compiler.experiment import Experiment, Source, compile_spec
from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.training import folder as names
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint
from rlgraph.training.files import write_atomically, write_text
from rlgraph.training.folder import claim, clear, new_folder
from rlgraph.training.policy import Policy, load
from rlgraph.training.profile import profile_of
from rlgraph.training.trainer import Progress, Stopped, Trainer
from rlgraph.views.curves import save_curves
from rlgraph.views.mermaid import diagram

log = logging.getLogger("rlgraph")

LEARNING_WRAPPERS = {
    "NormalizeObservation": "the preprocessor normalize",
    "NormalizeReward": "algorithm.normalize_reward",
}


@dataclass(frozen=True)
class Run:
    folder: Path
    spec: dict[str, Any]
    summary: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.folder)

    def policy(self, checkpoint: str = "best") -> Policy:
        return load(self.folder, checkpoint)


def train(
    spec: Source,
    out: str | os.PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
    profile: bool = False,
) -> Run:
    """Train the agent of a spec, which is a path or a dict, into the folder `out`.

    A bad spec or folder raises UsageError, and a failed run RunError. On SIGINT or SIGTERM it saves
    a checkpoint that `resume` continues from, and raises KeyboardInterrupt.
    """
    begun = time.perf_counter()
    if resume and overwrite:
        raise UsageError("--resume continues a run and --overwrite replaces it; give only one")
    if resume and out is None:
        raise UsageError("--resume needs --out, the folder of the run to continue")
    experiment = compile_spec(spec, overrides)
    if out is not None:
        _protect_spec(spec, Path(out))
    with ExitStack() as cleanup:
        trainer = Trainer(experiment, cleanup, profile)
        stored = None
        if out is not None:
            cleanup.enter_context(claim(Path(out), resume, overwrite))
            if resume and Path(out, LAST).exists():
                stored = Checkpoint.open(Path(out, LAST))
            elif resume:
                log.warning(f"{out} holds no run to resume, so this one starts afresh.")
        trainer.begin(stored)
        folder = Path(out) if out is not None else new_folder(_name_of(spec, experiment))
        if out is None:
            cleanup.enter_context(claim(folder, resume, overwrite))
        fresh = stored is None
        del stored  # It holds open the file that is about to be replaced.
        with _stopping_on_signals(trainer):
            _prepare(folder, trainer, fresh)
            _announce(folder, trainer)
            first_step = trainer.now()["steps"]
            try:
                trainer.run(folder, progress or (lambda _: None))
            except Stopped:
                step, again = trainer.now()["steps"], shlex.quote(str(folder))
                log.warning(f"Stopped at step {step:,}. To go on, add: --out {again} --resume")
                raise KeyboardInterrupt from None
        if trainer.now()["steps"] == first_step:
            limit = "evaluate.stop_at" if trainer.solved() else "its budget"
            log.warning(f"The run had reached {limit} already; raise that to train on.")
        _warn_of_gaps(trainer)
        summary = _summary(trainer, time.perf_counter() - begun, profile)
        write_text(folder / names.SUMMARY, json.dumps(summary, indent=2) + "\n")
        write_atomically(folder / names.CURVES, lambda path: save_curves(folder, path))
    if trainer.stop_requested:  # It came too late to stop this run, but the caller must hear of it.
        raise KeyboardInterrupt
    return Run(folder, experiment.spec, summary)


def _name_of(spec: Source, experiment: Experiment) -> str:
    if isinstance(spec, str | os.PathLike):
        return Path(spec).stem
    return experiment.spec["algorithm"]["type"]


def _protect_spec(spec: Source, out: Path) -> None:
    """A spec.yaml with no checkpoint beside it is the user's own, not a run's."""
    is_source = isinstance(spec, str | os.PathLike) and (
        os.path.realpath(spec) == os.path.realpath(out / names.SPEC)
    )
    if is_source and not (out / LAST).exists():
        raise UsageError(f"the run would write over {spec} itself; choose another --out")


def _prepare(folder: Path, trainer: Trainer, fresh: bool) -> None:
    """The checkpoint comes first, so that any folder with a run's files in it can resume."""
    if fresh:
        clear(folder)
    trainer.save(folder)
    for stale in (names.SUMMARY, names.CURVES):
        (folder / stale).unlink(missing_ok=True)
    if not trainer.evaluation and (folder / BEST).exists():
        # From now on best means last, but the earlier best is not ours to delete.
        (folder / BEST).replace(folder / f"best-until-{trainer.first_step}.safetensors")
    write_text(folder / names.SPEC, dump(trainer.experiment.spec))
    write_text(folder / names.DIAGRAM, diagram(trainer.experiment))
    trainer.metrics.open(folder)


def _announce(folder: Path, trainer: Trainer) -> None:
    spec, model = trainer.experiment.spec, trainer.experiment.model
    what = f"{spec['algorithm']['type']} on {spec['env']['id']} ({trainer.driver.description})"
    onward = f", from step {trainer.first_step:,}" if trainer.first_step else ""
    log.info(
        f"Training {what}, {model.parameter_count(model.nodes):,} parameters, in {folder}{onward}"
    )
    for wrapper in spec["env"]["wrappers"]:
        if instead := LEARNING_WRAPPERS.get(name := wrapper["id"].rpartition(".")[2]):
            log.warning(f"No checkpoint holds the statistics of {name}; use {instead} instead.")


@contextmanager
def _stopping_on_signals(trainer: Trainer) -> Iterator[None]:
    """The first signal asks for a clean stop. A second one acts as it would without us."""
    main = threading.current_thread() is threading.main_thread()
    before = {x: signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM) if main}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def stop(number: int, frame: Any) -> None:
        # Tools such as `timeout` send one signal twice, to the process and to its group.
        if trainer.stop_requested and time.monotonic() > asked[0] + 1:
            restore()
            signal.raise_signal(number)
        asked.append(time.monotonic())
        trainer.stop_requested = True

    asked: list[float] = []
    for number in before:
        signal.signal(number, stop)
    try:
        yield
    finally:
        restore()


def _warn_of_gaps(trainer: Trainer) -> None:
    if not trainer.progress().updates:
        log.warning("The run ended before its first update, so nothing was learned.")
    for key in trainer.learner.info_keys:
        if trainer.metrics.latest(f"info.{key}") is None:
            log.warning(f"train.log_info: the environment's info never held {key!r}.")


def _summary(trainer: Trainer, wall_seconds: float, profile: bool) -> dict[str, Any]:
    progress, evaluation = trainer.progress(), trainer.evaluation
    packages = ("rlgraph-agents", "numpy", "numba", "gymnasium")
    summary = {
        "steps": progress.steps,
        "episodes": progress.episodes,
        "updates": progress.updates,
        "seconds": progress.seconds,
        "steps_per_second": progress.steps_per_second,
        "wall_seconds": wall_seconds,
        "metric": evaluation["metric"] if evaluation else None,
        "final_score": progress.score if evaluation else None,
        "best_score": trainer.best and trainer.best["score"],
        "best_steps": trainer.best and trainer.best["steps"],
        "solved": trainer.solved(),
        "episodes_cut": trainer.scores.cut if trainer.scores else 0,
        "compiled_environment": bool(trainer.driver.state),
        "seed": trainer.settings["seed"],
        "versions": {
            "python": platform.python_version(),
            **{x: metadata.version(x) for x in packages},
        },
    }
    return summary | ({"profile": profile_of(trainer.machine, trainer.seconds)} if profile else {})
