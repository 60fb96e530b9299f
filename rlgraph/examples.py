"""The shipped specs."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def summary_of(path: Path) -> str:
    """A shipped spec's first line is a comment that says what it is."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
