"""The rows of metrics as a TensorBoard log."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlgraph.errors import import_extra
from rlgraph.training.folder import EVENTS_SUFFIX, TENSORBOARD, event_files


class TensorBoard:
    """Each start writes the whole log anew, since a killed process loses its buffered rows."""

    def __init__(self) -> None:
        self.library = import_extra("tensorboardX", "tensorboard")
        self.writer: Any = None

    def open(self, folder: Path) -> None:
        for events in event_files(folder):
            with suppress(PermissionError):  # On Windows a reader may hold it; the purge hides it.
                events.unlink()
        self.writer = self.library.SummaryWriter(
            str(folder / TENSORBOARD), purge_step=0, filename_suffix=EVENTS_SUFFIX
        )

    def add_row(self, row: Mapping[str, float]) -> None:
        for name, value in row.items():
            if name != "step":
                self.writer.add_scalar(name, value, int(row["step"]))

    def close(self) -> None:
        if self.writer:
            self.writer.close()
