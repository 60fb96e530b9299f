"""Writes the speed page and its chart from the saved results."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..markdown import number, table
from . import workloads
from .figures import (
    REDUCED,
    TITLES,
    fastest_peer,
    nanoseconds_per_sample,
    rate,
    ratio,
    seconds_to_solve,
    spread,
    times,
)
from .flops import flops_per_step
from .sections import TWO, scaled
from .trainers import TRAINERS
from .workloads import SCALE, TASKS, WORKLOADS, Workload

CHART = "img/speed.png"
SB3 = TRAINERS["sb3"].title

DIFFERENCES = """\
## Where a peer does different work

| Peer | Difference |
|---|---|
| Stable-Baselines3, SBX | They always step Gymnasium's class, also where rlgraph runs its \
compiled equivalent. |
| SBX | Its DQN always has two hidden layers, so 32×32 in `dqn-lander`, and clips no gradients. |
| rejax | It always steps gymnax's compiled environment, also where rlgraph steps Gymnasium's \
class. It has no A2C: `a2c-cartpole` is its PPO with one epoch of one minibatch. It clips \
gradients by value, not by norm. Its TD3 actor learns through both critics. |
| RLtools | It needs Gymnasium's `RescaleAction` around the environment. It shows no update \
counter, so its updates follow from its settings and are not checked. It multiplies with MKL. |
| PyTorch | Wheelly's update alone, on random inputs: no simulator, preprocessing or weight \
clipping. |"""

COMMAND = """\
## Running it

```sh
python -m venv ../peers && ../peers/bin/pip install -r tools/benchmark/peers.txt
pip install ".[test]" envpool
python -m tools.benchmark --peers ../peers
```

It needs Linux, g++ and an idle machine. `--only NAME…` measures some sections or workloads again,
and keeps the other results in [data/speed.json](data/speed.json). This page is written from that
file; `--only report` does nothing else."""


def by_trainer(throughput: dict, cell) -> str:
    names = [name for name in TITLES if any(name in result for result in throughput.values())]
    return table(
        ["Workload", *(TITLES[name] for name in names)],
        (
            [f"`{workload}`", *(cell(result[name]) if name in result else "–" for name in names)]
            for workload, result in throughput.items()
        ),
    )


def environments(workload: Workload, peer: str) -> list[str]:
    """What rlgraph steps, and what the peer does."""
    theirs = {"rejax": "compiled", "pytorch": "none"}.get(peer, "Gymnasium's")
    return ["compiled" if workload.compiled else "Gymnasium's", theirs]


def standing(name: str, result: dict, peak: float | None) -> list[str]:
    workload, peer = WORKLOADS[name], fastest_peer(result)
    ours, theirs = environments(workload, peer)
    flops = flops_per_step(workload) * rate(result, "rlgraph")
    return [
        f"`{name}`",
        ours,
        times(ratio(result, "rlgraph", "sb3")) if "sb3" in result else "–",
        f"**{times(ratio(result, 'rlgraph', peer))}**"
        + (f"; in bfloat16 {times(ratio(result, REDUCED, peer))}" if REDUCED in result else ""),
        f"{TRAINERS[peer].title}, {theirs}",
        f"{flops / peak:.0%}" if peak else "–",
    ]


def definition(name: str, workload: Workload) -> list[str]:
    if workload.algorithm == "td_ac":
        spec = f"`{workloads.WHEELLY_SPEC.relative_to(workloads.ROOT)}`"
        return [f"`{name}`", f"{workload.env}, compiled", spec, "1", "1 a step, SGD with traces"]
    env = f"{workload.env_name}, {'compiled' if workload.compiled else 'not compiled'}"
    return [
        f"`{name}`",
        env + (f", {workload.copies} copies" if workload.copies > 1 else ""),
        "".join(f"{n} of {k}×{k} stride {s}, " for n, k, s in workload.convolutions)
        + (f"LSTM {workload.lstm}, " if workload.lstm else "")
        + f"{'×'.join(map(str, workload.hidden))} {workload.activation}",
        str(workload.batch),
        f"{workload.cycle_updates} in {workload.cycle_steps:,} steps"
        if workload.on_policy
        else "1 a step",
    ]


def throughput_part(data: dict) -> Iterator[str]:
    results, setup = data["throughput"], data["setup"]
    peak = data.get("peak", {}).get("matmul", {}).get("flops")
    yield "## Steps per second"
    yield f"![Steps per second of each trainer on each workload]({CHART})"
    yield (
        f"{SB3} always steps Gymnasium's class. Where rlgraph steps a compiled environment and a "
        "peer Gymnasium's, the ratio includes that gain, which an environment in plain Python "
        "does not get."
    )
    if not any(REDUCED in result for result in results.values()):
        yield "This processor has no bfloat16 instruction, so that precision is not timed."
    header = ["Workload", "rlgraph's environment", f"Ratio to {SB3}", "Ratio to the fastest peer"]
    yield table(
        [*header, "That peer, and its environment", "Share of peak"],
        (
            standing(name, result, None if name in data.get("elsewhere", {}) else peak)
            for name, result in results.items()
        ),
    )
    if peak:
        yield (
            f"The peak, {number(peak / 1e9)} GFLOP/s, is the best rate of NumPy's float32 matrix "
            "product on this core, with AVX-512 kernels where it has them. "
            "The share counts only the matrix products of the textbook "
            "update, and for `td-wheelly` only the inputs that can be set at once. It can pass "
            "100%, as wide layers skip the units that are off for a whole batch. In `dqn-lander`, "
            "most of the time is Gymnasium's step."
        )
    yield by_trainer(results, lambda result: spread(result["rates"]))
    yield (
        "Each trainer has a process of its own, pinned to the same core, with one thread, float32 "
        f"and no evaluation. After warming up they take turns, for {setup['rounds']} windows of "
        f"{setup['window']:g} s each. A window counts only if its number of updates is the "
        "workload's. Off-policy workloads use a replay of "
        f"{WORKLOADS['dqn-cartpole'].settings['buffer_size']:,}. The optimiser is Adam unless "
        "stated, actor and critic are separate, DQN is not double, and TD3's actor learns on every "
        "second update."
    )
    yield table(
        ["Workload", "Environment", "Network", "Batch", "Updates"],
        (definition(name, WORKLOADS[name]) for name in results),
    )
    yield "## Memory, and time to the first update"
    yield (
        "Peak resident memory of those processes, and the seconds from their start until the "
        "first update is done. That includes what JAX and RLtools compile for each new setting. "
        "Two start at a time, each on its own core."
    )
    yield by_trainer(
        results, lambda result: f"{result['megabytes']:,.0f} MB, {result['first_update']:.1f} s"
    )


def startup_part(data: dict) -> Iterator[str]:
    results, rows = data["startup"], []
    if runs := results.get("new-network"):
        ours, theirs = ([run["first_step"] for run in runs[name]] for name in ("rlgraph", "sb3"))
        whole = [run["seconds"] for run in runs["rlgraph"]]
        rows += [
            [f"{SB3}, until its first step", spread(theirs)],
            ["rlgraph, until its first step", spread(ours)],
            [f"rlgraph, a whole run of {workloads.STARTUP_STEPS:,} steps", spread(whole)],
        ]
    if cold := results.get("cold"):
        measure = f"rlgraph, until its first step with an empty cache ({cold['megabytes']:,.0f} MB)"
        rows.append([measure, number(cold["first_step"])])
    yield "## Start-up"
    yield (
        f"From the start of the process, on `{workloads.STARTUP_WORKLOAD}`. The layers' widths are "
        "drawn afresh for each round; the empty cache is measured once, as on a new machine."
    )
    yield table(["Measure", "Seconds"], rows)


def solve_part(data: dict) -> Iterator[str]:
    def row(name: str, trainer: str, runs: list[dict]) -> list[str]:
        task, seconds = TASKS[name], seconds_to_solve(runs)
        zoo = f"{SB3}, the Zoo's settings"
        return [
            f"{task.algorithm.upper()}, {task.env} to {number(task.score)}",
            f"rlgraph, `{task.spec}`" if trainer == "rlgraph" else zoo,
            f"**{number(seconds)}**" if seconds < float("inf") else "not solved",
            ", ".join(number(run["seconds"]) if run["solved"] else "not solved" for run in runs),
            f"{median(run['steps'] for run in runs):,.0f}",
        ]

    yield "## Time to a solved task"
    yield (
        "Seconds of the whole process, until an evaluation first reaches the score. Both sides run "
        f"the same algorithm and evaluate {workloads.EVALUATE_EPISODES} episodes every "
        f"{workloads.EVALUATE_EVERY:,} steps. Each has its own tuned settings, {SB3} those of "
        "[RL Baselines3 Zoo](https://github.com/DLR-RM/rl-baselines3-zoo). rlgraph steps compiled "
        f"environments, and {SB3} Gymnasium's. Two runs go at a time, each pinned to its own core."
    )
    seeds = f"Seeds {workloads.SEEDS[0]} to {workloads.SEEDS[-1]}"
    yield table(
        ["Task", "Trainer", "Median", seeds, "Median steps"],
        (
            row(name, trainer, result[trainer])
            for name, result in data["solve"].items()
            for trainer in ("rlgraph", "sb3")
        ),
    )


def cores_part(data: dict) -> Iterator[str]:
    def row(entry: str, result: dict) -> list[str]:
        name = entry.removeprefix(TWO)
        rates = [spread(result[side]["rates"]) for side in ("one", "two")]
        gain = times(ratio(result, "two", "one"))
        return [f"`{name}`", f"`{workloads.TWO_CORES[name]}: 2`", *rates, f"**{gain}**"]

    yield "## Two cores"
    yield (
        "Steps per second. Either way, the run learns the same weights as on one core. Threads "
        "pass weights between their caches, and a virtual machine moves its cores, so the gain "
        "changes from second to second. These have three times the windows."
    )
    yield table(
        ["Workload", "With", "One core", "Two", "Ratio"],
        (row(entry, result) for entry, result in data["cores"].items()),
    )


def vector_part(data: dict) -> Iterator[str]:
    result = data["vector"]["envpool"]
    yield "## On EnvPool"
    yield (
        f"Steps per second of `{workloads.POOLED}` on one core, with the copies of EnvPool "
        f"{result['envpool']['version']}. Alone, it takes random actions."
    )
    rates = [spread(result[name]["rates"]) for name in ("envpool", "rlgraph")]
    share = f"**{int(100 * ratio(result, 'rlgraph', 'envpool'))}%**"
    yield table(["EnvPool alone", "Training on it", "Share kept"], [[*rates, share]])


def features_part(data: dict) -> Iterator[str]:
    def row(result: dict) -> list[str]:
        sizes = " → ".join(map(number, result["sizes"]))
        seconds = (" → ".join(map(number, result[way])) or "–" for way in ("python", "command"))
        return [result["title"], f"{sizes} {result['unit']}" if result["unit"] else "–", *seconds]

    yield "## Each feature, small and large"
    yield (
        "CPU seconds, with those of any child process. In Python it is the median of three calls; "
        "a command is run once, and includes Python's start and its imports. A square layer of ten "
        "times the units has a hundred times the weights. Most of `response` is the search for "
        "the rivals' gains, which Python's later calls reuse. "
        "`tools/benchmark/features.py` defines the inputs."
    )
    rows = map(row, data["features"]["each-feature"].values())
    yield table(["Feature", "Input", "Python", "Command"], rows)


def scaling_part(data: dict) -> Iterator[str]:
    def row(name: str, result: dict) -> list[str]:
        before, after = (
            [nanoseconds_per_sample(scaled(name, factor), each) for each in result[side]["rates"]]
            for side, factor in (("base", 1), ("scaled", SCALE))
        )
        change = f"{median(after) / median(before):.2f}"
        starts = " and ".join(f"{result[x]['first_update']:.1f} s" for x in ("base", "scaled"))
        return [name, f"`{workloads.SCALED[name]}`", spread(before), spread(after), change, starts]

    yield "## Scaling"
    yield (
        "Nanoseconds of the whole loop per sample, which is one row of one update's batch. Both "
        "replays are full before timing starts. Longer sequences come with a rollout and a batch "
        "that hold as many of them as before."
    )
    yield table(
        ["Quantity", "Workload", "As defined", f"{SCALE} times as large", "Ratio", "First update"],
        (row(name, result) for name, result in data["scaling"].items()),
    )


PARTS = {
    "throughput": throughput_part,
    "startup": startup_part,
    "solve": solve_part,
    "cores": cores_part,
    "vector": vector_part,
    "scaling": scaling_part,
    "features": features_part,
}


def page(data: dict) -> str:
    setup = data["setup"]
    versions = {
        f"{TRAINERS[name].title} {figures['version']}": None
        for result in data.get("throughput", {}).values()
        for name, figures in result.items()
        if name in TRAINERS
    }
    software = ", ".join([f"Python {setup['python']}", *versions])
    elsewhere = data.get("elsewhere", {})
    others = [
        f" Measured on {other}: {', '.join(f'`{k}`' for k in elsewhere if elsewhere[k] == other)}."
        for other in sorted(set(elsewhere.values()))
    ]
    blocks = [
        "# Speed",
        f"Measured on {setup['processor']} ({setup['cores']} cores), with {software}. Figures are "
        "medians, with the least and the greatest in brackets. Machines drift, so trust the ratios "
        "more than the rates." + "".join(others),
        *(block for section, part in PARTS.items() if section in data for block in part(data)),
        DIFFERENCES,
        COMMAND,
    ]
    return "\n\n".join(blocks) + "\n"


def write_report(data: dict, docs: Path) -> None:
    from .chart import draw_chart  # Late: a child's peak memory starts at this process's size.

    (docs / "speed.md").write_text(page(data), encoding="utf-8")
    if "throughput" in data:
        draw_chart(data["throughput"], docs / CHART)
