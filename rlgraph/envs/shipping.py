"""Pickles a program's own objects for another process, which can import none of its code."""

import hashlib
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from functools import cache
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlgraph.spec.kinds import Kind
from rlgraph.user_code import is_library

# A class's line, and a cache that pickle adds to it.
INCIDENTAL = frozenset(["__firstlineno__", "__slotnames__"])

_lock = threading.Lock()  # cloudpickle's list of modules is global.


def dumps(value: Any) -> bytes:
    with _users_code_by_value():
        return cloudpickle.dumps(value)


def digest(value: Any) -> str:
    """It changes with the value's code or data, and not with the process or a notebook's cell."""
    hashed = hashlib.sha256()
    with _users_code_by_value():
        _ContentPickler(SimpleNamespace(write=hashed.update)).dump(value)
    return hashed.hexdigest()


@contextmanager
def _users_code_by_value() -> Iterator[None]:
    with _lock, ExitStack() as registered:
        already = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            if name not in already and _is_users(name) and module.__name__ == name:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _is_users(module: str) -> bool:
    """Whether it is imported, from a Python file that is not installed."""
    top = module.partition(".")[0]
    if top in ("rlgraph", "gymnasium") or top in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return isinstance(file, str) and file.endswith(".py") and _is_users_file(file)


@cache
def _is_users_file(file: str) -> bool:
    return not is_library(Path(file))


class _ContentPickler(cloudpickle.Pickler):
    """Leaves out what differs between equal values. Its output is only ever hashed."""

    def persistent_id(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is str:  # Else it would matter which equal strings are one object.
            return obj.encode(errors="surrogatepass")
        if isinstance(obj, Kind):  # It only checks a key's value, which the spec holds.
            return b"kind"
        if kind is CodeType:  # without its file and lines
            return obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames, obj.co_freevars
        if kind in (set, frozenset) and all(type(x) is str for x in obj):
            return sorted(obj)
        if kind is dict and "__name__" in obj and "__file__" in obj:  # a module's globals
            return [(k, v) for k, v in obj.items() if not k.startswith("__")]
        if kind is dict and "_cloudpickle_submodules" in obj:  # those that happen to be imported
            return [(k, v) for k, v in obj.items() if k != "_cloudpickle_submodules"]
        if kind is dict and not INCIDENTAL.isdisjoint(obj):
            return {k: v for k, v in obj.items() if k not in INCIDENTAL}
        if hasattr(kind, "_reduce_states") and hasattr(obj, "py_func"):  # Numba's has a random id.
            return (obj.py_func,)
        return None

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented and len(reduced) > 2:
            return (reduced[0], (obj.__qualname__, obj.__bases__), *reduced[2:])  # no random id
        return reduced


class Registrations:
    """The ids that this process has added to Gymnasium's, which a function may pass to `make`."""

    def __init__(self) -> None:
        self.own: dict[str, EnvSpec] = {}  # those whose code is the user's
        self.installed: dict[str, EnvSpec] = {}
        for env_id, spec in gymnasium.registry.items():
            entry: Any = spec.entry_point
            home = entry if isinstance(entry, str) else getattr(entry, "__module__", "")
            home = (home or "").partition(":")[0]
            if home == "__main__" or _is_users(home):
                with suppress(AttributeError):  # It names a class that does not exist.
                    spec = copy(spec)
                    entry = load_env_creator(entry) if isinstance(entry, str) else entry
                    spec.entry_point = entry
                    self.own[env_id] = spec
            elif entry is not None:
                self.installed[env_id] = spec

    def digests(self) -> dict[str, str]:
        """Of the user's own that can be sent."""
        found = {}
        for env_id, spec in sorted(self.own.items()):
            with suppress(Exception):
                found[env_id] = digest(spec)
        return found

    def __getstate__(self) -> dict[str, bytes]:
        """One by one, so that an id that is never used cannot fail the others."""
        pickled = {}
        for env_id, spec in (self.installed | self.own).items():
            with suppress(Exception):
                pickled[env_id] = cloudpickle.dumps(spec)
        return pickled

    def __setstate__(self, pickled: dict[str, bytes]) -> None:
        self._pickled = pickled

    def install(self) -> None:
        """For an unpickled one."""
        for env_id in self._pickled.keys() - gymnasium.registry.keys():
            with suppress(Exception):
                gymnasium.registry[env_id] = cloudpickle.loads(self._pickled[env_id])
