"""The kinds of value that a key can take.

A kind checks a value, expands its shorthand, fills its defaults, and gives its JSON Schema and its
line in the reference.
"""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rlgraph.spec.document import Item, wrap
from rlgraph.spec.faults import Faults, suggest
from rlgraph.spec.keywords import conforms

REQUIRED: Any = inspect.Parameter.empty
LARGEST = 3e38  # of float32


class Kind:
    expects: str  # completes "expected …"
    takes: tuple[type, ...] = ()  # the containers that it reads; none for a scalar

    def schema(self) -> dict[str, Any]:
        raise NotImplementedError

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        """The value in its long form. After a fault, as much of it as could be read."""
        raise NotImplementedError

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        """For an override that passes through: the item in long form, and the key within it."""
        return item, Key(DATA, "")

    def refuse(self, item: Item, path: tuple, faults: Faults) -> None:
        faults.add(path, f"expected {self.expects}, not {_shown(item)}", item.where)


def _shown(item: Item) -> str:
    if item.value is None:
        return "nothing"
    if isinstance(item.value, str):
        return f"the text {reprlib.repr(item.value)}"
    return item.text or reprlib.repr(item.plain())


@dataclass(frozen=True)
class Key:
    kind: Kind
    doc: str
    default: Any = REQUIRED
    excludes: str | None = None  # a sibling that this key replaces
    nullable: bool = False  # whether null is a value of its own, although the default is another

    @property
    def starts_empty(self) -> bool:
        """Then null means the default too: it remains when all entries are commented out."""
        return self.default in ({}, [])


class Scalar(Kind):
    def __init__(
        self, expects: str, schema: dict[str, Any], tidy: Callable[[Item], Any] = Item.plain
    ) -> None:
        self.expects, self._schema, self.tidy = expects, schema, tidy

    def schema(self) -> dict[str, Any]:
        return dict(self._schema)

    def accepts(self, item: Item) -> bool:
        return conforms(self.tidy(item), self._schema)

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        return self.tidy(item) if self.accepts(item) else self.refuse(item, path, faults)


def number(low: float = -LARGEST, high: float = LARGEST, above: bool = False) -> Scalar:
    limits = [f"{'above' if above else 'at least'} {low:g}"] * (low > -LARGEST)
    limits += [f"at most {high:g}"] * (high < LARGEST)
    schema = {"type": "number", "exclusiveMinimum" if above else "minimum": low, "maximum": high}
    return Scalar(f"a number {' and '.join(limits)}".strip(), schema)


def whole(low: int = 1, high: int = 10**15) -> Scalar:
    def tidy(item: Item) -> Any:
        exact = isinstance(item.value, float) and item.value.is_integer()
        return int(item.value) if exact else item.plain()

    limits = f" from {low} to {high:,}" if high < 10**15 else f" from {low} up" * (low > -(10**15))
    schema = {"type": "integer", "minimum": low, "maximum": high}
    return Scalar(f"a whole number{limits}", schema, tidy)


def word(*choices: str) -> Scalar:
    def tidy(item: Item) -> Any:
        return item.value.lower() if isinstance(item.value, str) else item.plain()

    return Scalar(" or ".join(choices), {"enum": list(choices)}, tidy)


def _as_typed(item: Item) -> Any:
    return item.text or (str(item.value) if type(item.value) is int else item.plain())


NUMBER, POSITIVE, FRACTION = number(), number(0, above=True), number(0, 1)
BOOLEAN = Scalar("true or false", {"type": "boolean"})
NAME = Scalar("a name", {"type": "string", "minLength": 1}, _as_typed)
DATA = Scalar("any data", {})


class ListOf(Kind):
    takes = (list,)

    def __init__(self, member: Kind, expects: str, least: int = 1, most: int = 10**6) -> None:
        self.member, self.expects, self.least, self.most = member, expects, least, most

    def schema(self) -> dict[str, Any]:
        sizes = {"minItems": self.least, "maxItems": self.most}
        return {"type": "array", "items": self.member.schema(), **sizes}

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        if not isinstance(item.value, list) or not self.least <= len(item.value) <= self.most:
            return self.refuse(item, path, faults)
        return [self.member.resolve(x, (*path, i), faults) for i, x in enumerate(item.value)]

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        return item.holding([]) if item.value is None else item, Key(self.member, "")


class MapOf(Kind):
    """A map whose keys are the user's own names."""

    takes = (dict,)

    def __init__(self, member: Kind, expects: str) -> None:
        self.member, self.expects = member, expects

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": self.member.schema()}

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        if not isinstance(item.value, dict):
            return self.refuse(item, path, faults)
        return {k: self.member.resolve(x, (*path, k), faults) for k, x in item.value.items()}

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        return item, Key(self.member, "")


class Record(Kind):
    """A map with fixed keys. A value that is no map is shorthand for the `main` key."""

    takes = (dict,)

    def __init__(
        self,
        keys: Mapping[str, Key],
        main: str | None = None,
        hint: Callable[[str], str] = lambda name: "",
    ) -> None:
        """`hint` gives the remedy for an unknown key that is more than a misspelling."""
        self.keys, self.main, self.hint = dict(keys), main, hint
        self.expects = f"{{{', '.join(keys)}}}" if keys else "no settings"

    def schema(self) -> dict[str, Any]:
        long_form: dict[str, Any] = {
            "type": "object",
            "properties": {name: self._key_schema(name) for name in self.keys},
            "required": [name for name, key in self.keys.items() if key.default is REQUIRED],
            "additionalProperties": False,
        }
        return (
            {"anyOf": [long_form, self.keys[self.main].kind.schema()]} if self.main else long_form
        )

    def _key_schema(self, name: str) -> dict[str, Any]:
        key = self.keys[name]
        schema = key.kind.schema()
        if key.default is None or key.nullable or key.starts_empty or self.rivals(name):
            schema = {"anyOf": [schema, {"type": "null"}]}
        default = {} if key.default in (REQUIRED, None) else {"default": key.default}
        return {**schema, "description": key.doc, **default}

    def expand(self, item: Item) -> Item:
        if item.value is None:
            return item.holding({})
        if self.main and not isinstance(item.value, dict):
            return item.holding({self.main: item})
        return item

    def rivals(self, name: str) -> list[str]:
        mine = self.keys[name].excludes if name in self.keys else None
        return [other for other, key in self.keys.items() if key.excludes == name or other == mine]

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        item = self.expand(item)
        if not isinstance(item.value, dict):
            self.refuse(item, path, faults)
            return dict.fromkeys(self.keys)
        given = {name for name, x in item.value.items() if x.value is not None}
        for name, x in item.value.items():
            if name not in self.keys:
                remedy = self.hint(name) or suggest(name, self.keys)
                faults.add((*path, name), f"unknown key; {remedy}", x.where)
            elif name in given and self.keys[name].excludes in given:
                problem = f"it replaces {self.keys[name].excludes}; give only one of the two"
                faults.add((*path, name), problem, x.where)
        resolved: dict[str, Any] = {}
        for name, key in self.keys.items():
            x = item.value.get(name)
            off = key.default is None or (x and key.nullable) or given & set(self.rivals(name))
            if name not in given and off:
                resolved[name] = None
            elif x is None and key.default is REQUIRED:
                faults.add(
                    (*path, name), f"missing; give {_shortest(key.kind).expects}", item.where
                )
                resolved[name] = None
            else:
                if x is None or (x.value is None and key.starts_empty):
                    x = wrap(key.default, item.where)
                resolved[name] = key.kind.resolve(x, (*path, name), faults)
        return resolved

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        item = self.expand(item)
        if isinstance(item.value, dict):
            item = item.holding({k: x for k, x in item.value.items() if k not in self.rivals(name)})
        return item, self.keys.get(name, Key(DATA, ""))


def _shortest(kind: Kind) -> Kind:
    return kind.keys[kind.main].kind if isinstance(kind, Record) and kind.main else kind


class Either(Kind):
    """The first of several kinds that reads a value of this form."""

    def __init__(self, *options: Kind) -> None:
        self.options = options

    @property
    def expects(self) -> str:  # type: ignore[override]
        return ", or ".join(x.expects for x in self.options)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [option.schema() for option in self.options]}

    def pick(self, item: Item) -> Kind | None:
        if not isinstance(item.value, dict | list):
            scalars = (x for x in self.options if isinstance(x, Scalar))
            return next((x for x in scalars if x.accepts(item)), None)
        fitting = [option for option in self.options if isinstance(item.value, option.takes)]
        records = (x for x in fitting if isinstance(x, Record) and set(item.value) <= set(x.keys))
        return next(records, fitting[0] if fitting else None)

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        kind = self.pick(item)
        return kind.resolve(item, path, faults) if kind else self.refuse(item, path, faults)

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        if not isinstance(item.value, dict | list):
            item = item.holding({})
        return (self.pick(item) or DATA).open(item, name)


NUMBERS = Either(NUMBER, ListOf(NUMBER, "a list of numbers"))
BOUNDS = ListOf(NUMBERS, "[low, high]", 2, 2)
