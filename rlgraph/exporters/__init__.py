"""A trained policy as a file that runs without rlgraph."""

import os

from rlgraph.errors import UsageError
from rlgraph.exporters.c.files import CFiles
from rlgraph.exporters.onnx import onnx_model
from rlgraph.exporters.python import python_source
from rlgraph.exporters.trace import trace
from rlgraph.training.checkpoint import Checkpoint

WRITERS = {
    "onnx": onnx_model,
    "c": lambda trace, name: CFiles(trace, name).one_file(),
    "numpy": python_source,
}


def export(
    run: str | os.PathLike, format: str, name: str = "policy", checkpoint: str = "best"
) -> bytes:
    """The content of the file. `name` begins every identifier in C."""
    if format not in WRITERS:
        raise UsageError(f"the format is one of {', '.join(WRITERS)}, not {format!r}")
    return WRITERS[format](trace(Checkpoint.find(run, checkpoint)), name)
