"""From a spec and what to vary to a finished sweep folder."""

import glob
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlgraph import resources
from rlgraph.compiler.parcel import Parcel
from rlgraph.compiler.sources import edited, sources_of
from rlgraph.errors import RunError, UsageError, import_extra
from rlgraph.sweeps.folder import (
    OUTCOME,
    Record,
    earlier_trials,
    read_outcome,
    read_record,
    require_no_results,
    write_outcome,
    write_record,
)
from rlgraph.sweeps.plan import Plan
from rlgraph.sweeps.pool import LocalExecutor
from rlgraph.sweeps.ranking import Standing, by_step, ranked
from rlgraph.sweeps.report import Results, write_report
from rlgraph.sweeps.search import ROUND, Search
from rlgraph.sweeps.settings import (
    MAX_TRIALS,
    Axes,
    Base,
    Setting,
    grid_options,
    parse_axes,
    search_options,
)
from rlgraph.sweeps.trial import Outcome, Trial
from rlgraph.sweeps.variants import Specs, variants_of
from rlgraph.training.checkpoint import LAST, Checkpoint
from rlgraph.training.folder import clear, lock

log = logging.getLogger("rlgraph")

DEFAULT_TRIALS = 20


def sweep(
    specs: Specs,
    grids: Axes = (),
    searches: Axes = (),
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int,
    out: Path | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str = "best",
    retry: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """The arguments are those of `rlgraph sweep`. `progress` hears how many trials are done."""
    if jobs and scheduler is not None:
        raise UsageError("--jobs is for this machine; a cluster runs one trial in each thread")
    if trials and not searches:
        raise UsageError("--trials is the budget of a --search; a grid runs every setting")
    if seeds < 1 or any(x is not None and x < 1 for x in (trials, jobs)):
        raise UsageError("seeds, trials and jobs must be at least 1")
    if checkpoint not in ("best", "last"):
        raise UsageError(f"the checkpoint is best or last, not {checkpoint!r}")
    base = Base(variants_of(specs), overrides or {})
    grids, searches = grid_options(grids), search_options(searches)
    grid, ranges = parse_axes(grids, searches, base.overrides)
    search = Search(base.axes | grid, ranges)
    size, trials = math.prod(map(len, search.grid.values())), trials or DEFAULT_TRIALS
    if (count := max(size, trials if searches else 0) * seeds) > MAX_TRIALS:
        raise UsageError(f"that is {count:,} trials, past the limit of {MAX_TRIALS:,}")
    if searches:
        import_extra("optuna", "optuna")
    options = [*(f"--grid {x}" for x in grids), *(f"--search {x}" for x in searches)]
    plan = Plan(base, search, options, checkpoint, here=scheduler is None)
    path, plan = _folder_and_plan(out, plan)
    settings, parcel = plan.settings, plan.parcel  # Any fault is found before the folder is made.
    plan.edited_logs()  # From here on, an edit shows.
    total = seeds * (trials if searches else size)
    metric = plan.base.compile(plan.candidates[0]).metric or "return"
    with (
        _holding(path, plan) as record,
        closing(_executor(scheduler, jobs, settings, parcel)) as executor,
    ):
        runner = _Runner(
            executor, plan, path, seeds, retry, metric, lambda done: progress(done, total)
        )
        log.info(f"Sweeping in {path}, {executor.description}")
        if record.former_defaults or record.earlier_defaults:
            log.info("An earlier rlgraph began this sweep, so it keeps that release's defaults.")
        try:
            standings = _search(trials, record, runner) if searches else runner.run(settings)
        except KeyboardInterrupt:
            log.warning("Stopping. The same command continues this sweep.")
            raise
        if endless := by_step(standings):
            standings, metric = endless, "reward_per_step"
        results = Results(path, metric, ranked(standings), str(checkpoint))
        write_report(results)
    return results


def _folder_and_plan(out: Path | None, plan: Plan) -> tuple[Path, Plan]:
    """A sweep that an earlier release began goes on in its folder, with that release's defaults."""
    if out is not None:
        return Path(out), _earlier_plan(Path(out), read_record(Path(out)), plan) or plan
    for folder in sorted(Path("runs").glob(f"{glob.escape(plan.base.name)}-sweep-*")):
        with suppress(UsageError):  # Another sweep's damage is no reason to refuse this one.
            record = read_record(folder)
            earlier = _earlier_plan(folder, record, plan)
            if record and earlier and not earlier.conflict(folder, record):
                return folder, earlier
    return plan.default_folder(), plan


def _earlier_plan(folder: Path, record: Record | None, plan: Plan) -> Plan | None:
    if record and record.former_defaults:
        return replace(plan, base=replace(plan.base, former_defaults=True))
    if record and record.earlier_defaults:
        return replace(plan, base=replace(plan.base, earlier=earlier_trials(folder)))
    return None


@contextmanager
def _holding(folder: Path, plan: Plan) -> Iterator[Record]:
    if (folder / LAST).exists():
        raise UsageError(f"{folder} holds a run; choose another --out")
    with lock(folder):
        if (earlier := read_record(folder)) is None:
            require_no_results(folder)
        elif conflict := plan.conflict(folder, earlier):
            raise UsageError(conflict)
        record = plan.record(earlier.proposals if earlier else [])
        write_record(folder, record)
        yield record


def _executor(
    scheduler: str | None, jobs: int | None, settings: Sequence[Setting], parcel: Parcel | None
) -> Any:
    if scheduler is not None:
        from rlgraph.sweeps.cluster import DaskExecutor

        return DaskExecutor(scheduler, parcel)
    cores, threads = resources.cores(), max(x.spec["train"]["threads"] for x in settings)
    if jobs and jobs > cores:
        log.warning(f"--jobs {jobs}: running {cores} at a time, one for each available core.")
    return LocalExecutor(min(jobs or max(cores // threads, 1), cores), parcel)


@dataclass
class _Runner:
    executor: Any
    plan: Plan
    folder: Path
    seeds: int
    retry: bool
    metric: str
    progress: Callable[[int], None]
    done: int = 0  # trials, over all rounds of a search

    def run(self, settings: Sequence[Setting]) -> list[Standing]:
        """Run the trials that have no outcome yet."""
        runs = [{i: self.folder / x.folder(i) for i in x.seeds(self.seeds)} for x in settings]
        outcomes: dict[Path, Outcome] = {}
        due = []
        for setting, folders in zip(settings, runs, strict=True):
            for seed, run in folders.items():
                if outcome := self._earlier(run):
                    outcomes[run] = outcome
                else:
                    episodes = self.plan.episodes(setting.spec)
                    due.append(Trial(setting.seeded(seed), run, self.plan.checkpoint, episodes))
        total = len(outcomes) + len(due)
        if outcomes and due:
            log.info(f"{len(outcomes)} of {total} trials are done already.")
        self._count(len(outcomes))
        for trial, outcome in self.executor.run(due):
            self._require_unedited(trial)
            write_outcome(trial.folder, outcome)
            outcomes[trial.folder] = outcome
            self._count(1)
            log.info(f"[{len(outcomes)}/{total}] {trial.folder.name}: {self._describe(outcome)}")
        return [
            Standing(setting, {seed: outcomes[run] for seed, run in folders.items()})
            for setting, folders in zip(settings, runs, strict=True)
        ]

    def _count(self, trials: int) -> None:
        self.done += trials
        self.progress(self.done)

    def _earlier(self, run: Path) -> Outcome | None:
        """A trial's outcome. If it has to start afresh, this clears its folder."""
        outcome = read_outcome(run)
        if (outcome.error and self.retry) if outcome else self._edits_in(run):
            clear(run)
            (run / OUTCOME).unlink(missing_ok=True)
            return None
        return outcome

    def _edits_in(self, run: Path) -> list[Path]:
        """The files that a trial read in another state than the sweep began with."""
        with suppress(UsageError):  # It has no checkpoint, or the trial will report the damage.
            return edited(self.plan.sources, Checkpoint.open(run / LAST).sources or {})
        return []

    def _require_unedited(self, trial: Trial) -> None:
        changed = edited(self.plan.sources, sources_of(trial.spec)) or self._edits_in(trial.folder)
        if changed := changed or self.plan.edited_logs():
            raise RunError(
                f"{', '.join(map(str, changed))} changed during the sweep, so later trials cannot "
                "be ranked with earlier ones. Undo the edit and the same command continues, or "
                "keep it and start a sweep in another folder."
            )

    def _describe(self, outcome: Outcome) -> str:
        if outcome.score is None:
            return f"failed: {outcome.error}"
        return f"{self.metric} {outcome.score:.5g}" + f" ({outcome.note})" * bool(outcome.note)


def _search(trials: int, record: Record, runner: _Runner) -> list[Standing]:
    search, base, points = runner.plan.search, runner.plan.base, record.proposals
    scores: list[float] = []
    standings: dict[str, Standing] = {}  # by point, as one may be proposed again
    for start in range(0, trials, ROUND):
        if len(points) == start:
            points += search.propose(list(zip(points, scores, strict=True)))
            write_record(runner.folder, record)
        batch, settings = points[start : min(start + ROUND, trials)], {}
        for number, point in enumerate(batch, start):
            if str(point) not in standings and str(point) not in settings:
                values = search.values(point)
                try:
                    settings[str(point)] = Setting.of(number, values, base.compile(values))
                except UsageError as error:
                    log.warning(f"Setting {number} is left out: {error}")
        standings |= zip(settings, runner.run(list(settings.values())), strict=True)
        for standing in (standings.get(str(point)) for point in batch):
            score = standing.iqm if standing and not standing.failed else None
            scores.append(-math.inf if score is None else score)
    if not standings:
        raise UsageError("the search proposed no valid setting; narrow its ranges")
    return list(standings.values())
