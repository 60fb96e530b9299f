"""The keys that a function's parameters or a class's attributes declare.

A key is `name: float = default`, or `name: Annotated[float, Key(kind, doc)] = default` to limit its
range. `Annotated[float, "doc"]` only describes it.
"""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rlgraph.errors import UsageError
from rlgraph.spec import kinds
from rlgraph.spec.kinds import REQUIRED, Key, Kind

PLAIN: dict[Any, Kind] = {
    bool: kinds.BOOLEAN,
    int: kinds.whole(-(10**15)),
    float: kinds.NUMBER,
    str: kinds.NAME,
}


def function_keys(function: Any, inputs: int, more: Mapping[Any, Kind] = {}) -> dict[str, Key]:
    """Of the parameters after the first `inputs`. `more` gives kinds for further types."""
    hints = typing.get_type_hints(function, include_extras=True)
    return {
        x.name: _key(x.name, hints.get(x.name, type(x.default)), x.default, PLAIN | dict(more))
        for x in list(inspect.signature(function).parameters.values())[inputs:]
    }


def _class_keys(owner: type) -> dict[str, Key]:
    return {
        name: _key(name, hint, getattr(owner, name, REQUIRED), PLAIN)
        for name, hint in typing.get_type_hints(owner, include_extras=True).items()
        if typing.get_origin(hint) is not typing.ClassVar and not name.startswith("_")
    }


class_keys: Callable[[type], dict[str, Key]] = functools.cache(_class_keys)


def _key(name: str, hint: Any, default: Any, known: Mapping[Any, Kind]) -> Key:
    hint, *notes = typing.get_args(hint) if typing.get_origin(hint) is typing.Annotated else (hint,)
    union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    options = [x for x in (typing.get_args(hint) if union else [hint]) if x is not type(None)]
    key = next((x for x in reversed(notes) if isinstance(x, Key)), None)
    if key is None:
        key = Key(_kind(name, options[0] if len(options) == 1 else hint, known), "")
    doc = next((x for x in notes if isinstance(x, str)), key.doc)
    return replace(key, doc=doc, default=default, nullable=type(None) in typing.get_args(hint))


def _kind(name: str, hint: Any, known: Mapping[Any, Kind]) -> Kind:
    if hint in known:
        return known[hint]
    if typing.get_origin(hint) is typing.Literal:
        return kinds.word(*typing.get_args(hint))
    if typing.get_origin(hint) is list:
        return kinds.ListOf(_kind(name, typing.get_args(hint)[0], PLAIN), "a list", least=0)
    raise UsageError(
        f"a spec cannot give the key {name}; annotate it as float, int, bool, str, a Literal of "
        "words or a list of these"
    )


class Settings:
    """Its annotated attributes are keys of the spec, and cannot be changed once they are given."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        vars(self).update(settings)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in class_keys(self.__class__):
            raise AttributeError(f"{name} is a key of the spec and cannot change; use another name")
        super().__setattr__(name, value)
