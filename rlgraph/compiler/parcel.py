"""What specs need from the calling program, and no file holds, packed for a sweep's workers.

That is an environment given as an object, and the layers and algorithms that the program defines.
"""

import pickle
import sys
import typing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlgraph.algorithms import ALGORITHMS
from rlgraph.compiler import imports
from rlgraph.compiler.experiment import Spec
from rlgraph.compiler.references import code_locations
from rlgraph.compiler.sources import files_of, sources_of
from rlgraph.envs import given, shipping
from rlgraph.errors import UsageError
from rlgraph.model.layer import LAYERS, PREPROCESSORS, Layer
from rlgraph.nn.optimizers import OPTIMIZERS
from rlgraph.spec.registry import Registry, users_names

REGISTRIES: dict[str, Registry[Any]] = {
    x.noun: x for x in (LAYERS, PREPROCESSORS, ALGORITHMS, OPTIMIZERS)
}
Definitions = dict[tuple[str, str], Any]  # by a registry's noun and a name in it


@dataclass(frozen=True)
class Parcel:
    digest: str  # It changes with the code or the data.
    env: bytes
    definitions: bytes
    path: list[str]  # the program's `sys.path`, for what its functions import when they run

    @classmethod
    def pack(cls, specs: Sequence[Spec]) -> "Parcel | None":
        """None if the specs name all that they need."""
        ids = {env.get("id") for spec in specs for env in _env_sections(spec)}
        env = given.current() if any(map(given.is_placeholder, ids)) else None
        source, registrations = env and env.source, shipping.Registrations()
        # A function may make any of the program's ids. A spec's `imports` register their own.
        named = set() if any(spec["imports"] for spec in specs) else ids
        own = {k: x for k, x in registrations.own.items() if env or k in named}
        definitions = _definitions(specs)
        if not (env or own or definitions):
            return None
        registrations.own = own
        with _refusing("the environment"):
            packed_env = shipping.dumps((source, registrations))
            digest = shipping.digest((source, registrations.digests()))
        with _refusing(", ".join(f"the {noun} {name}" for noun, name in definitions)):
            packed_definitions = shipping.dumps(definitions)
            digest += shipping.digest(definitions)
        path = [str(Path(x).absolute()) for x in sys.path]
        return cls(digest, packed_env, packed_definitions, path)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Each time with a fresh copy of the environment, so that no trial affects the next."""
        self._install_definitions()
        env, registrations = pickle.loads(self.env)
        registrations.install()
        with given.giving(env):
            yield

    def _install_definitions(self) -> None:
        sys.path += [x for x in self.path if x not in sys.path]
        for (noun, name), value in pickle.loads(self.definitions).items():
            with users_names(()):
                is_known = name in REGISTRIES[noun]  # from an earlier trial, or its package
            if not is_known:
                REGISTRIES[noun].add(name, value, _definition(value))


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UsageError(
            f"{what} cannot be sent to the sweep's worker processes ({error}). Open any file, "
            "connection or device within the function that makes the environment, and use no "
            "global variable that holds one."
        ) from error


def _env_sections(spec: Spec) -> list[dict[str, Any]]:
    return [spec["env"], (spec["evaluate"] or {}).get("env") or {}]


def _definitions(specs: Sequence[Spec]) -> Definitions:
    """The users' definitions that the specs name, but for those that a worker imports itself."""
    found: Definitions = {}
    built_in = {(noun, name) for noun, registry in REGISTRIES.items() for name in registry}
    for spec in specs:
        words = set(_words([spec["preprocess"], spec["network"], spec["algorithm"]]))
        with users_names(imports.files_of(spec["imports"])):
            for noun, registry in REGISTRIES.items():
                for name in sorted(words.intersection(registry)):
                    if (noun, name) in built_in or (noun, name) in found:
                        continue
                    if not _is_imported_by(spec, definition := _definition(registry[name])):
                        _resolve_annotations(definition)
                        found[noun, name] = registry[name]
    return found


def _definition(value: Any) -> Any:
    return value.function if isinstance(value, Layer) else value


def _is_imported_by(spec: Spec, definition: Any) -> bool:
    module = definition.__module__
    if module.partition(".")[0] in {x.partition(".")[0] for x in code_locations(spec)}:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and Path(file).resolve() in files_of(sources_of(spec))


def _resolve_annotations(definition: Any) -> None:
    """They declare its keys. Written as text, they name globals that a pickle leaves behind."""
    for owner in getattr(definition, "__mro__", [definition]):
        written = getattr(owner, "__annotations__", {})
        if not owner.__module__.startswith("rlgraph.") and str in map(type, written.values()):
            hints = typing.get_type_hints(owner, include_extras=True)
            owner.__annotations__ = {name: hints[name] for name in written}


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words(member)
