"""Times one whole sweep command on one core and on two: `python -m tools.sweep_speedup` (Linux)."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rlgraph.examples import examples

STEPS = 80_000
GRID = "algorithm.learning_rate=3e-4,1e-3"


def timed_sweep(cores: list[int], out: Path, steps: int = STEPS, seeds: int = 4) -> float:
    """The sweep is told nothing of the cores: it uses those that it may run on."""
    command = [sys.executable, "-m", "rlgraph", "sweep", str(examples()["cartpole_dqn"])]
    command += ["--grid", GRID, "--seeds", str(seeds), "--out", str(out)]
    command += ["--set", f"train.steps={steps}", "--set", "evaluate.stop_at=null"]
    os.sched_setaffinity(0, cores)
    begun = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - begun


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch, "one"), Path(scratch, "two")
        timed_sweep(cores[:1], Path(scratch, "warm"), steps=100, seeds=1)  # fills the caches
        one, two = timed_sweep(cores[:1], folders[0]), timed_sweep(cores, folders[1])
        if len({(folder / "trials.csv").read_text() for folder in folders}) > 1:
            sys.exit("the two sweeps gave different numbers")
    print(f"one core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f}×")


if __name__ == "__main__":
    main()
