"""Medians, spreads and ratios of the raw results."""

from collections.abc import Iterable
from decimal import ROUND_DOWN, Context
from statistics import median

from ..markdown import number
from .trainers import TRAINERS
from .workloads import Workload

REDUCED = "bfloat16"  # the name of rlgraph's entry in that precision
TITLES = {name: x.title for name, x in TRAINERS.items()} | {REDUCED: "rlgraph in bfloat16"}


def times(value: float) -> str:
    """A ratio, rounded down, so that a lead is never overstated."""
    return f"{number(float(Context(3, ROUND_DOWN).create_decimal(str(value))))}×"


def spread(values: Iterable[float]) -> str:
    values = list(values)
    return f"{number(median(values))} ({number(min(values))}–{number(max(values))})"


def rate(result: dict, name: str) -> float:
    return median(result[name]["rates"])


def ratio(result: dict, name: str, other: str) -> float:
    return rate(result, name) / rate(result, other)


def fastest_peer(result: dict) -> str:
    peers = (name for name in result if name not in ("rlgraph", REDUCED))
    return max(peers, key=lambda name: rate(result, name))


def nanoseconds_per_sample(workload: Workload, steps_per_second: float) -> float:
    """A sample is one row of one update's batch."""
    samples_per_step = workload.cycle_updates * workload.batch / workload.cycle_steps
    return 1e9 / (steps_per_second * samples_per_step)


def seconds_to_solve(runs: list[dict]) -> float:
    """The median, in which a run that never reached the score takes for ever."""
    return median(run["seconds"] if run["solved"] else float("inf") for run in runs)
