"""Finds a user's file again after a run, or its whole project, was copied, moved or cloned."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath


@dataclass(frozen=True)
class Relocation:
    record: Path  # the real path of the checkpoint or spec that names the user's files
    written_in: str | None  # its folder at the time, which the first release did not note

    def find(self, path: str) -> Path:
        """Where the file that was at this absolute path is now; failing that, the same path."""
        old, here = pure_path(path), self.record.parent
        if self.written_in == str(here):
            return Path(path)
        if (beside := self._beside(old)) and os.path.exists(beside):
            return beside
        # The run may have moved within its project, so look for the path's end further up.
        for project in (here, *here.parents):
            for original in reversed(old.parents):
                found = project.joinpath(*old.parts[len(original.parts) :])
                # While the old file exists, a namesake counts only in a copy of its project.
                is_copy = os.path.exists(Path(original, self.record.relative_to(project)))
                if os.path.exists(found) and (is_copy or not os.path.exists(path)):
                    return found
        return Path(path)

    def _beside(self, old: PurePath) -> Path | None:
        """The place that lies from the record now as `old` lay from it then."""
        if self.written_in is None:
            return None
        then, now = pure_path(self.written_in), self.record.parent
        for before, after in zip((then, *then.parents), (now, *now.parents), strict=False):
            if old.is_relative_to(before):
                return after.joinpath(*old.parts[len(before.parts) :])
        return None


def pure_path(absolute: str) -> PurePath:
    """A path that may have been written on another system."""
    return PurePosixPath(absolute) if absolute.startswith("/") else PureWindowsPath(absolute)
