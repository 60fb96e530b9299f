"""Turns an error in a user's layer or algorithm into a message with their line."""

import inspect
import linecache
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rlgraph.errors import UsageError
from rlgraph.spec.registry import USERS_MODULES

# For habits from PyTorch and Stable-Baselines3.
INSTEAD = {
    "dim": "the axis alone, as in x.mean(1), which keeps it",
    "unsqueeze": "x[:, None]",
    "squeeze": "x.flat() or x.reshape(…)",
    "view": "x.reshape(…)",
    "gather": "nn.pick(x, index)",
    "clamp": "nn.clip(x, low, high)",
    "backward": "self.minimize(loss, group)",
    "abs": "abs(x)",
    "cat": "nn.concat(parts)",
    "done": "batch.alive or batch.discount",
}


@contextmanager
def blaming_users(as_error: type[UsageError] = UsageError) -> Iterator[None]:
    """An error that passed through none of their definitions is raised as it is."""
    try:
        yield
    except Exception as error:
        places = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") in USERS_MODULES
        ]
        if not places:
            raise
        raise as_error(describe_at(error, *places[-1])) from error


def place_of(definition: Any) -> str:
    """The start of a message about a user's function or class as a whole."""
    if definition.__module__ in USERS_MODULES:
        with suppress(OSError, TypeError):  # It was typed at a prompt.
            lines, first = inspect.getsourcelines(definition)
            decorators = next(i for i, x in enumerate(lines) if not x.lstrip().startswith("@"))
            return f"{inspect.getfile(definition)}:{first + decorators}: "
    return ""


def missing(instance: object, method: str) -> UsageError:
    owner = type(instance)
    return UsageError(f"{place_of(owner)}{owner.__name__} needs the method {method}")


def describe_at(error: Exception, file: str, line: int) -> str:
    kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
    wanted = error.name if isinstance(error, AttributeError) else "dim" * ("'dim'" in str(error))
    hint = f"; write {INSTEAD[wanted]}" if wanted in INSTEAD else ""
    linecache.checkcache(file)
    return (
        f"{file}:{line}: {kind}{error}{hint}\n    {linecache.getline(file, line).strip()}".rstrip()
    )
