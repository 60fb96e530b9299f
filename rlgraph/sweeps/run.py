"""From a spec and what to vary to a finished sweep folder."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlgraph.errors import UsageError, import_extra
from rlgraph.sweeps.crew import LocalPool, Outcome, Trial
from rlgraph.sweeps.folder import OUTCOME, SweepFolder, fingerprint, read_outcome, write_outcome
from rlgraph.sweeps.ranking import Standing, ranked
from rlgraph.sweeps.report import write_report
from rlgraph.sweeps.search import ROUND, Point, Search
from rlgraph.sweeps.settings import (
    MAX_TRIALS,
    Base,
    Setting,
    combinations,
    parse_axes,
    require_distinct,
)
from rlgraph.training.folder import clear

log = logging.getLogger("rlgraph")

DEFAULT_TRIALS = 20


@dataclass(frozen=True)
class Results:
    folder: Path
    metric: str
    standings: list[Standing]  # the best first


def sweep(
    spec: Path,
    grids: Sequence[str] = (),
    searches: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int,
    out: Path | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str = "best",
    retry: bool = False,
) -> Results:
    """The arguments are those of `rlgraph sweep`."""
    if jobs and scheduler is not None:
        raise UsageError("--jobs is for this machine; a cluster runs one trial in each thread")
    if trials and not searches:
        raise UsageError("--trials is the budget of a --search; a grid runs every setting")
    base, here = Base(Path(spec), overrides or {}), scheduler is None
    search = Search(*parse_axes(grids, searches, base.overrides))
    size, trials = math.prod(map(len, search.grid.values())), trials or DEFAULT_TRIALS
    if (count := max(size, trials if searches else 0) * seeds) > MAX_TRIALS:
        raise UsageError(f"that is {count:,} trials, past the limit of {MAX_TRIALS:,}")
    if searches:
        import_extra("optuna", "optuna")
    candidates = search.samples() if searches else combinations(search.grid)
    settings = base.check(candidates, here)
    if not searches:
        require_distinct(settings)
    metric = base.compile(candidates[0]).evaluation["metric"]

    scales = [x.log for x in search.ranges.values()]
    plan = fingerprint([checkpoint, scales, [(list(x.labels.items()), x.spec) for x in settings]])
    words = [str(spec), *(f"--grid {x}" for x in grids), *(f"--search {x}" for x in searches)]
    path = Path(out or Path("runs", f"{Path(spec).stem}-sweep-{plan[:8]}"))
    folder = SweepFolder(path, plan, " ".join(words))
    with folder.held(), closing(_pool(scheduler, jobs, settings)) as pool:
        runner = _Runner(pool, path, seeds, checkpoint, retry, metric)
        log.info(f"Sweeping in {path}, {pool.description}")
        try:
            if searches:
                standings = ranked(_search(search, base, trials, folder, runner))
            else:
                standings = ranked(runner.run(settings))
        except KeyboardInterrupt:
            log.warning("Stopping. The same command continues this sweep.")
            raise
        write_report(path, standings, metric)
    return Results(path, metric, standings)


def _pool(scheduler: str | None, jobs: int | None, settings: Sequence[Setting]) -> Any:
    if scheduler is not None:
        from rlgraph.sweeps.cluster import DaskPool

        return DaskPool(scheduler)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = max(setting.spec["train"]["threads"] for setting in settings)
    return LocalPool(jobs or max((cores or 1) // threads, 1))


@dataclass
class _Runner:
    pool: Any
    folder: Path
    seeds: int
    checkpoint: str
    retry: bool
    metric: str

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
                    due.append(Trial(setting.seeded(seed), run, self.checkpoint))
        total = len(outcomes) + len(due)
        if outcomes and due:
            log.info(f"{len(outcomes)} of {total} trials are done already.")
        for trial, outcome in self.pool.run(due):
            write_outcome(trial.folder, outcome)
            outcomes[trial.folder] = outcome
            log.info(f"[{len(outcomes)}/{total}] {trial.folder.name}: {self._describe(outcome)}")
        return [
            Standing(setting, {seed: outcomes[run] for seed, run in folders.items()})
            for setting, folders in zip(settings, runs, strict=True)
        ]

    def _earlier(self, run: Path) -> Outcome | None:
        outcome = read_outcome(run)
        if outcome and outcome.error and self.retry:
            clear(run)
            (run / OUTCOME).unlink()
            return None
        return outcome

    def _describe(self, outcome: Outcome) -> str:
        if outcome.score is None:
            return f"failed: {outcome.error}"
        return f"{self.metric} {outcome.score:.5g}" + f" ({outcome.note})" * bool(outcome.note)


def _search(
    search: Search, base: Base, trials: int, folder: SweepFolder, runner: _Runner
) -> list[Standing]:
    points: list[Point] = folder.record["proposals"]
    scores: list[float] = []
    standings: dict[str, Standing] = {}  # by point, as one may be proposed again
    for start in range(0, trials, ROUND):
        if len(points) == start:
            points += search.propose(list(zip(points, scores, strict=True)))
            folder.save()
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
