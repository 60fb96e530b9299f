"""Starts pinned processes, and talks to workers."""

import json
import os
import queue
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from .trainers import TRAINERS
from .workloads import ROOT, Workload

RLGRAPH_COMMAND = Path(sysconfig.get_path("scripts"), "rlgraph")
THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")


class BenchmarkError(Exception):
    """A measurement that gave no valid figure."""


@dataclass(frozen=True)
class Bench:
    """Where and for how long to measure."""

    peers: Path
    scratch: Path
    cores: list[int]
    trainers: list[str]
    rounds: int
    window: float

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def python(self, trainer: str, module: str) -> list[Any]:
        python = self.peers / "bin" / "python" if TRAINERS[trainer].is_peer else sys.executable
        return [python, "-m", f"{__package__}.{module}"]

    def two_at_a_time(self, job: Callable[[Any, int], Any], items: list[Any]) -> list[Any]:
        """Call `job(item, core)` for each item, with a core that no other job is using."""
        free_cores = queue.SimpleQueue()
        for core in self.cores[-2:]:
            free_cores.put(core)

        def call(item: Any) -> Any:
            core = free_cores.get()
            try:
                return job(item, core)
            finally:
                free_cores.put(core)

        with ThreadPoolExecutor(free_cores.qsize()) as pool:
            return list(pool.map(call, items))

    def start(
        self, command: list[Any], cores: list[int], variables: dict[str, str], **streams: Any
    ) -> subprocess.Popen:
        variables = {
            **os.environ,
            **{f"{name}_NUM_THREADS": str(len(cores)) for name in THREAD_VARIABLES},
            "JAX_PLATFORMS": "cpu",
            "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
            "TMPDIR": str(self.folder()),  # RLtools keeps its builds there: always a new one.
            **variables,
        }
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]
        return subprocess.Popen(pinned, cwd=ROOT, env=variables, text=True, **streams)

    def run(self, command: list[Any], core: int, **variables: str) -> tuple[dict[str, float], str]:
        """Run a command to its end. Returns its figures and its standard output."""
        figures, messages = {}, []
        with tempfile.TemporaryFile("w+") as output:
            start = time.monotonic()
            process = self.start(command, [core], variables, stdout=output, stderr=subprocess.PIPE)
            for line in process.stderr:
                if line.startswith("Training"):
                    figures.setdefault("first_step", time.monotonic() - start)
                messages.append(line)
            _, status, usage = os.wait4(process.pid, 0)
            figures |= {"seconds": time.monotonic() - start, "megabytes": usage.ru_maxrss / 1024}
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                raise BenchmarkError(f"{' '.join(map(str, command))}\n{''.join(messages[-20:])}")
            output.seek(0)
            return figures, output.read()


class Worker:
    """A trainer that warms up on `core`, and is then timed on the bench's last core or cores.

    It is stopped between windows, so that no idle thread of it spins.
    """

    def __init__(self, bench: Bench, trainer: str, workload: Workload, core: int):
        self.cores = bench.cores[-workload.cores :]
        self.trainer, self.workload = trainer, workload
        self.log = bench.folder() / "log"
        command = [*bench.python(trainer, "worker"), trainer, json.dumps(asdict(workload))]
        variables = {"LD_LIBRARY_PATH": str(bench.peers / "lib")} if trainer == "rltools" else {}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.start = time.monotonic()
        with self.log.open("w") as log:
            cores = self.cores if workload.cores > 1 else [core]
            self.process = bench.start(command, cores, variables, stderr=log, **pipes)

    def __enter__(self) -> "Worker":
        ready = self.answer()
        for thread in psutil.Process(self.process.pid).threads():
            with suppress(ProcessLookupError):  # It ended since it was listed.
                os.sched_setaffinity(thread.id, self.cores)
        self.version = ready["version"]
        self.first_step = ready["first_step"] - self.start
        self.first_update = ready["first_update"] - self.start
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.communicate()

    def answer(self) -> dict[str, Any]:
        line = self.process.stdout.readline()
        if not line:
            status, log = self.process.wait(), self.log.read_text()[-2000:]
            raise BenchmarkError(f"{self.trainer} ended with status {status}:\n{log}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def window(self, seconds: float) -> dict[str, Any]:
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # The missing answer will say why.
            print(seconds, file=self.process.stdin, flush=True)
        return self.answer()
