"""One recipe on four plants, beside a tuned PID and LQR."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from statistics import median
from typing import Any

import rlgraph
from rlgraph.control.comparison import LABELS
from rlgraph.spec import document

from ..markdown import number, numbers, table
from .entry import ROOT, Baseline, Entry, Result
from .report import paragraphs

Figures = dict[str, Any]
PLANTS = document.read(ROOT / "tools/results/plants.yaml").plain()
FIRST_OF_RECIPE = "dict_observation"  # The keys of `env.kwargs` before it are the oven's.


def recipe_for(plant: str) -> dict[str, Any]:
    spec = document.read(ROOT / "specs/plant.yaml").plain()
    if PLANTS[plant]:
        shared = dropwhile(lambda item: item[0] != FIRST_OF_RECIPE, spec["env"]["kwargs"].items())
        spec["env"]["kwargs"] = PLANTS[plant] | dict(shared)
    return spec


def figures(controller: dict[str, Any]) -> Figures:
    """Of the step and the disturbance together. A loop that passed its limit has none."""

    def both(case: str, measure: str, join: Any = sum) -> float | None:
        values = [controller[phase][case][measure] for phase in ("step", "disturbance")]
        return None if None in values else join(values)

    return {
        "return": controller["return"],
        "unstable": controller["unstable_corners"],
        "offset": both("worst", "steady_state_error", max),
        "error": both("mean", "integrated_error"),
        "travel": both("mean", "actuator_travel"),
        "overshoot": controller["step"]["worst"]["overshoot"],
        "step_error": controller["step"]["mean"]["integrated_error"],
        "disturbance_error": controller["disturbance"]["mean"]["integrated_error"],
    }


def policy_figures(run: Any) -> dict[str, Figures]:
    return {
        "policy": figures(rlgraph.response(run, only="policy").summary["controllers"]["policy"])
    }


def classical_figures(plant: str) -> dict[str, Figures]:
    """They depend only on the plant, so an untrained run serves."""
    with tempfile.TemporaryDirectory() as folder:
        run = rlgraph.train(recipe_for(plant), folder, {"train.steps": 64, "evaluate": False})
        controllers = rlgraph.response(run).summary["controllers"]
    return {name: figures(x) for name, x in controllers.items() if name != "policy"}


ENTRIES = [
    entry
    for plant in PLANTS
    for entry in (
        Entry(f"plant_{plant}", recipe_for(plant), title=plant, probe=policy_figures),
        Baseline(f"plant_{plant}_classical", partial(classical_figures, plant)),
    )
]
COLUMNS = {
    "return": "Return",
    "unstable": "Unstable corners",
    "offset": "Steady-state error, %",
    "overshoot": "Overshoot, %",
    "step_error": "IAE, step",
    "disturbance_error": "IAE, disturbance",
    "travel": "Travel",
}


def each_seed(result: Result, key: str) -> list[float]:
    """A seed whose plant passed its limit counts as the worst."""
    return [math.inf if x[key] is None else x[key] for x in result.each("policy")]


def controllers(result: Result, classical: dict[str, Figures]) -> dict[str, Figures]:
    policy = {key: median(each_seed(result, key)) for key in result.runs[0]["policy"]}
    return {"policy": policy} | {name: classical[name] for name in LABELS if name in classical}


def best(key: str, rivals: dict[str, Figures]) -> str:
    """The one that does best by a measure, among those that stayed within the limits."""
    sign = -1 if key == "return" else 1
    sound = [name for name, x in rivals.items() if x["error"] is not None]
    return min(sound, key=lambda name: sign * rivals[name][key])


def measure_rows(plant: str, rivals: dict[str, Figures]) -> Iterator[list[str]]:
    for name, own in rivals.items():
        cells = ["–" if own[key] is None else number(own[key]) for key in COLUMNS]
        wins = [key != "unstable" and best(key, rivals) == name for key in COLUMNS]
        marked = (f"**{x}**" if won else x for x, won in zip(cells, wins, strict=True))
        yield [plant if name == "policy" else "", LABELS[name], *marked]


def ratio_row(result: Result, classical: dict[str, Figures]) -> list[str]:
    rival = best("error", classical)
    error, travel = (
        [x / classical[rival][key] for x in each_seed(result, key)] for key in ("error", "travel")
    )
    return [
        result.title + ("" if result.complete else " (**seeds missing**)"),
        LABELS[rival],
        *(f"**{number(median(x))}** ({numbers(x)})" for x in (error, travel)),
        f"{each_seed(result, 'unstable').count(0)} of {len(result.runs)}",
        number(result.median("seconds")),
    ]


def section(results: dict[str, Any]) -> str:
    measured = [
        (results[f"plant_{x}"], results[f"plant_{x}_classical"])
        for x in PLANTS
        if {f"plant_{x}", f"plant_{x}_classical"} <= set(results)
    ]
    if not measured:
        return ""
    ratios = [
        "Plant",
        "Beside",
        "IAE ratio",
        "Travel ratio",
        "Seeds stable at all corners",
        "Seconds",
    ]
    rows = (row for x, other in measured for row in measure_rows(x.title, controllers(x, other)))
    return paragraphs(
        """\
## One recipe on four plants

[specs/plant.yaml](../specs/plant.yaml) is trained on its own oven, and with only the plant
changed, on [a DC motor, a cart with a pendulum and two tanks](../tools/results/plants.yaml).
Each has a rate limit, quantised sensors, and three or four numbers that vary by ±30 %. The
recipe was tuned on these four, on other seeds. [`rlgraph response`](response.md) tunes a PID,
and an LQR where the state is observed, on the same episodes and reward, and tests them all with
a step and then a disturbance.

The ratios are the policy's integrated absolute error (IAE) and actuator travel, over the step
and the disturbance, to those of the classical controller with the lower IAE: the median, then
each seed.""",
        table(ratios, (ratio_row(*pair) for pair in measured)),
        """\
Below, the policy's figures are medians over seeds, and **the best** of each plant is bold. IAE
and travel are in the plant's units, as means over the nominal plant and the corners; the
steady-state error and the overshoot are the worst of those. A dash is a loop that passed
`state_limit`. Much of all travel is hunting by one count of a sensor.""",
        table(["Plant", "Controller", *COLUMNS.values()], rows),
    )
