"""Shows how training is going: a live bar on a terminal, else a plain line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rlgraph.api.progress import Describer
from rlgraph.training.trainer import Progress

PLAIN_INTERVAL = 5.0  # seconds


@contextmanager
def display() -> Iterator[Callable[[Progress], None]]:
    describe, shown = Describer(), time.monotonic()

    def plain(progress: Progress) -> None:
        nonlocal shown
        line = describe(progress)
        if time.monotonic() > shown + PLAIN_INTERVAL:
            shown = time.monotonic()
            print(f"{progress.done:4.0%}  {line}", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield plain
        return

    from rich import console, progress

    columns = progress.BarColumn(12), progress.TextColumn("{task.description}", markup=False)
    screen = console.Console(stderr=True)
    bar = progress.Progress(*columns, console=screen, auto_refresh=False, transient=True)
    task = bar.add_task("", total=1.0)
    with ExitStack() as stack:

        def live(now: Progress) -> None:
            bar.update(task, completed=now.done, description=describe(now), refresh=True)
            if not bar.live.is_started:
                stack.enter_context(bar)
                screen.show_cursor()  # A second Ctrl-C may end the process with no clean-up.

        yield live
