"""Finds the files that a source file imports from a folder, by reading it.

Nothing runs, so the answer includes imports inside functions and is the same in every process.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

ENTRY_POINT = re.compile(r"([\w.]+):[\w.]+")  # as `gymnasium.register` takes


def module_files(name: str, root: Path) -> list[Path]:
    """The files under `root` that importing a dotted name runs: its packages', then its own."""
    files, place = [], root
    for part in filter(str.isidentifier, name.split(".")):
        place /= part
        files += [x for x in (place / "__init__.py", place.with_suffix(".py")) if x.is_file()][:1]
    return files


def with_dependencies(files: Iterable[Path], root: Path) -> list[Path]:
    """These files, then all that they import from `root`, directly or not."""
    found = list(files)
    for file in found:
        for name in _imported_names(file, package=file.relative_to(root).parts[:-1]):
            found += [x for x in module_files(name, root) if x not in found]
    return found


def _imported_names(file: Path, package: tuple[str, ...]) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Importing it will say what is wrong.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                base = package[: len(package) + 1 - level] if level else ()
                yield from (".".join([*base, module or "", alias.name]) for alias in names)
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name
            case ast.Constant(str(text)) if entry_point := ENTRY_POINT.fullmatch(text):
                yield entry_point[1]
