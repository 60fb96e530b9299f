"""Writes docs/gallery.md from the shipped specs: python -m tools.gallery"""

from pathlib import Path

from rlgraph.compiler.experiment import compile_spec
from rlgraph.examples import examples, summary_of
from rlgraph.views.mermaid import diagram, fenced

PAGE = Path(__file__).parents[1] / "docs" / "gallery.md"
INTRODUCTION = """# Gallery

Every shipped spec, as [`rlgraph diagram`](viewing.md#diagrams) draws it. `rlgraph new NAME` copies
one. `python -m tools.gallery` writes this page.
"""


def page() -> str:
    rows = [f"| [{name}](#{name}) | {summary_of(path)} |\n" for name, path in examples().items()]
    parts = [INTRODUCTION, "| Spec | What it is |\n|---|---|\n" + "".join(rows)]
    for name, path in examples().items():
        experiment = compile_spec(path)
        parts += [f"## {name}\n", f"[specs/{path.name}](../specs/{path.name})\n"]
        parts.append(fenced(diagram(experiment)))
        # Without preprocessors, the full view adds next to nothing.
        for view in ("full", "system") if experiment.spec["preprocess"] else ("system",):
            chart = fenced(diagram(experiment, view))
            parts.append(f"<details><summary>The {view} view</summary>\n\n{chart}\n</details>\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
