"""Explains why an environment or a wrapper could not be made, and what would work."""

import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import gymnasium

from rlgraph.envs.conformance import OLD_PACKAGE, PETTINGZOO
from rlgraph.errors import UsageError, install_hint
from rlgraph.spec.faults import suggest
from rlgraph.user_code import is_library, users_frames

EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "pygame": "play"}  # by the name in the error
GYMNASIUM = f"{Path(gymnasium.__file__).parent}{os.sep}"


class UnknownArgument(UsageError):
    def __init__(self, name: str, valid: Iterable[str]) -> None:
        super().__init__(f"no such argument; {suggest(name, valid)}")
        self.name = name


def unknown_id(name: str) -> UsageError:
    if name.endswith(".py"):
        return UsageError(f"name the class or function that makes it too, as in {name}:make")
    if name.startswith("pettingzoo."):
        return UsageError(PETTINGZOO)
    if name in getattr(sys.modules.get("gym.envs.registration"), "registry", ()):
        return UsageError(OLD_PACKAGE)
    if form := _with_colon(name):
        return UsageError(f"no environment {name!r}; for a class or function, write {form}")
    if package := _likely_package(name):
        return UsageError(f"no environment {name!r}; to import its package, write {package}:{name}")
    return UsageError(
        f"no environment {name!r}; {suggest(name, gymnasium.registry)}\n"
        f"If a package registers it, write PACKAGE:{name}"
    )


def unknown_wrapper(name: str) -> UsageError:
    known = gymnasium.wrappers.__all__
    mend = f"write {form}" if (form := _with_colon(name)) else suggest(name, known)
    return UsageError(f"no wrapper {name!r}; {mend}")


def _with_colon(name: str) -> str | None:
    *module, member = parts = name.split(".")
    return f"{'.'.join(module)}:{member}" if module and all(map(str.isidentifier, parts)) else None


def _likely_package(env_id: str) -> str | None:
    """An installed package that is named like the id's first word, and not imported yet."""
    word = re.split(r"\W", env_id)[0].lower()
    names = (word, f"{word}_env", f"{word}_py", f"{word}_gym", f"gym_{word}", f"gymnasium_{word}")
    fresh = (x for x in names if word and x not in sys.modules and x not in sys.stdlib_module_names)
    return next((x for x in fresh if (spec := importlib.util.find_spec(x)) and spec.origin), None)


def unknown_argument(error: TypeError, create: Callable, given: Iterable[str]) -> UsageError | None:
    """The refusal, if the error is about one of the spec's arguments."""
    found = re.search(r"unexpected keyword argument '(\w+)'", str(error))
    valid = _keywords(create) if found and found[1] in given else None
    if found is None or valid is None or found[1] in valid:
        return None
    return UnknownArgument(found[1], valid)


def _keywords(create: Callable) -> list[str] | None:
    """None for a function with **kwargs. A class is assumed to pass those on to its base."""
    bases = create.__mro__[:-1] if isinstance(create, type) else ()
    functions = [vars(x)["__init__"] for x in bases if "__init__" in vars(x)] if bases else [create]
    names: list[str] = []
    for function in functions:
        parameters = inspect.signature(function).parameters.values()
        names += [x.name for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
        if not any(x.kind == x.VAR_KEYWORD for x in parameters):
            break
        if not bases:
            return None
    return [name for name in dict.fromkeys(names) if name not in ("self", "env")]


def describe(error: BaseException, folders: Iterable[Path] = ()) -> str:
    """One line, then the traceback down to the user's own line.

    A file that was not found is looked for in `folders`.
    """
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        extra = next((v for k, v in EXTRAS.items() if k in str(error).lower()), None)
        return f"it needs the {extra} extra; {install_hint(extra)}" if extra else str(error)
    if isinstance(error, UsageError):
        return str(error)
    frames = [x for x in users_frames(error) if not x.filename.startswith(GYMNASIUM)]
    while any(map(_is_own, frames)) and not _is_own(frames[-1]):
        frames.pop()
    text = f"{type(error).__name__}: {error}"
    if frames:
        text += "\n" + "".join(traceback.format_list(frames)).rstrip()
    if isinstance(error, OSError) and (found := _found_elsewhere(error, folders)):
        text += (
            f"\nA relative path starts from where the command runs, and the file is {found}. "
            "Write that path, or in Python begin it with Path(__file__).parent."
        )
    return text


def _is_own(frame: traceback.FrameSummary) -> bool:
    return not frame.filename.startswith("<") and not is_library(Path(frame.filename))


def _found_elsewhere(error: Any, folders: Iterable[Path]) -> str | None:
    # NumPy names the file only in its message.
    name = error.filename or str(error).removesuffix(" not found.")
    if not isinstance(name, str | os.PathLike) or os.path.exists(name):
        return None
    return next((os.path.abspath(x / name) for x in folders if os.path.exists(x / name)), None)
