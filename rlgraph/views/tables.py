"""Tables of scores, as HTML."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rlgraph.views.runs import SEED, Groups
from rlgraph.views.standings import Ranking
from rlgraph.views.statistics import CONFIDENCE
from rlgraph.views.text import visible

SUMMARY_KEYS = (
    *("steps", "seconds", "metric", "score", "score_stderr", "score_episodes", "score_length"),
    *("score_terminated", "success_rate", "best_score", "best_steps", "final_score"),
)
LONG = 16  # characters, from which a cell may break anywhere
MAX_AXES = 4  # More share one column.


def ranking_table(ranking: Ranking) -> str:
    apart = len(ranking.axes) <= MAX_AXES
    rows = [
        [
            rank,
            *(x.labels if apart else [ranking.name(x)]),
            x.iqm,
            x.interval,
            f"{x.failed} of {x.seeds}",
        ]
        for rank, x in enumerate(ranking.entries, 1)
    ]
    axes = ranking.axes if apart else ["setting"]
    headings = ["rank", *axes, f"{ranking.metric} (IQM)", f"{CONFIDENCE}% interval", "failed"]
    note = (
        f"Ranked by the {ranking.basis}: the interquartile mean (IQM) over seeds, "
        "with its bootstrap interval."
    )
    table = _table([_row("th", headings), *(_row("td", row) for row in rows)])
    return f"{table}\n<p>{escape(note)}</p>"


def scores_table(groups: Groups) -> str:
    summaries = [run.summary for runs in groups.values() for run in runs]
    keys = [key for key in SUMMARY_KEYS if any(x.get(key) is not None for x in summaries)]
    headings = ["run", "seed", *(key.removeprefix("score_").replace("_", " ") for key in keys)]
    rows = [_row("th", headings)]
    for label, runs in groups.items():
        if len(groups) > 1:
            rows.append(f"<tr><th class=long colspan={len(headings)}>{escape(label)}</th></tr>")
        for run in runs:
            seed = run.summary["seed"] if "seed" in run.summary else run.settings.get(SEED)
            rows.append(_row("td", [run.folder, seed, *map(run.summary.get, keys)]))
    return _table(rows)


def _table(rows: Iterable[str]) -> str:
    return "<table>\n" + "\n".join(rows) + "\n</table>"


def _row(tag: str, values: Sequence[Any]) -> str:
    cells = []
    for value in values:
        text = _text(value)
        long = len(text) > LONG and not isinstance(value, tuple)
        markup = escape(text).replace(".", ".<wbr>") if tag == "th" else escape(text)
        cells.append(f"<{tag}{' class=long' * long}>{markup}</{tag}>")
    return f"<tr>{''.join(cells)}</tr>"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_text, value))
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.5g}"
    return "–" if value is None else visible(str(value))
