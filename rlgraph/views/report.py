"""One HTML file that needs no network: scores, curves, an episode, specs and architectures."""

import logging
from collections.abc import Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

from rlgraph.compiler.imports import import_all
from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.views.architecture import full_view
from rlgraph.views.figures import Section, render, sheet
from rlgraph.views.learning import Groups
from rlgraph.views.picture import picture
from rlgraph.views.runs import SEED, SavedRun
from rlgraph.views.text import visible

log = logging.getLogger("rlgraph")

SUMMARY_KEYS = (
    *("steps", "seconds", "metric", "score", "score_stderr", "score_episodes", "score_length"),
    *("score_terminated", "success_rate", "best_score", "best_steps", "final_score"),
)
HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #0f172a; max-width: 76rem; margin: 2rem auto;
  padding: 0 1rem }
h1, summary { overflow-wrap: anywhere }
h2 { margin-top: 2rem; border-bottom: 1px solid #cbd5e1 }
svg { max-width: 100%; height: auto }
table { display: block; overflow-x: auto; font-size: 13px;
  border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: left; border-bottom: 1px solid #eef2f6 }
summary { cursor: pointer; font-weight: 600; padding: .25rem 0 }
details > div { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start }
pre { flex: 1 1 24rem; margin: 0; padding: 1rem; background: #f8fafc; font-size: 12px;
  overflow-x: auto }
</style>
"""


def report(groups: Groups, sections: Sequence[Section]) -> str:
    title = escape(", ".join(dict.fromkeys(x.name for runs in groups.values() for x in runs)))
    settings = (_setting(label, runs[0], len(groups) == 1) for label, runs in groups.items())
    parts = [
        f"{HEAD}<title>{title}</title>\n<h1>{title}</h1>",
        f"<h2>Scores</h2>\n{_scores(groups)}",
        "<h2>Curves</h2>",
        *(_svg(sheet(section)) for section in sections),
        "<h2>Architecture and spec</h2>",
        *settings,
        "</html>\n",
    ]
    return "\n".join(parts)


def _scores(groups: Groups) -> str:
    def row(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_cell(x))}</{tag}>" for x in cells) + "</tr>"

    first = 0 if len(groups) > 1 else 1  # One setting needs no column.
    summaries = [run.summary for runs in groups.values() for run in runs]
    keys = [key for key in SUMMARY_KEYS if any(x.get(key) is not None for x in summaries)]
    headings = ["setting", "run", "seed", *(key.removeprefix("score_") for key in keys)]
    rows = [row("th", headings[first:])]
    for label, runs in groups.items():
        for run in runs:
            cells = [label, run.folder, run.settings.get(SEED), *map(run.summary.get, keys)]
            rows.append(row("td", cells[first:]))
    return "<table>\n" + "\n".join(rows) + "\n</table>"


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.5g}"
    return "–" if value is None else visible(str(value))


def _setting(label: str, run: SavedRun, opened: bool) -> str:
    try:
        stored = Checkpoint.find(run.folder)
        import_all(stored.spec.get("imports", []))
        architecture = _svg(picture(full_view(stored.experiment())))
    except UsageError as error:
        log.warning(f"The report has no architecture for {run.folder}: {error}")
        architecture = ""
    return (
        f"<details{' open' * opened}><summary>{escape(label)}</summary>\n"
        f"<div>{architecture}<pre>{escape(dump(run.spec))}</pre></div></details>"
    )


def _svg(figure: Figure) -> str:
    text = render(figure, "svg").decode()
    return text[text.index("<svg") :]
