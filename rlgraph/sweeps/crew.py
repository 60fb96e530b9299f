"""Runs trials in worker processes, which are reused, and replaced when they die."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ATTEMPTS = 3  # A process may die through no fault of its trial.


@dataclass(frozen=True)
class Trial:
    spec: dict[str, Any]
    folder: Path
    checkpoint: str  # the one to score


@dataclass(frozen=True)
class Outcome:
    score: float | None = None
    steps: int | None = None
    note: str = ""
    error: str = ""


class Crew:
    """Any number of threads may call `run`, and each gets a process to itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes: list[Any] = []
        self._idle: list[Any] = []
        self.dismissed = False

    def run(self, trial: Trial, imports: Sequence[str] = ()) -> Outcome | None:
        """None if the crew is dismissed first; the trial's folder can then be resumed."""
        request = {**vars(trial), "folder": str(trial.folder), "imports": imports}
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
            if self.dismissed:
                return None
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        return Outcome(error=f"its process died {ATTEMPTS} times, the last with {cause}")

    def _send(self, request: str) -> Any:
        with self._lock:
            if self.dismissed:
                return None
            while self._idle and self._idle[-1].poll() is not None:
                self._idle.pop()
            process = self._idle.pop() if self._idle else self._start()
            with suppress(OSError):  # If it has died, reading its answer shows that.
                print(request, file=process.stdin, flush=True)
            return process

    def _start(self) -> Any:
        # In a process group of its own, so that Ctrl-C reaches it once, by way of `dismiss`.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlgraph.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"OMP_NUM_THREADS": "1", **os.environ},
            process_group=0,
        )
        self._processes.append(process)
        return process

    def dismiss(self) -> None:
        """Running trials save a checkpoint, and every process ends."""
        with self._lock:
            self.dismissed = True
        for process in self._processes:
            with suppress(OSError):
                process.stdin.close()
        for process in self._processes:
            process.wait()
        self._processes, self._idle = [], []


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self.description = f"{jobs} at a time"
        self._crew, self._threads = Crew(), ThreadPoolExecutor(jobs)

    def run(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Outcome]]:
        futures = {self._threads.submit(self._crew.run, trial): trial for trial in trials}
        for future in as_completed(futures):
            if outcome := future.result():
                yield futures[future], outcome

    def close(self) -> None:
        self._crew.dismiss()
        self._threads.shutdown()
