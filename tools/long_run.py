"""Measures what only a long or large run shows. Times are CPU time, unless they say otherwise.

python -m tools.long_run [steady] [saving] [scaling] [signals] [--out runs/long]
"""

import argparse
import csv
import multiprocessing
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.spec.document import dump
from rlgraph.training.checkpoint import LAST, Checkpoint
from rlgraph.training.folder import CURVES, METRICS
from rlgraph.training.trainer import Trainer
from rlgraph.views.curves import save_curves
from tools.small_runs import ALGORITHMS, small_spec

STEPS = 50_000_000
REPLAY = 1_000_000
MB = 1e6


def steady(out: Path) -> bool:
    """Memory and speed in each fifth of a long run with the default settings."""
    process, marks = psutil.Process(), []

    def mark(progress):
        if progress.steps >= len(marks) * STEPS / 5:
            marks.append((progress.steps, time.process_time(), process.memory_info().rss))

    spec = {"env": "Pendulum-v1", "algorithm": "a2c", "train": {"steps": STEPS}}
    rlgraph.train(spec, out, overwrite=True, progress=mark)
    steps, seconds, memory = np.array(marks).T
    speeds = np.diff(steps) / np.diff(seconds)
    print("steps/s in each fifth:", ", ".join(f"{x:,.0f}" for x in speeds))
    print("MB after each fifth:", ", ".join(f"{x / MB:.1f}" for x in memory[1:]))
    with (out / METRICS).open() as file:
        rows = len(list(csv.DictReader(file)))
    begun = time.process_time()
    save_curves(out, out / CURVES)
    print(f"{METRICS}: {rows:,} rows, {(out / METRICS).stat().st_size / MB:.2f} MB")
    print(f"{out / CURVES}: drawn in {time.process_time() - begun:.1f} s")
    return memory[-1] < 1.05 * memory[1] and speeds[-1] > 0.8 * speeds[0]


def saving(out: Path) -> bool:
    """A save waits for the disk, so it is timed on the clock."""
    algorithm = {"type": "ddpg", "buffer_size": REPLAY, "learning_starts": REPLAY}
    spec = {"env": "rlgraph/Reacher-v0", "algorithm": algorithm, "evaluate": False}
    run = rlgraph.train(spec | {"train": {"steps": REPLAY + 10}}, out, overwrite=True)
    with ExitStack() as cleanup:
        trainer = Trainer(compile_spec(run.spec), cleanup)
        trainer.begin(Checkpoint.open(out / LAST))
        times = []
        for _ in range(5):
            begun = time.perf_counter()
            trainer.save(out)
            times.append(time.perf_counter() - begun)
    interval = run.spec["train"]["checkpoint_every"]["seconds"]
    share = max(times) / (interval + max(times))
    print(f"{(out / LAST).stat().st_size / MB:.0f} MB in {min(times):.2f} to {max(times):.2f} s")
    print(f"at most {share:.1%} of the run at the default interval of {interval} s")
    (out / LAST).unlink()
    return share < 0.05


def residual_spec(nodes: int) -> dict:
    blocks = {"b0": {"input": "obs", "layers": [{"dense": 8}]}}
    blocks["b1"] = {"input": "b0", "layers": ["relu"]}
    for i in range(2, nodes // 3 + 1):
        blocks[f"b{i}"] = {"sum": [f"b{i - 2}", f"b{i - 1}"], "layers": [{"dense": 8}, "tanh"]}
    blocks["q"] = {"input": list(blocks)[-1], "layers": [{"dense": "auto"}]}
    return {"env": "CartPole-v1", "algorithm": "dqn", "network": blocks}


def scaling(out: Path) -> bool:
    """From the file to programs that are ready to run; the least of three tries."""
    out.mkdir(parents=True, exist_ok=True)
    path, costs = out / "residual.yaml", []
    for nodes in (200, 2000):
        path.write_text(dump(residual_spec(nodes)))
        times = []
        for _ in range(3):
            begun = time.process_time()
            with ExitStack() as cleanup:
                model = Trainer(compile_spec(path), cleanup).experiment.model
            times.append(time.process_time() - begun)
        costs.append(min(times))
        print(f"{len(model.nodes):,} nodes: {min(times):.2f} s")
    print(f"ratio: {costs[1] / costs[0]:.1f}")
    return costs[1] / costs[0] < 15


def signals(out: Path) -> bool:
    """On the clock, from a signal to the end of the process, with each algorithm's defaults."""
    context, delays = multiprocessing.get_context("fork"), []

    def train(spec, going):
        with suppress(KeyboardInterrupt):
            rlgraph.train(spec, out, overwrite=True, progress=lambda x: x.updates and going.set())

    for name in ALGORITHMS:
        spec = {"env": small_spec(name)["env"]["id"], "algorithm": name, "train": {"steps": STEPS}}
        for number in (signal.SIGINT, signal.SIGTERM):
            process = context.Process(target=train, args=(spec, going := context.Event()))
            process.start()
            going.wait()
            begun = time.perf_counter()
            psutil.Process(process.pid).send_signal(number)
            process.join()
            delays.append(time.perf_counter() - begun)
            if process.exitcode or not Checkpoint.open(out / LAST).arrays()["clock/updates"]:
                return False
    print(f"the slowest of {len(delays)} stops took {max(delays):.2f} s")
    return max(delays) < 2


MEASUREMENTS = {x.__name__: x for x in (steady, saving, scaling, signals)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", help=f"by default all of {', '.join(MEASUREMENTS)}")
    parser.add_argument("--out", type=Path, default=Path("runs/long"))
    options, missed = parser.parse_args(), []
    if unknown := set(options.names) - MEASUREMENTS.keys():
        parser.error(f"no measurement {', '.join(unknown)}")
    for name in options.names or MEASUREMENTS:
        print(f"== {name}", flush=True)
        if not MEASUREMENTS[name](options.out / name):
            missed.append(name)
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
