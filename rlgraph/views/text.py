"""Users' names and values, as the text of a label."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Any

# What a spreadsheet would take for a formula, even behind the apostrophes that mark it as text.
_FORMULA = re.compile(r"'*(?![+-][\d.]+([eE][+-]?\d+)?$)[=+@-]")


def visible(name: str) -> str:
    """The name on one line. Blanks that a page would collapse or hide are spelled out."""
    plain = name.isprintable() and " ".join(name.split()) == name
    return name if plain else repr(name).replace(" ", "␣")


def env_name(env_id: str) -> str:
    """Without the folder of its file or module, so that it reads the same wherever that lies."""
    location, colon, name = env_id.rpartition(":")
    return visible(PureWindowsPath(location).name + colon + name)  # It knows both separators.


def brief(value: Any, width: int = 40) -> str:
    """A value of a spec, cut to this width."""
    if isinstance(value, dict):
        text = "{" + ", ".join(f"{visible(k)}: {brief(v)}" for k, v in value.items()) + "}"
    elif isinstance(value, list):
        text = "[" + ", ".join(brief(x) for x in value[:width]) + "]"
    elif isinstance(value, bool | None):
        text = json.dumps(value)
    elif isinstance(value, int | float):
        text = f"{value:,}" if isinstance(value, int) else f"{value:.8g}"
    else:
        text = visible(str(value))
    return text if len(text) <= width else text[: width - 1] + "…"


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that reads like a formula gets an apostrophe in front."""
    cells = ([f"'{x}" if isinstance(x, str) and _FORMULA.match(x) else x for x in r] for r in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(cells)
    return text.getvalue()


def from_cell(cell: str) -> str:
    """The text that `csv_text` was given."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
