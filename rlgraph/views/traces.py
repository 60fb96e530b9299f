"""One episode's observations, actions and reward over time, and a plant's step response."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from rlgraph.spaces import Leaf, field_name
from rlgraph.views.episode import Episode
from rlgraph.views.figures import Panel, Section, legend_above
from rlgraph.views.text import visible

MAX_PANELS = 8  # of observations, of actions, and of `info`
MAX_LINES = 8  # A wider array is a heat map.
MAX_ROWS = 256  # of a heat map
CATEGORY_COLOURS = [colormaps["tab10"](i) for i in range(10)]


def traces(episode: Episode) -> Section:
    with closing(episode.experiment.environment.make()) as env:
        steps = list(episode.steps(env))
    task, info = episode.task, _numbers([step.info for step in steps])
    panels: list[Panel] = [
        partial(_response, name, info.pop(name), info.pop(target))
        for name in list(info)
        if re.fullmatch(r"output(_\d+)?", name) and (target := "target" + name[6:]) in info
    ]
    del panels[MAX_PANELS:]
    observations = np.array([step.observation for step in steps])
    actions = np.array([step.action for step in steps])
    panels += _signals([(field_name(x), x) for x in task.observations.leaves], observations)
    panels += _signals([(f"action.{x.name}".rstrip("."), x) for x in task.actions.leaves], actions)
    panels.append(partial(_lines, "reward", np.array([[step.reward] for step in steps]), True))
    for name in list(info)[:MAX_PANELS]:
        panels.append(partial(_lines, f"info.{name}", info[name][:, None], False))
    return Section(f"One episode (seed {episode.seed}): {episode}", panels)


def _numbers(infos: Sequence[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Each `info` key that holds one number, over time."""
    columns: dict[str, np.ndarray] = {}
    for i, info in enumerate(infos):
        for key, value in info.items():
            if isinstance(value, int | float | np.integer | np.floating | np.bool_):
                if str(key) not in columns:
                    columns[str(key)] = np.full(len(infos), np.nan)
                columns[str(key)][i] = value
    return columns


def _signals(leaves: list[tuple[str, Leaf]], rows: np.ndarray) -> list[Panel]:
    """If there is room each value has a panel, since their units differ."""
    panels: list[Panel] = []
    for name, leaf in leaves[:MAX_PANELS]:
        values = rows[:, leaf.start : leaf.stop]
        if values.shape[1] > MAX_LINES:
            panels.append(partial(_heat_map, name, values, leaf.integer))
        elif rows.shape[1] > MAX_PANELS or values.shape[1] == 1:
            panels.append(partial(_lines, name, values, leaf.integer))
        else:
            parts = enumerate(np.hsplit(values, values.shape[1]))
            panels += [partial(_lines, f"{name}[{i}]", x, leaf.integer) for i, x in parts]
    return panels


def _response(name: str, output: np.ndarray, target: np.ndarray, axes: Axes) -> None:
    """A target holds throughout its step, and the output is that at the step's end."""
    times = np.arange(len(output) + 1)
    axes.stairs(target, times, baseline=None, color="black", linestyle="--", label="target")
    axes.plot(times[1:], output, label="output")
    axes.set_title(f"response{name.removeprefix('output')}")
    legend_above(axes)


def _lines(name: str, values: np.ndarray, stepwise: bool, axes: Axes) -> None:
    style: dict[str, Any] = {"marker": "o"} if len(values) == 1 else {"linewidth": 1}
    labels = [str(i) for i in range(values.shape[1])]
    axes.plot(values, drawstyle="steps-post" if stepwise else "default", label=labels, **style)
    axes.set_title(visible(name))
    if len(labels) > 1:
        legend_above(axes)


def _heat_map(name: str, values: np.ndarray, integer: bool, axes: Axes) -> None:
    """Whole numbers share one scale. Readings differ in their units, so each row has its own."""
    shown = values[:, :: -(-values.shape[1] // MAX_ROWS)]
    style: dict[str, Any]
    ticks: Any
    if not integer:
        spans = np.ptp(shown, 0)
        shown = (shown - shown.min(0)) / np.where(spans > 0, spans, 1)
        style, ticks, labels = {"vmin": 0, "vmax": 1}, [0, 1], ["row's\nmin", "row's\nmax"]
    elif len(seen := np.unique(shown)) <= len(CATEGORY_COLOURS):
        shown, colours = np.searchsorted(seen, shown), ListedColormap(CATEGORY_COLOURS[: len(seen)])
        style = {"cmap": colours, "vmin": -0.5, "vmax": len(seen) - 0.5}
        ticks, labels = range(len(seen)), [f"{x:.0f}" for x in seen]
    else:
        style, ticks, labels = {}, MaxNLocator(5, integer=True), None
    extent = (0, len(values), values.shape[1] - 0.5, -0.5)
    image = axes.imshow(shown.T, aspect="auto", interpolation="nearest", extent=extent, **style)
    key = axes.figure.colorbar(image, ax=axes, ticks=ticks, fraction=0.12, pad=0.03)
    if labels:
        key.set_ticklabels(labels)
    axes.set_title(f"{visible(name)}, by index")
    axes.grid(False)
