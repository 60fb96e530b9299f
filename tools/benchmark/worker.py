"""One trainer on one workload: `python -m tools.benchmark.worker TRAINER WORKLOAD_JSON`.

It warms up and says so. Then each line of input asks for a timed window of that many seconds.
Between windows it waits in the middle of its run, so that it starts and compiles only once.
"""

import importlib
import json
import os
import re
import sys
import time
from collections.abc import Generator
from importlib.metadata import version
from pathlib import Path

from .trainers import TRAINERS
from .workloads import Workload

WARM_UP_UPDATES = 10  # SBX compiles again on its second update.
WARM_UP_SECONDS = 0.2


def peak_megabytes() -> float:
    # getrusage would count the parent's memory at the fork.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def stopwatch(answers, package: str) -> Generator:
    """Is sent (steps, count_updates) as training goes on.

    Counting updates waits for JAX's queue, so it is done only at the edges of a window.
    """
    steps, count_updates = yield
    answer = {"first_step": time.monotonic()}
    while count_updates() == 0:
        steps, count_updates = yield
    answer |= {"first_update": time.monotonic(), "version": version(package)}
    while count_updates() < WARM_UP_UPDATES or (
        time.monotonic() < answer["first_update"] + WARM_UP_SECONDS
    ):
        steps, count_updates = yield
    while True:
        first_steps, first_updates = steps, count_updates()
        print(json.dumps(answer), file=answers, flush=True)
        request = sys.stdin.readline()
        if not request:
            os._exit(0)  # The benchmark is gone, and nothing here is worth saving.
        start = time.monotonic()
        end = start + float(request)
        while time.monotonic() < end:
            steps, count_updates = yield
        answer = {
            "steps": steps - first_steps,
            "updates": count_updates() - first_updates,
            "seconds": time.monotonic() - start,
            "megabytes": peak_megabytes(),
        }


def main(trainer: str, workload: str) -> None:
    # Libraries print too, from C++ as well: keep standard output for the answers alone.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    watch = stopwatch(answers, TRAINERS[trainer].package)
    next(watch)
    module = importlib.import_module(f".trainers.{trainer}", __package__)
    module.train(Workload(**json.loads(workload)), lambda *progress: watch.send(progress))


if __name__ == "__main__":
    main(*sys.argv[1:])
