"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import atexit
import gc
import logging
import sys

from rlgraph.cli import convert, diagram, export, record, response, specs, sweep, train, watch
from rlgraph.cli.common import app
from rlgraph.errors import RunError, UsageError
from rlgraph.streams import prepare_streams

__all__ = [
    "app",
    "convert",
    "diagram",
    "export",
    "main",
    "record",
    "response",
    "specs",
    "sweep",
    "train",
    "watch",
]


class _Messages(logging.Handler):
    """Looks standard error up each time, as the live progress display stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "in_summary"):  # The closing lines will say it.
            print(record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    # Searching freshly imported libraries for garbage, then and at exit, is a third of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    prepare_streams()
    log = logging.getLogger("rlgraph")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="rlgraph")
    except (UsageError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
