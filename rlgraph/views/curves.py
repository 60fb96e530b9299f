"""The curves.png of a run folder."""

from pathlib import Path

MAX_PANELS = 6  # Each adds to the time that the shortest run takes.


def save_curves(folder: Path, path: Path) -> None:
    """As PNG, whatever the path's suffix."""
    # Imported here, so that training starts without waiting for matplotlib.
    from rlgraph.views.figures import render, sheet
    from rlgraph.views.learning import learning_curves
    from rlgraph.views.runs import SavedRun

    run = SavedRun(folder)
    path.write_bytes(render(sheet(learning_curves({run.name: [run]}, MAX_PANELS)), "png"))
