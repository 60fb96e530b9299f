"""`rlgraph.export`."""

import logging
import os
import re
import tempfile
from pathlib import Path

from rlgraph import exporters
from rlgraph.api.output import write_output
from rlgraph.compiler.imports import import_all
from rlgraph.errors import UsageError
from rlgraph.exporters.c.files import EXPORTED, CFiles
from rlgraph.exporters.trace import trace
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.policy import Policy

log = logging.getLogger("rlgraph")

SUFFIXES = {".onnx": "onnx", ".c": "c", ".h": "c", ".py": "numpy"}


def export(
    run: str | os.PathLike | Policy,
    out: str | os.PathLike,
    *,
    format: str | None = None,
    name: str | None = None,
    checkpoint: str = "best",
) -> Path:
    """Write a run's policy, or a loaded one as it is now, as a file that runs without rlgraph.

    The format follows from the suffix: .onnx, .c, .py, or .h for a header with its .c beside it.
    `name` begins the identifiers in C.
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
    stored = Checkpoint.find(run, checkpoint)
    import_all(stored.spec.get("imports", []))
    if format == "c":
        _write_c(CFiles(trace(stored), name or out.stem), out, run)
    else:
        write_output(out, exporters.export(run, format, checkpoint=checkpoint), inputs=[run])
    return out


def _write_c(files: CFiles, out: Path, run: str | os.PathLike) -> None:
    if out.suffix == ".h":
        source = _source_beside(out)
        write_output(out, files.header(), inputs=[run])
        write_output(source, files.source(out.name), inputs=[run])
        log.info(f"Source: {source}")
    else:
        write_output(out, files.one_file(), inputs=[run])
    log.info("\n".join(files.footprint.lines()))


def _source_beside(header: Path) -> Path:
    """The user did not name this file, so it may replace only an earlier export."""
    if not header.name.isprintable() or re.search(r"""["'\\?]""", header.name):
        raise UsageError(f"-o {header}: C cannot include a file of that name; choose another")
    source = header.with_suffix(".c")
    if os.path.exists(source) and not (source.is_file() and EXPORTED.match(source.read_bytes())):
        raise UsageError(
            f"the source of {header} would replace {source}, which is no export; "
            "choose another name, or move that file"
        )
    return source
