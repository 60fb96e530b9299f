"""Users' names and values, as the text of a label."""

import json
from pathlib import PureWindowsPath
from typing import Any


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
