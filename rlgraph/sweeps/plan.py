"""What a sweep is to run, and whether a folder's trials are those of the same sweep."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlgraph.compiler.experiment import Spec
from rlgraph.compiler.parcel import Parcel
from rlgraph.compiler.references import init_from, log_path, portable
from rlgraph.compiler.sources import Sources, edited, files_of, sources_of
from rlgraph.errors import RunError, UsageError
from rlgraph.sweeps.folder import TRIAL_FOLDERS, Record, files_under, fingerprint, read_outcome
from rlgraph.sweeps.search import Search
from rlgraph.sweeps.settings import Base, Setting, Values, combinations, require_distinct
from rlgraph.training.checkpoint import LAST, Checkpoint
from rlgraph.training.evaluation import evaluate
from rlgraph.training.resume import FORMER_EPISODES, differences
from rlgraph.views.standings import RECORD


def _weights_digest(run: str) -> list[int]:
    """It shows that the run which trials start from has since trained on."""
    return [zlib.crc32(x.tobytes()) for x in Checkpoint.find(run).arrays(("network/",)).values()]


def _known_to(stored: Spec, spec: Spec) -> Spec:
    """Without the unused keys, of the spec and of its sections, that the stored one lacks."""

    def known(old: Any, new: Any) -> Any:
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        return {key: x for key, x in new.items() if x is not None or key in old}

    return {name: known(stored.get(name), x) for name, x in known(stored, spec).items()}


def _stamp(file: Path) -> int:
    return file.stat().st_mtime_ns if file.exists() else 0


@dataclass(frozen=True)
class Plan:
    base: Base
    search: Search
    options: Sequence[str]  # each --grid and --search, as typed
    checkpoint: str
    here: bool  # whether the trials run on this machine

    @cached_property
    def candidates(self) -> list[Values]:
        return self.search.samples() if self.search.ranges else combinations(self.search.grid)

    @cached_property
    def settings(self) -> list[Setting]:
        """All of a grid's, or samples of a search's."""
        settings = self.base.check(self.candidates, self.here)
        if not self.search.ranges:
            require_distinct(settings)
        return settings

    @cached_property
    def sources(self) -> Sources:
        """As they were when the sweep began."""
        return sources_of(*(x.spec for x in self.settings))

    @cached_property
    def parcel(self) -> Parcel | None:
        return Parcel.pack([x.spec for x in self.settings])

    @cached_property
    def fingerprint(self) -> str:
        """It stays the same when the project moves."""
        return self._fingerprint([x.spec for x in self.settings])

    def _fingerprint(self, specs: list[Spec]) -> str:
        scales = [x.log for x in self.search.ranges.values()]
        home = next((x.parent for x in self.base.files), Path())
        pairs = zip(self.settings, specs, strict=True)
        settings = [(list(x.labels.items()), portable(spec, home)) for x, spec in pairs]
        origins = dict.fromkeys(filter(None, (init_from(x.spec) for x in self.settings)))
        parts: list[Any] = [self.checkpoint, scales, settings, list(map(_weights_digest, origins))]
        parts += [x.log for x in self.settings if x.log is not None]
        return fingerprint([*parts, self.parcel.digest] if self.parcel else parts)

    def _is_recorded(self, record: Record) -> bool:
        """An earlier rlgraph's specs lack the keys that came later."""
        if record.plan == self.fingerprint or not self.base.earlier:
            return record.plan == self.fingerprint
        trials = [self.base.earlier_trial(x.spec) or self.base.earlier[0] for x in self.settings]
        specs = [_known_to(y.spec, x.spec) for x, y in zip(self.settings, trials, strict=True)]
        return record.plan == self._fingerprint(specs)

    @cached_property
    def log_stamps(self) -> dict[Path, int]:
        """When each file of the logs was last changed, as the sweep began."""
        paths = dict.fromkeys(filter(None, (log_path(x.spec) for x in self.settings)))
        return {file: _stamp(file) for path in paths for file in files_under(path).values()}

    def edited_logs(self) -> list[Path]:
        return [file for file, stamp in self.log_stamps.items() if _stamp(file) != stamp]

    def default_folder(self) -> Path:
        """Edited code makes another sweep."""
        code = fingerprint([self.fingerprint, [x["digests"] for x in self.sources.values()]])
        return Path("runs", f"{self.base.name}-sweep-{code[:8]}")

    def record(self, proposals: list[dict[str, float]]) -> Record:
        return Record(
            command=" ".join(
                [*([str(x) for x in self.base.files] or [self.base.name]), *self.options]
            ),
            plan=self.fingerprint,
            proposals=proposals,
            sources=self.sources,
            former_defaults=self.base.former_defaults,
            earlier_defaults=bool(self.base.earlier),
        )

    def episodes(self, spec: Spec) -> int | None:
        """On how many episodes a trial is scored."""
        given = (spec["evaluate"] or {}).get("episodes")
        return given or (FORMER_EPISODES if self.base.former_defaults else None)

    def conflict(self, folder: Path, record: Record) -> str | None:
        """Why the trials in this folder cannot be ranked with this plan's, if they cannot."""
        if record.sources is None:
            same, changed = self._compare_with_trials(folder, record)
        else:
            same, changed = self._is_recorded(record), edited(record.sources, self.sources)
        if not same:
            more = self.parcel or self.log_stamps
            what = "the spec, code and data as they were" if more else "the spec as it was"
            return (
                f"{folder} holds a different sweep ({record.command}, with {what} then); "
                "only --seeds and --trials may change, so choose another --out"
            )
        if changed:
            return (
                f"{', '.join(map(str, changed))} changed after the trials in {folder} ran, so new "
                "ones cannot be ranked with them; undo the edit, or choose another --out"
            )
        return None

    def _compare_with_trials(self, folder: Path, record: Record) -> tuple[bool, list[Path]]:
        """The first release's record depends on where the project lay, and has no digests."""
        options = " ".join(self.options).removeprefix("--")
        if self.base.axes or record.command.partition(" --")[2] != options:
            return False, []
        values = [self.search.values(x) for x in record.proposals] or self.candidates
        runs = {int(x.name.partition("_")[0]): x for x in sorted(folder.glob(TRIAL_FOLDERS))[::-1]}
        scored = None
        for number, run in sorted(runs.items()):
            if number >= len(values):
                return False, []
            if (run / LAST).exists():
                experiment, stored = self.base.compile(values[number]), Checkpoint.open(run / LAST)
                if any(key != ("train", "seed") for key, *_ in differences(experiment, stored)):
                    return False, []
                if not scored and (outcome := read_outcome(run)) and outcome.score is not None:
                    scored = run, outcome.score, self.episodes(stored.spec)
        return self._compare_score(*scored) if scored else (True, [])

    def _compare_score(
        self, run: Path, score: float, episodes: int | None
    ) -> tuple[bool, list[Path]]:
        """Score a trial again, which shows an edit, or that the other checkpoint was scored."""

        def repeats(checkpoint: str) -> bool:
            try:
                again = evaluate(run, episodes, checkpoint=checkpoint)
            except (RunError, UsageError):
                return False
            return math.isclose(again.mean, score, rel_tol=1e-4)

        if repeats(self.checkpoint):
            return True, []
        if repeats("last" if self.checkpoint == "best" else "best"):
            return False, []
        # An environment need not repeat itself, so only a file that is newer is blamed.
        begun = (run.parent / RECORD).stat().st_mtime
        return True, [x for x in files_of(self.sources) if x.stat().st_mtime > begun]
