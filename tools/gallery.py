"""Writes docs/gallery.md from the shipped specs: python -m tools.gallery"""

from pathlib import Path

from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.examples import examples, summary_of
from rlgraph.views.architecture import VIEWS
from rlgraph.views.drawing import Role
from rlgraph.views.mermaid import diagram, fenced
from tools.markdown import table
from tools.small_runs import RUNNABLE_SPECS

PAGE = Path(__file__).parents[1] / "docs" / "gallery.md"
INTRODUCTION = """# Gallery

Each architecture of the shipped specs, as [`rlgraph diagram`](viewing.md#diagrams) draws it. Specs
that differ only in sizes, activations, settings or scaling share one. `rlgraph new NAME` copies a
spec, and `python -m tools.gallery` writes this page.
"""
ACTIVATIONS = {"relu", "tanh"}
INPUTS = {Role.signal, Role.preprocess}


def architecture(experiment: Experiment) -> tuple:
    """The network's nodes by type, each with the places of the nodes that it reads."""
    drawing = VIEWS["network"](experiment)
    types = {node.name: node.type for node in experiment.model.nodes}
    kinds = ["input" if box.role in INPUTS else types[box.title] for box in drawing.boxes]
    wiring = [
        (drawing.boxes.index(x.source), drawing.boxes.index(x.target)) for x in drawing.arrows
    ]
    return *("activation" if kind in ACTIVATIONS else kind for kind in kinds), *wiring


def folded(title: str, chart: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{fenced(chart)}\n</details>\n"


def page() -> str:
    shipped = examples()
    experiments = {name: compile_spec(path) for name, path in RUNNABLE_SPECS.items()}
    groups: dict[tuple, list[str]] = {}
    loops: dict[str, str] = {}
    for name, experiment in experiments.items():
        groups.setdefault(architecture(experiment), []).append(name)
        loops.setdefault(experiment.spec["algorithm"]["type"], name)
    drawn_as = {name: names[0] for names in groups.values() for name in names}
    rows = [
        [
            f"[{name}](../specs/{path.name})",
            summary_of(path),
            f"[{drawn_as[name]}](#{drawn_as[name]})" if name in drawn_as else "",
        ]
        for name, path in shipped.items()
    ]
    parts = [INTRODUCTION, table(["Spec", "What it is", "Drawn as"], rows) + "\n", "## Networks\n"]
    for name, *others in groups.values():
        parts.append(f"### {name}\n")
        if others:
            parts.append(f"Also {', '.join(f'`{x}`' for x in others)}.\n")
        parts.append(fenced(diagram(experiments[name])))
        # With one block of preprocessors or none, the full view adds next to nothing.
        if len(experiments[name].spec["preprocess"] or ()) > 1:
            parts.append(folded("The full view", diagram(experiments[name], "full")))
    parts += ["## Training loops\n", "The system view of one spec for each algorithm.\n"]
    for algorithm, name in sorted(loops.items()):
        parts.append(folded(f"{algorithm}: {name}", diagram(experiments[name], "system")))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
