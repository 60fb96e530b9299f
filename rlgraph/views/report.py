"""One HTML file that needs no network: a ranking, scores, curves, specs and architectures."""

import logging
from html import escape

from matplotlib.figure import Figure

from rlgraph.compiler.imports import import_all
from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.views.architecture import full_view
from rlgraph.views.figures import render
from rlgraph.views.health import health_view
from rlgraph.views.picture import picture
from rlgraph.views.ranking import ranking_figure
from rlgraph.views.runs import Groups, SavedRun
from rlgraph.views.standings import read_ranking
from rlgraph.views.tables import ranking_table, scores_table
from rlgraph.views.text import visible

log = logging.getLogger("rlgraph")

OWN_SCORES = "<p>As each run reported them. The ranking played other episodes.</p>\n"
HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #0f172a; max-width: 76rem; margin: 2rem auto;
  padding: 0 1rem }
h1, h2, summary { overflow-wrap: anywhere }
h2 { margin-top: 2rem; border-bottom: 1px solid #cbd5e1 }
svg { max-width: 100%; height: auto }
table { display: block; overflow-x: auto; font-size: 13px;
  border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: left; border-bottom: 1px solid #eef2f6 }
td:not(.long) { white-space: nowrap }
.long { overflow-wrap: anywhere; min-width: 7rem }
th { vertical-align: bottom }
summary { cursor: pointer; font-weight: 600; padding: .25rem 0 }
details > div { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start }
pre { flex: 1 1 24rem; min-width: 0; margin: 0; padding: 1rem; background: #f8fafc; font-size: 12px;
  white-space: pre-wrap; overflow-wrap: anywhere }
</style>
"""


def report(groups: Groups, curves: Figure) -> str:
    title = escape(", ".join(dict.fromkeys(runs[0].name for runs in groups.values())))
    rankings = _rankings(groups)
    scores = f"<h2>Scores</h2>\n{OWN_SCORES * bool(rankings)}{scores_table(groups)}"
    drawn: dict[str, str] = {}  # Most settings share their architecture.
    settings = (_setting(k, runs[0], len(groups) == 1, drawn) for k, runs in groups.items())
    parts = [
        f"{HEAD}<title>{title}</title>\n<h1>{title}</h1>",
        *(rankings or [scores]),
        f"<h2>Curves</h2>\n{_svg(curves)}",
        *([scores] if rankings else []),
        *_health(groups),
        "<h2>Architecture and spec</h2>",
        *settings,
        "</html>\n",
    ]
    return "\n".join(parts)


def _rankings(groups: Groups) -> list[str]:
    """Of each sweep that was given whole."""
    runs = [run for members in groups.values() for run in members]
    folders = dict.fromkeys(run.folder.parent for run in runs if run.folder != run.found_in)
    return [
        f"<h2>Ranking of {escape(visible(x.folder.resolve().name))}</h2>\n"
        f"{ranking_table(x)}\n{_svg(ranking_figure(x))}"
        for x in map(read_ranking, folders)
        if x
    ]


def _health(groups: Groups) -> list[str]:
    run, *others = (run for runs in groups.values() for run in runs)
    if others:
        return []
    try:
        _with_imports(run)
        return [f"<h2>Health</h2>\n{_svg(picture(health_view(run.folder)))}"]
    except UsageError as error:
        log.warning(f"The report has no health view: {error}")
        return []


def _with_imports(run: SavedRun) -> Checkpoint:
    """The run's checkpoint, once the user's layers that it names are imported."""
    stored = Checkpoint.find(run.folder)
    import_all(stored.spec.get("imports", []))
    return stored


def _setting(label: str, run: SavedRun, opened: bool, drawn: dict[str, str]) -> str:
    try:
        view = full_view(_with_imports(run).experiment())
        architecture = drawn[repr(view)] = drawn.get(repr(view)) or _svg(picture(view))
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
