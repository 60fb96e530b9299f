"""Runs trials in worker processes, which are reused, and replaced when they die.

A `ProcessPoolExecutor`, Python's or loky's, would not do: one death fails all of its running tasks,
its workers outlive a killed sweep, and a Dask worker, which is a daemon, cannot start one.
"""

import base64
import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from rlgraph.compiler.parcel import Parcel
from rlgraph.sweeps.trial import Outcome, Trial

ATTEMPTS = 3  # A process may die through no fault of its trial.
# So that Ctrl-C reaches a worker only once, by way of `close`.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP: dict[str, Any] = {"process_group": 0}


class WorkerPool:
    """Any number of threads may call `run`, and each gets a process to itself."""

    def __init__(self, parcel: Parcel | None = None) -> None:
        self._packed_parcel = base64.b64encode(pickle.dumps(parcel)).decode()
        self._lock = threading.Lock()
        self._processes: list[Any] = []
        self._idle: list[Any] = []
        self.closed = False

    def run(self, trial: Trial) -> Outcome | None:
        """None if the pool is closed first; the trial's folder can then be resumed."""
        request = {**vars(trial), "folder": str(trial.folder)}
        for attempt in range(ATTEMPTS):
            # After a death it starts afresh, because resuming is exact only for compiled
            # environments, and a sweep's numbers must not depend on accidents.
            process = self._send(json.dumps({**request, "afresh": attempt > 0}))
            if process is None:
                return None
            if (answer := process.stdout.readline()).endswith("\n"):
                with self._lock:
                    self._idle.append(process)
                return Outcome(**json.loads(answer))
            status = process.wait()
            if self.closed:
                return None
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        return Outcome(error=f"its process died {ATTEMPTS} times, the last with {cause}")

    def _send(self, request: str) -> Any:
        with self._lock:
            if self.closed:
                return None
            while self._idle and self._idle[-1].poll() is not None:
                self._idle.pop()
            lines = [request] if self._idle else [self._packed_parcel, request]
            process = self._idle.pop() if self._idle else self._start()
            with suppress(OSError):  # If it has died, reading its answer shows that.
                print(*lines, sep="\n", file=process.stdin, flush=True)
            return process

    def _start(self) -> Any:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlgraph.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"OMP_NUM_THREADS": "1", **os.environ},
            **OWN_GROUP,
        )
        self._processes.append(process)
        return process

    def close(self) -> None:
        """Running trials save a checkpoint, and every process ends."""
        with self._lock:
            self.closed = True
        for process in self._processes:
            with suppress(OSError):
                process.stdin.close()
        for process in self._processes:
            process.wait()
        self._processes, self._idle, self._packed_parcel = [], [], ""


class LocalExecutor:
    def __init__(self, jobs: int, parcel: Parcel | None = None) -> None:
        self.description = f"{jobs} at a time"
        self._jobs, self._pool, self._threads = jobs, WorkerPool(parcel), ThreadPoolExecutor(jobs)

    def run(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Outcome]]:
        waiting = list(reversed(trials))
        running: dict[Future, Trial] = {}
        while waiting or running:
            while waiting and len(running) < self._jobs:
                trial = waiting.pop()
                running[self._threads.submit(self._pool.run, trial)] = trial
            # On Windows, Ctrl-C does not end a wait that has no timeout.
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                trial = running.pop(future)
                if outcome := future.result():
                    yield trial, outcome

    def close(self) -> None:
        self._pool.close()
        self._threads.shutdown()
