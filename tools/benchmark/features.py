"""Times each feature on a small and a large input: `python -m tools.benchmark.features [NAME…]`.

A feature prepares its input in the working folder, and gives what is to be timed.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import rlgraph

from .processes import RLGRAPH_COMMAND
from .workloads import ROOT

ROUNDS = 3
OUT = "out"  # begins the name of whatever a timed call writes
CARTPOLE = {"env": "CartPole-v1", "algorithm": "ppo", "evaluate": False}
FRAMES = "tools.benchmark.pictures:RandomFrames-v0"


class Job(NamedTuple):
    call: Callable[[], object] | None
    command: list[str] | None = None


def both_ways(function: str, source: str, **options: Any) -> Job:
    """A function of the package, and the command whose options have its keywords' names."""
    command = [{"evaluate": "eval"}.get(function, function), source]
    command += [word for key, value in options.items() for word in (f"--{key}", str(value))]
    return Job(partial(getattr(rlgraph, function), source, **options), command)


def saved(spec: dict[str, Any]) -> str:
    Path("spec.yaml").write_text(json.dumps(spec))
    return "spec.yaml"


def trained(spec: str = "cartpole_ppo", **overrides: Any) -> str:
    rlgraph.train(ROOT / "specs" / f"{spec}.yaml", "run", overrides, curves=False)
    return "run"


def policy_of(units: int) -> str:
    spec = CARTPOLE | {"network": {"hidden": [units] * 2}, "train": {"steps": 8}}
    return str(rlgraph.train(spec, "run", curves=False).folder)


def deep(layers: int) -> str:
    return saved(CARTPOLE | {"network": {"hidden": [48] * layers}})


def training(steps: int, **sections: Any) -> Job:
    return both_ways("train", saved(CARTPOLE | {"train": {"steps": steps}} | sections), out=OUT)


def with_memory(cell: str, units: int) -> Job:
    return training(4096, network={"memory": {cell: units}, "hidden": [32]})


def with_vision(pooling: list[str], filters: int) -> Job:
    vision = [{"conv2d": {"filters": filters, "size": 5, "stride": 3}}, "relu", *pooling]
    algorithm = {"type": "ppo", "n_steps": 32, "n_epochs": 4}
    return training(256, env=FRAMES, algorithm=algorithm, network={"vision": vision, "hidden": []})


def with_layer(layer: str, units: int) -> Job:
    hidden = [{"dense": units}, layer, "relu"]
    network = {
        "actor": {"input": "obs", "layers": [*hidden, {"dense": "auto"}, "softmax"]},
        "critic": {"input": "obs", "layers": [*hidden, {"dense": 1}]},
    }
    return training(20_480, network=network)


def with_embedding(cells: int) -> Job:
    side = round(cells**0.5)
    lake = ["S" + "F" * (side - 1), *["F" * side] * (side - 2), "F" * (side - 1) + "G"]
    q = {"input": "obs", "layers": [{"embedding": 24}, "relu", {"dense": "auto"}]}
    env = {"id": "FrozenLake-v1", "kwargs": {"desc": lake}}
    return training(4000, env=env, algorithm="dqn", network={"q": q})


def cloning(rows: int) -> Job:
    table = np.random.default_rng(0).uniform(-1, 1, (1000, 5)).round(5)
    body = "".join(",".join(map(str, row)) + "\n" for row in table)
    Path("log.csv").write_text("obs.0,obs.1,obs.2,obs.3,action\n" + body * (rows // 1000))
    data = {"path": "log.csv", "action_bounds": [-1, 1]}
    spec = {"data": data, "algorithm": "bc", "train": {"updates": 100}}
    return both_ways("train", saved(spec), out=OUT)


def acting(units: int) -> Job:
    policy, observations = rlgraph.load(policy_of(units)), np.ones((10_000, 4), np.float32)
    return Job(lambda: [policy.act(x) for x in observations])


def acting_in_a_batch(rows: int) -> Job:
    observations = np.random.default_rng(0).standard_normal((rows, 4), np.float32)
    return Job(partial(rlgraph.load(policy_of(80)).act_batch, observations))


def exporting(suffix: str, units: int) -> Job:
    return both_ways("export", policy_of(units), out=f"{OUT}.{suffix}")


def plotting(rows: int) -> Job:
    run = trained(**{"train.steps": 16 * rows, "train.log_every": 16, "evaluate": False})
    return both_ways("plot", run, out=f"{OUT}.png")


def playing(steps: int) -> Job:
    run = trained(**{"env.time_limit": steps, "evaluate.stop_at": steps, "train.steps": 100_000})
    return both_ways("play", run, out=f"{OUT}.gif")


def responding(steps: int) -> Job:
    run = trained("plant", **{"train.steps": 64, "evaluate": False, "env.kwargs.horizon": steps})
    return both_ways("response", run, out=f"{OUT}.png")


def sweeping(trials: int) -> Job:
    spec = saved(CARTPOLE | {"train": {"steps": 4096}})
    return both_ways("sweep", spec, out=OUT, seeds=trials, jobs=1)


def converting(blocks: int) -> Job:
    def block(source: str, units: int, last: str) -> dict[str, Any]:
        layers = [{"type": "dense", "outputSize": units}, {"type": last}]
        return {"input": source, "layers": layers}

    names = ["sectorDistances", *(f"hidden{i}" for i in range(blocks))]
    network = {name: block(names[i], 16, "relu") for i, name in enumerate(names[1:])}
    network["critic"] = block(names[-1], 1, "tanh")
    for head, units in (("move", 40), ("sensorAction", 7)):
        network[head] = block(names[-1], units, "softmax")
        network[head]["layers"][-1]["temperature"] = 1
    alphas = {"move": 1, "sensorAction": 1}
    agent = {"rewardAlpha": 0.01, "eta": 1e-4, "lambda": 0.5, "alphas": alphas, "network": network}
    return Job(None, ["convert", saved({"class": "org.mmarini.rl.agents.TDAgentSingleNN"} | agent)])


class Feature(NamedTuple):
    prepare: Callable[[int], Job]
    title: str
    unit: str = ""
    sizes: tuple[int, ...] = (1,)


UNITS = "units a layer", (90, 900)
FEATURES = {
    "schema": Feature(lambda _: Job(None, ["schema"]), "`schema`"),
    "new": Feature(lambda _: Job(None, ["new"]), "`new`"),
    "convert": Feature(converting, "`convert`", "blocks", (5, 50)),
    "check": Feature(lambda n: both_ways("check", deep(n)), "`check`", "layers", (5, 50)),
    "diagram": Feature(
        lambda n: both_ways("diagram", deep(n), out=f"{OUT}.svg"),
        *("`diagram` as SVG", "layers", (5, 50)),
    ),
    "train": Feature(training, "`train`, ppo", "steps", (30_000, 300_000)),
    "set-up": Feature(
        lambda n: training(8, network={"hidden": [n, n]}),
        *("Setting up ppo", "units a layer", (64, 2048)),
    ),
    **{
        cell: Feature(partial(with_memory, cell), f"Training with `{cell}`", "units", (20, 200))
        for cell in ("gru", "lstm", "lru")
    },
    **{
        layer: Feature(partial(with_vision, after), f"Training with `{layer}`", "filters", (6, 60))
        for layer, after in {
            "conv2d": [],
            "max_pool": ["max_pool"],
            "avg_pool": ["avg_pool"],
        }.items()
    },
    **{
        layer: Feature(partial(with_layer, layer), f"Training with `{layer}`", "units", (50, 500))
        for layer in ("layer_norm", "batch_norm", "elu", "silu", "gelu")
    },
    "embedding": Feature(with_embedding, "Training with `embedding`", "values", (900, 9025)),
    "log": Feature(cloning, "Loading a CSV log", "rows", (100_000, 1_000_000)),
    "eval": Feature(
        lambda n: both_ways("evaluate", trained(), episodes=n), "`eval`", "episodes", (10, 100)
    ),
    "record": Feature(
        lambda n: both_ways("record", trained(), out=f"{OUT}.csv", episodes=n),
        *("`record`", "episodes", (10, 100)),
    ),
    "act": Feature(acting, "10,000 calls of `act`", *UNITS),
    "act-batch": Feature(acting_in_a_batch, "`act_batch`", "rows", (100_000, 1_000_000)),
    **{
        f"export-{suffix}": Feature(partial(exporting, suffix), f"`export` as {name}", *UNITS)
        for suffix, name in {"onnx": "ONNX", "c": "C", "py": "NumPy"}.items()
    },
    "plot": Feature(plotting, "`plot`", "rows of metrics", (300, 3000)),
    "play": Feature(playing, "`play` as a GIF", "steps", (50, 500)),
    "response": Feature(responding, "`response`", "steps", (60, 600)),
    "sweep": Feature(sweeping, "`sweep`", "trials", (2, 20)),
}


def cpu_seconds(call: Callable[[], object]) -> float:
    """Of this process and of those that it starts."""

    def spent() -> float:
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(x.ru_utime + x.ru_stime for x in uses)

    for path in Path().glob(f"{OUT}*"):
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    begun = spent()
    call()
    return spent() - begun


def run_command(words: list[str]) -> None:
    variables = os.environ | {"PYTHONPATH": str(ROOT)}  # for the benchmark's own environments
    done = subprocess.run([RLGRAPH_COMMAND, *words], capture_output=True, text=True, env=variables)
    if done.returncode:
        sys.exit(done.stderr)


def measure(feature: Feature) -> dict[str, Any]:
    """The median in Python leaves out the first call's imports. A command pays them each time."""
    seconds: dict[str, list[float]] = {"python": [], "command": []}
    for size in feature.sizes:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
            call, command = feature.prepare(size)
            if call:
                seconds["python"].append(median(cpu_seconds(call) for _ in range(ROUNDS)))
            if command:
                seconds["command"].append(cpu_seconds(partial(run_command, command)))
    return {"title": feature.title, "unit": feature.unit, "sizes": feature.sizes, **seconds}


if __name__ == "__main__":
    print(json.dumps({name: measure(FEATURES[name]) for name in sys.argv[1:] or FEATURES}))
