"""`imports`: the user's files and modules, which define names for the rest of the spec."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from rlgraph import user_code
from rlgraph.compiler.references import anchor_reference
from rlgraph.errors import UsageError
from rlgraph.spec.blame import describe_at
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults


def written_imports(root: Item, source: Path) -> list[str]:
    """With absolute paths. What is malformed is left for the check of the whole spec."""
    item = root.value.get("imports") if isinstance(root.value, dict) else None
    names = item.plain() if item and isinstance(item.value, list) else []
    return [anchor_reference(name, source) for name in names if name and isinstance(name, str)]


def files_of(imports: Iterable[str]) -> list[Path]:
    return [file for file in map(user_code.file_of, imports) if file]


def import_all(imports: Iterable[str], faults: Faults | None = None) -> None:
    """`faults` knows where in a spec they are written."""
    for i, name in enumerate(imports):
        try:
            user_code.import_reference(name)
        except Exception as error:
            if faults is None:
                raise UsageError(f"cannot import {name}: {_explain(error)}") from error
            faults.add(("imports", i), _explain(error))
            faults.check()


def _explain(error: Exception) -> str:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return describe_at(UsageError(f"SyntaxError: {error.msg}"), error.filename, error.lineno)
    frames = traceback.extract_tb(error.__traceback__)
    top = next((Path(x.filename) for x in frames if x.name == "<module>"), None)
    if top is None:
        return str(error)
    last = [x for x in frames if Path(x.filename).parent == top.parent][-1]
    return describe_at(error, last.filename, last.lineno or 0)
