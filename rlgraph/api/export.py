"""`rlgraph.export`."""

import os
import tempfile
from pathlib import Path

from rlgraph import exporters
from rlgraph.api.output import write_output
from rlgraph.compiler.imports import import_all
from rlgraph.errors import UsageError
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.policy import Policy

SUFFIXES = {".onnx": "onnx", ".c": "c", ".py": "numpy"}


def export(
    run: str | os.PathLike | Policy,
    out: str | os.PathLike,
    *,
    format: str | None = None,
    name: str | None = None,
    checkpoint: str = "best",
) -> Path:
    """Write a run's policy, or a loaded one as it is now, as a file that runs without rlgraph.

    The format follows from the suffix: .onnx, .c or .py. `name` begins the identifiers in C.
    """
    if isinstance(run, Policy):
        with tempfile.TemporaryDirectory() as folder:
            return export(
                run.save(Path(folder, "policy.safetensors")), out, format=format, name=name
            )
    out = Path(out)
    if (format := format or SUFFIXES.get(out.suffix)) is None:
        raise UsageError(f"{out} ends in none of {', '.join(SUFFIXES)}; give --format")
    if name is not None and format != "c":
        raise UsageError("--name is for --format c; remove it")
    if out.suffix == ".safetensors" or out.resolve() == Path(run).resolve():
        raise UsageError(f"-o {out} names a checkpoint or the run; choose another file")
    import_all(Checkpoint.find(run, checkpoint).spec.get("imports", []))
    write_output(out, exporters.export(run, format, name or out.stem, checkpoint), inputs=[run])
    return out
