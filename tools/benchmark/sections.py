"""The measurements. Each returns plain data; the report derives medians and ratios from it."""

import json
import random
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from . import workloads
from .figures import REDUCED
from .processes import RLGRAPH_COMMAND, Bench, BenchmarkError, Worker
from .trainers.rlgraph import spec_of
from .workloads import SCALE, SEEDS, TASKS, WORKLOADS, Workload

Result = dict[str, Any]
TWO = "two-"  # begins the name of a workload's entry on two cores


def check_updates(trainer: str, workload: Workload, window: Result) -> None:
    """Refuse a window with other work than the workload's. Its edges may cut one cycle."""
    expected = window["steps"] / workload.cycle_steps * workload.cycle_updates
    if abs(window["updates"] - expected) > workload.cycle_updates:
        raise BenchmarkError(
            f"{trainer} made {window['updates']} updates in {window['steps']} steps, "
            f"not {expected:.0f}"
        )


def fill_cache(bench: Bench, workload: Workload, core: int) -> None:
    """Let rlgraph compile what it keeps per machine. The cold start measures that cost."""
    with Worker(bench, "rlgraph", workload, core):
        pass


def alternate(bench: Bench, entrants: dict[str, tuple[str, Workload]]) -> Result:
    """Warm up each (trainer, workload), then give each one timed window a round."""
    workers = {name: None for name, (trainer, _) in entrants.items() if trainer in bench.trainers}
    with ExitStack() as stack:

        def warm_up(name: str, core: int) -> None:
            trainer, workload = entrants[name]
            if name == "rlgraph":  # Only beside peers are its start and its memory reported.
                fill_cache(bench, workload, core)
            workers[name] = stack.enter_context(Worker(bench, trainer, workload, core))

        bench.two_at_a_time(warm_up, list(reversed(workers)))  # The slowest to start go first.
        result = {
            name: {"version": worker.version, "first_update": worker.first_update, "rates": []}
            for name, worker in workers.items()
        }
        for _ in range(bench.rounds):
            for name, worker in workers.items():
                window = worker.window(bench.window)
                check_updates(worker.trainer, worker.workload, window)
                result[name]["rates"].append(window["steps"] / window["seconds"])
                result[name]["megabytes"] = window["megabytes"]
    return result


def cpu_has(flag: str) -> bool:
    return flag in Path("/proc/cpuinfo").read_text().split()


def peak(bench: Bench, name: str) -> Result:
    choices = [{}]
    if cpu_has("avx512f"):  # OpenBLAS may be set to narrower kernels.
        choices.append({"OPENBLAS_CORETYPE": "SkylakeX"})
    command = bench.python("rlgraph", "peak")
    runs = [bench.run(command, bench.cores[-1], **variables) for variables in choices]
    return {"flops": max(float(output) for _, output in runs)}


def throughput(bench: Bench, name: str) -> Result:
    workload = WORKLOADS[name]
    entrants = {each: (each, workload) for each in ("rlgraph", *workload.peers)}
    if name in workloads.BFLOAT16 and cpu_has("avx512_bf16"):
        entrants[REDUCED] = "rlgraph", replace(workload, precision=REDUCED)
    return alternate(bench, entrants)


def on_envpool(bench: Bench, entry: str) -> Result:
    workload = replace(WORKLOADS[workloads.POOLED], pooled=True)
    return alternate(bench, {each: (each, workload) for each in ("rlgraph", "envpool")})


def features(bench: Bench, entry: str) -> Result:
    _, output = bench.run(bench.python("rlgraph", "features"), bench.cores[-1])
    return json.loads(output)


def two_cores(bench: Bench, entry: str) -> Result:
    if len(bench.cores) < 2:
        raise BenchmarkError("it needs two cores")
    name = entry.removeprefix(TWO)
    one = WORKLOADS[name]
    two = replace(one, **{workloads.TWO_CORES[name]: 2})
    bench = replace(bench, rounds=3 * bench.rounds)
    return alternate(bench, {"one": ("rlgraph", one), "two": ("rlgraph", two)})


def scaled(quantity: str, factor: int) -> Workload:
    workload = WORKLOADS[workloads.SCALED[quantity]]
    if quantity == "copies":
        return replace(workload, copies=workload.copies * factor)
    if quantity == "sequence":  # A rollout and a batch keep their numbers of sequences.
        workload = replace(workload, sequence_length=workload.sequence_length * factor)
        changes = {key: workload.settings[key] * factor for key in ("n_steps", "batch_size")}
    elif quantity == "batch":
        changes = {"batch_size": workload.batch * factor, "learning_starts": workload.batch * SCALE}
    else:  # Learning starts once the replay is full.
        size = workload.settings["buffer_size"] * factor
        changes = {"buffer_size": size, "learning_starts": size}
    return replace(workload, settings=workload.settings | changes)


def scaling(bench: Bench, name: str) -> Result:
    return alternate(
        bench, {"base": ("rlgraph", scaled(name, 1)), "scaled": ("rlgraph", scaled(name, SCALE))}
    )


def short_run(bench: Bench, workload: Workload, **variables: str) -> Result:
    folder = bench.folder()
    (folder / "spec.yaml").write_text(json.dumps(spec_of(workload, workloads.STARTUP_STEPS)))
    command = [RLGRAPH_COMMAND, "train", folder / "spec.yaml", "--out", folder / "run"]
    figures, _ = bench.run(command, bench.cores[-1], **variables)
    if "first_step" not in figures:
        raise BenchmarkError("rlgraph printed no line that starts with 'Training'")
    return figures


def startup(bench: Bench, name: str) -> Result:
    workload = WORKLOADS[workloads.STARTUP_WORKLOAD]
    if name == "cold":
        return short_run(bench, workload, RLGRAPH_CACHE=str(bench.folder()))
    core = bench.cores[-1]
    if "rlgraph" in bench.trainers:
        fill_cache(bench, workload, core)
    result = {"rlgraph": [], "sb3": []}
    for _ in range(bench.rounds):
        unseen = replace(workload, hidden=tuple(random.sample(range(65, 96), 2)))
        if "rlgraph" in bench.trainers:
            result["rlgraph"].append(short_run(bench, unseen))
        if "sb3" in bench.trainers:
            with Worker(bench, "sb3", unseen, core) as worker:
                result["sb3"].append({"first_step": worker.first_step})
    return result


def solve_with_rlgraph(bench: Bench, name: str, seed: int, core: int) -> Result:
    task, out = TASKS[name], bench.folder() / "run"
    command = [RLGRAPH_COMMAND, "train", task.spec, "--out", out, "--seed", seed]
    command += ["--set", f"evaluate.every={workloads.EVALUATE_EVERY}"]
    command += ["--set", f"evaluate.episodes={workloads.EVALUATE_EPISODES}"]
    command += ["--set", f"evaluate.stop_at={task.score}"]
    figures, _ = bench.run(command, core)
    steps = json.loads((out / "summary.json").read_text())["steps"]
    budget = yaml.safe_load((out / "spec.yaml").read_text())["train"]["steps"]
    return figures | {"steps": steps, "solved": steps < budget}  # Only the score ends it early.


def solve_with_sb3(bench: Bench, name: str, seed: int, core: int) -> Result:
    command = [*bench.python("sb3", "zoo"), name, TASKS[name].algorithm, seed]
    figures, output = bench.run(command, core)
    return figures | json.loads(output.splitlines()[-1])


def solve(bench: Bench, name: str) -> Result:
    solvers = {"sb3": solve_with_sb3, "rlgraph": solve_with_rlgraph}
    trainers = [trainer for trainer in solvers if trainer in bench.trainers]

    def attempt(run: tuple[str, int], core: int) -> Result:
        trainer, seed = run
        return solvers[trainer](bench, name, seed, core)

    for trainer in trainers:  # Untimed, so that no run compiles or waits for the disk.
        attempt((trainer, SEEDS[0]), bench.cores[-1])
    runs = iter(bench.two_at_a_time(attempt, list(product(trainers, SEEDS))))
    return {trainer: [next(runs) for _ in SEEDS] for trainer in trainers}


# Each section's measurement, and the entries that it takes.
SECTIONS = {
    "peak": (peak, ["matmul"]),
    "throughput": (throughput, list(WORKLOADS)),
    "cores": (two_cores, [TWO + name for name in workloads.TWO_CORES]),
    "vector": (on_envpool, ["envpool"]),
    "scaling": (scaling, list(workloads.SCALED)),
    "startup": (startup, ["new-network", "cold"]),
    "solve": (solve, list(TASKS)),
    "features": (features, ["each-feature"]),
}
