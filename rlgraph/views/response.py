"""A comparison of controllers as a table, as a figure and as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlgraph.control.bench import Bench, Case, Step
from rlgraph.control.comparison import EPISODES, LABELS, Comparison, digest
from rlgraph.views.figures import styled
from rlgraph.views.style import PALETTE
from rlgraph.views.text import csv_text, visible

HEADINGS = {
    "rise_time": "rise time, s",
    "settling_time": "settling time, s",
    "overshoot": "overshoot, %",
    "peak_error": "peak error, %",
    "steady_state_error": "steady-state error, %",
    "integrated_error": "integrated error",
    "actuator_travel": "actuator travel",
}
COLOURS = dict(zip(LABELS, PALETTE, strict=False))
RUNAWAY = 5  # times the step
LABEL_WIDTH, CELL = 25, 9
MOST_STEPS, MOST_SIGNALS = 3, 4  # in the figure: of steps, and of outputs and of inputs


def table(comparison: Comparison) -> str:
    bench, results = comparison.bench, comparison.results
    corners = len(bench.corners) - 1
    kinds = ["nominal", "worst"] if corners else ["nominal"]

    def row(label: str, cells: Sequence[str], width: int = CELL) -> str:
        return f"{label:{LABEL_WIDTH}}" + "".join(f" {x:>{width}}" for x in cells)

    def across(label: str, cells: Sequence[str]) -> str:
        return row(label, cells, (CELL + 1) * len(kinds) - 1)

    lines = [across("", [LABELS[name] for name in results])]
    lines += [row("", kinds * len(results))] if corners else []
    lines.append(across("stable", [_stability(x.cases, corners) for x in results.values()]))
    returns = [f"{x.mean_return:.4g}" for x in results.values()]
    lines.append(across(f"return, {EPISODES} episodes", returns))
    for step in bench.steps:
        for phase in bench.phases:
            lines.append(_title(bench, step, phase))
            digests = [digest(_of(step, x.cases), phase) for x in results.values()]
            for name in digests[0]["nominal"]:
                cells = [_number(x[kind][name]) for x in digests for kind in kinds]
                lines.append(row(f"  {HEADINGS[name]}", cells))
    return "\n".join([*lines, "", *_notes(comparison)]).rstrip()


def _of(step: Step, cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.step is step]


def _stability(cases: list[Case], corners: int) -> str:
    unstable = {case.corner for case in cases if not case.stable}
    if not unstable:
        return "yes"
    return "NO" if 0 in unstable else f"NOT at {len(unstable)} of {corners}"


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _title(bench: Bench, step: Step, phase: str) -> str:
    names = bench.plant.names
    if phase == "step":
        end = step.target[step.output]
        return (
            f"step of {visible(names.outputs[step.output])} from {end - step.size:.4g} to {end:.4g}"
        )
    levels = zip(names.disturbances, bench.disturbance, strict=True)
    return "then " + ", ".join(f"{visible(name)} of {x:.4g}" for name, x in levels if x)


def _notes(comparison: Comparison) -> Iterator[str]:
    bench, plant = comparison.bench, comparison.bench.plant
    if varied := [visible(x.name) for x in plant.varied]:
        count = len(bench.corners) - 1
        which = f"the {count}" if count == 2 ** len(varied) else f"{count} of the 2^{len(varied)}"
        yield f"The worst is over {which} corners of {', '.join(varied)}."
    if "disturbance" not in bench.phases:
        yield "The plant has no disturbance. To test one: --set env.kwargs.disturbance=LEVEL"
    if any(case.trace.failed for x in comparison.results.values() for case in x.cases):
        yield "A dash stands where the plant passed its state_limit."
    if (pid := comparison.results.get("pid")) and not pid.cases[0].stable:
        yield "The best PID of the search does not hold this plant. A PID reads only the outputs."
    elif pid and pid.gains and np.size(pid.gains["kp"]) == 1:
        gains = (f"{name} {np.ravel(x)[0]:.3g}" for name, x in pid.gains.items())
        yield f"PID: {', '.join(gains)}."
    yield from comparison.notes


@styled()
def figure(comparison: Comparison) -> Figure:
    """A column for each test, and a row for each output and input."""
    bench, names = comparison.bench, comparison.bench.plant.names
    signals = [("output", *x) for x in enumerate(names.outputs[:MOST_SIGNALS])]
    signals += [("input", *x) for x in enumerate(names.inputs[:MOST_SIGNALS])]
    tests = [(step, phase) for step in bench.steps[:MOST_STEPS] for phase in bench.phases]
    size = max(4.2 * len(tests), 7), 2.3 * len(signals) + 0.8
    figure = Figure(size, dpi=100, layout="constrained")
    grid = figure.subplots(len(signals), len(tests), sharex="col", squeeze=False)
    for column, (step, phase) in zip(grid.T, tests, strict=True):
        cases = {name: _of(step, x.cases) for name, x in comparison.results.items()}
        samples = _samples_shown(bench, [case for x in cases.values() for case in x], phase)
        for axes, (kind, i, name) in zip(column, signals, strict=True):
            _draw(axes, cases, kind, i, samples, bench.plant.sample_time)
            axes.set_ylabel(visible(name))
            if kind == "output":
                axes.axhline(step.target[i], color="black", linestyle="--", linewidth=0.8)
        column[0].set_title(_title(bench, step, phase))
        column[-1].set_xlabel("time, s")
    handles = [
        Line2D([], [], color=COLOURS[name], label=_legend_label(name, x.cases))
        for name, x in comparison.results.items()
    ]
    handles.append(Line2D([], [], color="black", linestyle="--", linewidth=0.8, label="target"))
    if len(bench.corners) > 1:
        style: Any = {"color": "grey", "alpha": 0.3, "linewidth": 7, "solid_capstyle": "butt"}
        handles.append(Line2D([], [], label="range over the corners", **style))
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def _legend_label(name: str, cases: list[Case]) -> str:
    if not (unstable := {case.corner for case in cases if not case.stable}):
        return LABELS[name]
    return f"{LABELS[name]} (unstable{'' if 0 in unstable else ' at a corner'})"


def _samples_shown(bench: Bench, cases: list[Case], phase: str) -> range:
    """To a little past the longest settling time, so that a quick response is more than a line."""
    times = [x.measures[phase].get("settling_time", np.inf) for x in cases if not _runs_away(x)]
    wanted = 1.3 * (max(times, default=0) or np.inf) / bench.plant.sample_time
    start = bench.phases.index(phase) * bench.length
    return range(start, start + int(min(max(wanted, 30), bench.length)))


def _draw(
    axes: Axes, cases: dict[str, list[Case]], kind: str, i: int, samples: range, sample_time: float
) -> None:
    """A loop that runs away sets no scale: its nominal line is drawn last, and it has no band."""
    times = np.array(samples) * sample_time
    held: Any = "post" if kind == "input" else None

    def values(case: Case) -> np.ndarray:
        part = getattr(case.trace, kind)[samples.start : samples.stop, i]
        return np.pad(part, (0, len(times) - len(part)), constant_values=np.nan)

    for name, own in sorted(cases.items(), key=lambda item: _runs_away(item[1][0])):
        if _runs_away(own[0]) and axes.has_data():
            axes.set_ylim(axes.get_ylim())
        style = "steps-post" if held else "default"
        axes.plot(times, values(own[0]), color=COLOURS[name], drawstyle=style)
        if len(band := [values(x) for x in own if not _runs_away(x)]) > 1:
            ends = np.min(band, 0), np.max(band, 0)
            axes.fill_between(times, *ends, step=held, color=COLOURS[name], alpha=0.15, lw=0)
    axes.set_xlim(times[0], times[-1] + sample_time)


def _runs_away(case: Case) -> bool:
    step, trace = case.step, case.trace
    return trace.failed or np.ptp(trace.output[:, step.output]) > RUNAWAY * abs(step.size)


def traces_csv(comparison: Comparison) -> str:
    """A row for each sample. An episode is one controller's response to one step at one corner."""
    bench, plant = comparison.bench, comparison.bench.plant
    own = ["controller", "stepped", "corner", "episode", "phase", "time"]
    names = [*plant.names.outputs, *plant.names.inputs, *plant.names.disturbances]
    rows: list[list] = [_distinct([*own, *names], plant.observation_names)]
    cases = [(name, case) for name, x in comparison.results.items() for case in x.cases]
    for episode, (name, case) in enumerate(cases):
        trace, key = case.trace, [name, plant.names.outputs[case.step.output], case.corner, episode]
        values = np.hstack([trace.output, trace.input, trace.disturbance, trace.observation])
        for k, numbers in enumerate(values.tolist()):
            time = float(f"{k * plant.sample_time:.12g}")
            rows.append([*key, bench.phases[k // bench.length], time, *numbers])
    return csv_text(rows)


def _distinct(names: Sequence[str], observed: Sequence[str]) -> list[str]:
    """The plant's names may repeat each other's, or the file's own."""
    columns: list[str] = []
    for prefix, group in (("plant ", names), ("measured ", observed)):
        for name in group:
            while name in columns:
                name = prefix + name
            columns.append(name)
    return columns
