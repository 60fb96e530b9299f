"""Kills training at random moments, resumes it, and compares the end with an undisturbed run.

    python -m tools.kill_and_resume [--kills 200] [--steps 20000] [--seed 0]

Every run is forked from this process, which has loaded the engine, so that the kills land in
training and saving rather than in imports. It needs a POSIX system.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

from safetensors.numpy import load_file

import rlgraph
from rlgraph.training.checkpoint import BEST, LAST
from rlgraph.training.files import PARTIAL
from rlgraph.training.folder import METRICS
from tools.small_runs import ALGORITHMS, small_spec

KILLS_IN_A_ROW = 4  # of one run, before it may finish
SETTINGS = {"train.checkpoint_every": 500, "evaluate.every": 2000}


def train(spec: dict, folder: Path) -> None:
    rlgraph.train(spec, folder, SETTINGS, resume=True)


def outcome(folder: Path) -> dict[str, object]:
    arrays = {
        f"{file}:{name}": array.tobytes()
        for file in (LAST, BEST)
        for name, array in load_file(folder / file).items()
    }
    listing = sorted(path.name for path in folder.iterdir())
    return {**arrays, METRICS: (folder / METRICS).read_bytes(), "the list of files": listing}


def kill_after(seconds: float, spec: dict, folder: Path) -> bool:
    """Whether the run was still going then."""
    process = multiprocessing.get_context("fork").Process(target=train, args=(spec, folder))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        sys.exit(f"{folder.name} did not resume")
    return process.exitcode != 0


def require_whole_rows(folder: Path, undisturbed: bytes) -> None:
    text = (folder / METRICS).read_bytes() if (folder / METRICS).exists() else b""
    if not undisturbed.startswith(text) or text[-1:] not in (b"", b"\n"):
        sys.exit(f"a kill left a torn or duplicate row in {METRICS}")


def trial(algorithm: str, steps: int, kills: int, root: Path, rng: random.Random) -> Counter[str]:
    spec = small_spec(algorithm, steps)
    train(small_spec(algorithm), root / f"{algorithm}-warm")
    begun = time.perf_counter()
    train(spec, root / algorithm)
    duration, expected = time.perf_counter() - begun, outcome(root / algorithm)
    counts: Counter[str] = Counter()
    while counts["kills"] < kills:
        folder = root / f"{algorithm}-{counts['runs']}"
        for _ in range(min(KILLS_IN_A_ROW, kills - counts["kills"])):
            started = time.time_ns()
            if not kill_after(rng.uniform(0, duration), spec, folder):
                break
            partials = folder.glob(f"*.safetensors{PARTIAL}")
            counts["kills"] += 1
            counts["in a save"] += any(x.stat().st_mtime_ns > started for x in partials)
            require_whole_rows(folder, (root / algorithm / METRICS).read_bytes())
        train(spec, folder)
        found = outcome(folder)
        if wrong := sorted(k for k in expected | found if expected.get(k) != found.get(k)):
            sys.exit(f"after a kill, {algorithm} differs in {', '.join(wrong)}")
        counts["runs"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("rlgraph").setLevel(logging.ERROR)
    rng, total = random.Random(options.seed), Counter[str]()
    shares = Counter(itertools.islice(itertools.cycle(ALGORITHMS), options.kills))
    # Drawing the curves would take most of each run, and so most of the kills.
    with tempfile.TemporaryDirectory() as root, mock.patch("rlgraph.api.train.save_curves"):
        for algorithm, kills in shares.items():
            counts = trial(algorithm, options.steps, kills, Path(root), rng)
            print(f"{algorithm}: {describe(counts)}", flush=True)
            total += counts
    print(f"all: {describe(total)}; {sum(os.times()[:4]):.0f} s of CPU")


def describe(counts: Counter[str]) -> str:
    kills = f"{counts['kills']} kills, {counts['in a save']} of them inside a save"
    return f"{kills}; {counts['runs']} runs ended bit-identical"


if __name__ == "__main__":
    main()
