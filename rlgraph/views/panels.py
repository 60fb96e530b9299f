"""Which metrics a plot shows, and the numbers that it draws for each."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlgraph.compiler.run_settings import FIT, INFO
from rlgraph.errors import UsageError
from rlgraph.training.metrics import COUNTS, SCORES
from rlgraph.views.runs import MAX_POINTS, Groups, SavedRun, Series
from rlgraph.views.statistics import interquartile_mean, intervals
from rlgraph.views.text import csv_text, visible

MAX_BANDS = 20  # of a panel; more would only hide one another
EVAL = "eval_"
OUTCOMES = ("success_rate", "length", "terminated")  # how episodes end
SHARES = ("success_rate", "terminated")
DIAGNOSTICS = (
    *("q_mean", "approx_kl", "explained_variance", "clip_fraction"),
    *("std", "grad_norm", "learning_rate"),
)


@dataclass(frozen=True)
class Curve:
    setting: str
    column: str
    steps: np.ndarray
    values: np.ndarray
    low: np.ndarray  # NaN where there is no band
    high: np.ndarray
    seeds: np.ndarray  # how many reached each step


Panels = dict[str, list[Curve]]  # by title


def default_columns(groups: Groups) -> dict[str, list[str]]:
    """The columns of each panel, scores first. A single run's evaluation joins its training."""
    runs = [run for members in groups.values() for run in members]
    known = _known(groups)
    scores = [_score_of(members[0]) for members in groups.values()]
    chosen = [name.removeprefix(EVAL) for name in known if name.startswith(EVAL + INFO)]
    first = [x for name in (*chosen, *scores, *OUTCOMES) for x in (name, EVAL + name)]
    own = [name for name in known if name.startswith(INFO)]
    losses = [x for x in known if x.removeprefix(EVAL) not in (*COUNTS, *SCORES, *DIAGNOSTICS)]
    panels: dict[str, list[str]] = {}
    for name in dict.fromkeys([*first, *own, *losses, *DIAGNOSTICS]):
        if name in known and (name != "learning_rate" or any(_varies(x, name) for x in runs)):
            panels.setdefault(name if runs[1:] else name.removeprefix(EVAL), []).append(name)
    return panels


def chosen_columns(groups: Groups, names: Sequence[str]) -> dict[str, list[str]]:
    known = _known(groups)
    for name in names:
        if name not in known:
            hint = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name, known, 1))
            raise UsageError(
                f"--y {visible(name)}: no run has values in that column.{hint} "
                f"The columns are: {', '.join(map(visible, known)) or 'none yet'}"
            )
    return {name: [name] for name in names}


def _known(groups: Groups) -> list[str]:
    return list(dict.fromkeys(x for runs in groups.values() for run in runs for x in run.curves))


def _score_of(run: SavedRun) -> str:
    """A task whose episodes do not end has no return to show."""
    if EVAL + FIT in run.curves:
        return FIT
    endless = "reward_per_step" in run.curves and "return" not in run.curves
    by_step = run.settings.get("evaluate.metric") == "reward_per_step" or endless
    return "reward_per_step" if by_step else "return"


def _varies(run: SavedRun, name: str) -> bool:
    return name in run.curves and not np.allclose(y := run.curves[name][1], y[0], atol=0)


def panels_of(groups: Groups, columns: dict[str, list[str]]) -> Panels:
    return {
        title: [
            Curve(label, name, *band(seeds, with_interval=len(groups) <= MAX_BANDS))
            for label, runs in groups.items()
            for name in names
            if (seeds := [run.curves[name] for run in runs if name in run.curves])
        ]
        for title, names in columns.items()
    }


def band(seeds: Sequence[Series], with_interval: bool = True) -> tuple[np.ndarray, ...]:
    """Steps, and at each the IQM of the seeds that got there, its interval, and their count."""
    steps = np.unique(np.concatenate([x for x, _ in seeds]))
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), MAX_POINTS)).round().astype(int)]
    values = np.sort([np.interp(steps, x, y, left=np.nan, right=np.nan) for x, y in seeds], 0).T
    counts = np.isfinite(values).sum(1)
    middle, low, high = np.full((3, len(steps)), np.nan)
    for count in set(counts.tolist()) - {0}:
        at = counts == count
        middle[at] = interquartile_mean(values[at, :count])  # Sorting put the NaNs last.
        if with_interval and count > 1:
            low[at], high[at] = intervals(values[at, :count])
    return steps, middle, low, high, counts


def as_csv(panels: Panels) -> str:
    rows: list[list] = [["setting", "column", "step", "value", "low", "high", "seeds"]]
    for x in (curve for curves in panels.values() for curve in curves):
        points = np.column_stack([x.steps, x.values, x.low, x.high, x.seeds]).tolist()
        rows += [[x.setting, x.column, *map(_number, point)] for point in points]
    return csv_text(rows)


def _number(value: float) -> float | None:
    return None if value != value else int(value) if value % 1 == 0 and abs(value) < 1e15 else value
