"""Learning from logs: a PID's clone and its fine-tuning, half-trained policies, and d3rlpy."""

from functools import partial
from statistics import median
from typing import Any

import numpy as np

from ..logs import measures, tasks
from ..markdown import number, numbers, table
from .entry import EPISODES, Baseline
from .report import image, panels, paragraphs

NAMES = {task: "logs_" + task.partition("-")[0].lower() for task in tasks.TASKS}
ENTRIES = [
    Baseline("logs_pid", measures.fine_tuning),
    *(Baseline(name, partial(measures.ours, task)) for task, name in NAMES.items()),
    *(Baseline(f"{name}_d3rlpy", partial(measures.theirs, task)) for task, name in NAMES.items()),
    Baseline("logs_speed", measures.speed),
    Baseline("logs_loading", measures.loading),
]

PID = f"""\
## Learning from logs

[How it works](logs.md). Each figure is the median of seeds 0 to 2, for the last policy unless
stated.

### A PID's clone

A PID with a clamped integral places a servo's three poles at −3, and saturates at large steps
(`tools/logs/pid.py`). `bc` learns from a CSV log of 100 episodes with its defaults and no
environment, and held-out episodes choose the clone. Each algorithm then fine-tunes it with its
own defaults and budget, and is scored {measures.CHECKS} times on the way. All scores are on the
same {EPISODES} episodes, so small differences are real. A dip between two scores would not show,
and the defaults of fine-tuning were chosen on this plant, with other seeds."""

PEERS = f"""\
### Half-trained policies

A shipped `ppo` spec is stopped about halfway, and `rlgraph record --sample` writes 100,000
steps or more as a Minari dataset. Every learner gets {measures.UPDATES:,} updates of 256 rows,
and 64×64 networks. Ours have their defaults, with the rate's decay shortened to that budget.
d3rlpy 2.8.1 has its defaults and its standard scalers; it is usually given far more updates. It
has no discrete IQL, so on LunarLander its discrete CQL stands in, with a rate of 0.0003 and a
target interval of 200. `D3RLPY_PYTHON` names the Python of its own environment."""

SHORTFALL = """\
A sampled clone falls short of the noisy policy that it copies, by 7 % on Pendulum and 21 % on
Hopper, although its likeliest actions match that policy's. `iql` varies widely between seeds on
Hopper, as d3rlpy's does: one of them is below the logging policy, and the median is below
d3rlpy's."""

SPEED = """\
### Speed

Updates for each second of CPU time, on Hopper's log with one thread. Most of d3rlpy's time can
go to its sampler, so it is also timed with one that indexes arrays. Its scores above
come from that one, which draws the same uniform minibatches."""

LOADING = """\
A whole run of one update of `bc`, on a CSV file of seven columns, shows the cost of loading.
Memory is that of the whole measuring process."""


def _change(score: float, base: float) -> str:
    return f"{100 * (score - base) / abs(base):+.1f} %".replace("-", "−")


def _fine_tuning(found: dict[str, Any]) -> str:
    pid, clones = found["pid"], found["clone"]
    curves = {name: runs for name, runs in found.items() if name not in ("pid", "clone")}
    figure, every = panels(len(curves))
    rows = []
    for axes, (name, runs) in zip(every, curves.items(), strict=True):
        pairs = list(zip(runs, clones, strict=True))
        ends = ", ".join(_change(run[-1], clone) for run, clone in pairs)
        lowest = _change(*min(((min(run), x) for run, x in pairs), key=lambda x: -x[0] / x[1]))
        rows.append([f"`{name}`", number(median(run[-1] for run in runs)), ends, lowest])
        for run, clone in pairs:
            axes.plot(np.linspace(0, 100, len(run) + 1), [clone, *run], ".-", linewidth=1)
        axes.axhline(pid, color="black", linestyle="--", linewidth=0.8)
        axes.set_title(name, loc="left", fontsize=10)
        axes.set_xlabel("% of the budget", fontsize=8)
    header = ["Fine-tuned by", "Return", "Each seed, against its clone", "Lowest of any seed"]
    gap = 100 * max(abs(x / pid - 1) for x in clones)
    return paragraphs(
        f"The PID scores {number(pid)}, and each clone is within {gap:.2f} % of that.",
        table(header, rows),
        image(figure, "fine_tuning", "Returns while fine-tuning; the dashed line is the PID"),
    )


def _comparison(results: dict[str, Any]) -> str:
    def seeds(scores: list[float] | None) -> str:
        return f"**{number(median(scores))}** ({numbers(scores)})" if scores else "–"

    ours = [results[name] for name in NAMES.values()]
    theirs = [results.get(f"{name}_d3rlpy", {}) for name in NAMES.values()]
    rows = {
        "The logging policy": [f"{number(x['logger'])} ± {number(x['error'])}" for x in ours],
        "`bc`, sampled": [seeds(x["bc_sampled"]) for x in ours],
        "The logging policy's likeliest actions": [number(x["logger_greedy"]) for x in ours],
        "`bc`": [seeds(x["bc"]) for x in ours],
        "d3rlpy's BC": [seeds(x.get("bc")) for x in theirs],
        "`iql`": [seeds(x["iql"]) for x in ours],
        "d3rlpy's IQL": [seeds(x.get("iql")) for x in theirs],
    }
    return table(["Return", *NAMES], ([name, *cells] for name, cells in rows.items()))


def _speed(found: dict[str, list[float]]) -> str:
    rows = []
    for key, (ours, *theirs) in found.items():
        name, width = key.split()
        ratios = (f"{number(x)} (ours is {ours / x:.1f} times as fast)" for x in theirs)
        rows.append([f"`{name}`, {width}×{width}", number(ours), *ratios])
    return table(["Updates/s", "rlgraph", "d3rlpy", "d3rlpy with the quick sampler"], rows)


def _loading(found: dict[str, dict[str, float]]) -> str:
    rows = [
        [
            f"{int(count):,}",
            number(x["seconds"]),
            *(number(x[k] / 1e6) for k in ("file", "memory", "checkpoint")),
        ]
        for count, x in found.items()
    ]
    return table(
        ["Rows", "CPU seconds", "File, MB", "Memory in training, MB", "Checkpoint, MB"], rows
    )


def section(results: dict[str, Any]) -> str:
    return paragraphs(
        *(PID, _fine_tuning(results["logs_pid"])),
        *(PEERS, _comparison(results), SHORTFALL),
        *(SPEED, _speed(results["logs_speed"])),
        *(LOADING, _loading(results["logs_loading"])),
    )
