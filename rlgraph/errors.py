"""The errors that users see as a message, without a traceback."""

import importlib
import os
import re
import shlex
import sys
from types import ModuleType

DIVERGED = "diverged: "  # begins the reason of a halt, followed by what is not finite


class UsageError(Exception):
    """A bad spec, file or argument. Nothing has run; the command exits with status 2."""


class RunError(Exception):
    """A run that failed after it began; the command exits with status 1."""


def quoted(word: str | os.PathLike) -> str:
    """A path or another argument of a suggested command, ready to paste into the user's shell."""
    text = os.fspath(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w./\\:=+-]+", text):
        return text
    # Double quotes suit both cmd and PowerShell. Backslashes escape only before a quote.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", text).replace('"', '""') + '"'


def install_hint(extra: str) -> str:
    return f'in the rlgraph checkout, run: pip install ".[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"this needs the package {module}; {install_hint(extra)}") from error
