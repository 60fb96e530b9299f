"""The names that a spec may use for one kind of thing: the built-in ones, and users' own."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from rlgraph.errors import UsageError

T = TypeVar("T")

# While a spec is being read, the files that it imports.
_imported: ContextVar[Collection[Path] | None] = ContextVar("imported", default=None)
USERS_MODULES: set[str] = set()  # the names of those that hold a definition


@contextmanager
def users_names(files: Collection[Path]) -> Iterator[None]:
    """Let registries show users' definitions. Those in or beside these files hide namesakes."""
    token = _imported.set(files)
    try:
        yield
    finally:
        _imported.reset(token)


def spec_name(definition: Any) -> str:
    """`MunchausenDQN` is `munchausen_dqn`, and `not_` is `not`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", definition.__name__).rstrip("_").lower()


@dataclass(frozen=True)
class _Entry(Generic[T]):
    value: T
    execution: object  # of the module that defined it; running a file again is no second definition


class Registry(Mapping[str, T]):
    def __init__(self, noun: str) -> None:
        self.noun = noun
        self._built_in: dict[str, T] = {}
        self._users: dict[str, dict[Path | None, _Entry[T]]] = {}  # by name, then by file

    def add(self, name: str, value: T, definition: Any) -> None:
        """`definition` is the function or class behind the value."""
        if name in self._built_in:
            raise UsageError(f"{name} is the name of a built-in {self.noun}; rename yours")
        if definition.__module__.startswith("rlgraph."):
            self._built_in[name] = value
            return
        USERS_MODULES.add(definition.__module__)
        module = sys.modules.get(definition.__module__)
        source = getattr(module, "__file__", None)
        file = Path(source).resolve() if source else None
        entry = _Entry(value, getattr(module, "__spec__", None) or module)
        earlier = self._users.setdefault(name, {}).get(file)
        # A notebook's cell, or a function's body, is meant to run again.
        runs_once = file is not None and "<locals>" not in definition.__qualname__
        if earlier and runs_once and earlier.execution is entry.execution:
            raise UsageError(f"the {self.noun} {name} is defined twice; rename one")
        self._users[name][file] = entry

    def __getitem__(self, name: str) -> T:
        if name in self._built_in or _imported.get() is None:
            return self._built_in[name]
        first, *others = self._files_defining(name)
        if others:
            places = " and in ".join(str(x or "this program") for x in (first, *others))
            raise UsageError(f"the {self.noun} {name} is defined in {places}; rename one")
        return self._users[name][first].value

    def _files_defining(self, name: str) -> list[Path | None]:
        files, found = _imported.get() or (), list(self._users[name])
        near = [x for x in found if x and any(x.is_relative_to(y.parent) for y in files)]
        return [x for x in found if x in files] or [*near] or found

    def __contains__(self, name: object) -> bool:
        return name in self._built_in or (_imported.get() is not None and name in self._users)

    def __iter__(self) -> Iterator[str]:
        """Without the names that other projects define in several ways."""
        users = () if _imported.get() is None else self._users
        return iter([*self._built_in, *(x for x in users if len(self._files_defining(x)) == 1)])

    def __len__(self) -> int:
        return sum(1 for _ in self)
