"""The curves.png of a run folder."""

from pathlib import Path

import numpy as np

MAX_PANELS = 6  # Each adds to the time that the shortest run takes.


def save_curves(folder: Path, path: Path) -> None:
    """As PNG, whatever the path's suffix."""
    # Imported here, so that training starts without waiting for matplotlib.
    from rlgraph.views.figures import render, sheet
    from rlgraph.views.learning import learning_curves
    from rlgraph.views.runs import SavedRun

    run = SavedRun(folder)
    # Lengths that never vary, or that are the return, are not worth their panels' time.
    lengths, returns = (run.curves.get(name, ((), ()))[1] for name in ("length", "return"))
    uninformative = len(set(lengths)) == 1 < len(lengths) or np.array_equal(lengths, returns)
    leave_out = ("length", "terminated") if uninformative else ()
    section = learning_curves({run.name: [run]}, MAX_PANELS, leave_out)
    path.write_bytes(render(sheet(section), "png"))
