"""Turns Ctrl-C, SIGTERM and a closed terminal into a request to save and stop."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rlgraph.engine.watchdog import watchdog

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
ECHO = 1.0  # seconds; tools such as `timeout` send one signal twice, to the process and its group


class ForcedStop(KeyboardInterrupt):
    """The user will not wait for the run to be saved."""


@contextmanager
def stopping_on_signals(request_stop: Callable[[], None]) -> Iterator[None]:
    """The first signal asks for a clean stop. A second one acts as it would without us."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.getsignal(number) for number in INTERRUPTS}
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        before[signal.SIGHUP] = signal.SIG_DFL  # Under `nohup` it stays ignored.
    interrupted: list[float] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def stop(number: int, frame: Any) -> None:
        request_stop()
        if number in INTERRUPTS:
            interrupted.append(time.monotonic())
            if interrupted[-1] > interrupted[0] + ECHO:
                answer()
                restore()
                try:
                    signal.raise_signal(number)
                except KeyboardInterrupt:
                    raise ForcedStop from None

    # A notebook's kernel holds the user's other work, and has a button that ends it.
    in_notebook = "ipykernel" in sys.modules
    with nullcontext(lambda: None) if in_notebook else watchdog(INTERRUPTS, ECHO) as answer:
        try:
            for number in before:
                signal.signal(number, stop)
            yield
        finally:
            restore()
