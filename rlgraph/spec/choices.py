"""The kinds of value that name a definition, such as a layer or an algorithm, with its settings."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults, suggest
from rlgraph.spec.kinds import DATA, REQUIRED, Key, Kind, Record, word
from rlgraph.spec.registry import Registry


class Choice(Kind):
    """One of several definitions: `name`, `{name: main value}` or `{name: {key: value}}`."""

    takes = (dict, str)

    def __init__(
        self, noun: str, definitions: Mapping[str, Any], keys_of: Callable[[Any], dict[str, Key]]
    ) -> None:
        """`definitions` may grow, so it is consulted only when a value is read."""
        self.noun, self.definitions, self.keys_of = noun, definitions, keys_of

    @property
    def expects(self) -> str:  # type: ignore[override]
        return f"{' or '.join(self.definitions)}, alone or as {{name: settings}}"

    @property
    def records(self) -> dict[str, Record]:
        return {name: self.record(name) for name in self.definitions}

    def record(self, name: str) -> Record:
        keys = self.keys_of(self.definitions[name])
        return Record(keys, next(iter(keys), None))

    def doc(self, name: str) -> str:
        return inspect.cleandoc(self.definitions[name].__doc__ or "")

    def remedy(self, name: str) -> str:
        """For a name that is not defined."""
        own = " (for one of your own, list its file in imports)"
        return suggest(name, self.definitions) + own * isinstance(self.definitions, Registry)

    def _settings_of(self, name: str) -> Kind:
        return self.record(name) if name in self.definitions else DATA

    def schema(self) -> dict[str, Any]:
        settings = {k: {**r.schema(), "description": self.doc(k)} for k, r in self.records.items()}
        one = {"minProperties": 1, "maxProperties": 1, "additionalProperties": False}
        return {
            "anyOf": [{"enum": list(settings)}, {"type": "object", "properties": settings, **one}]
        }

    def split(self, item: Item) -> tuple[str, Item] | None:
        """The name as written, and its settings."""
        if isinstance(item.value, str):
            return item.value, item.holding(None)
        single = isinstance(item.value, dict) and len(item.value) == 1
        return next(iter(item.value.items())) if single else None

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        if (parts := self.split(item)) is None:
            if isinstance(item.value, dict) and item.value:
                return faults.add(path, self.misshapen(list(item.value)), item.where)
            return self.refuse(item, path, faults)
        name, settings = parts[0].lower(), parts[1]
        if name not in self.definitions:
            problem = f"unknown {self.noun} {parts[0]!r}; {self.remedy(name)}"
            return faults.add(path, problem, item.where)
        return self.join(name, settings, path, faults)

    def misshapen(self, keys: list[str]) -> str:
        names = " and ".join(keys[:5])
        return f"one {self.noun} has one name, not {names}; settings go in {{name: {{key: value}}}}"

    def join(self, name: str, settings: Item, path: tuple, faults: Faults) -> Any:
        record = self.record(name)
        values = record.resolve(settings, (*path, name), faults)
        unset = [k for k, key in record.keys.items() if key.default is None and values[k] is None]
        values = {key: value for key, value in values.items() if key not in unset}
        return {name: values} if values else name

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        if (parts := self.split(item)) is None:
            return item, Key(self._settings_of(name), "")
        return item.holding({parts[0].lower(): parts[1]}), Key(self._settings_of(name), "")


def chosen(value: str | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The name and settings of a resolved `Choice`."""
    return (value, {}) if isinstance(value, str) else next(iter(value.items()))


class Typed(Choice):
    """One of several definitions, written `name` or `{type: name, key: value}`."""

    def __init__(
        self,
        noun: str,
        definitions: Mapping[str, Any],
        keys_of: Callable[[Any], dict[str, Key]],
        default: str = "",
    ) -> None:
        super().__init__(noun, definitions, keys_of)
        self.default = default

    @property
    def expects(self) -> str:  # type: ignore[override]
        return f"{' or '.join(self.definitions)}, alone or as {{type: name, key: value}}"

    def record(self, name: str) -> Record:
        return Record(self.keys_of(self.definitions[name]), hint=self._other_takers)

    def _other_takers(self, key: str) -> str:
        takers = [name for name, record in self.records.items() if key in record.keys]
        return f"it is only for type {', '.join(takers)}" if takers else ""

    def schema(self) -> dict[str, Any]:
        options = [
            Record({"type": self._type_key(name), **record.keys}).schema()
            for name, record in self.records.items()
        ]
        return {"anyOf": [{"enum": list(self.records)}, *options]}

    def misshapen(self, keys: list[str]) -> str:
        return f"its type is missing; add type: {' or '.join(self.records)}"

    def _type_key(self, name: str) -> Key:
        return Key(word(name), self.doc(name), name if name == self.default else REQUIRED)

    def split(self, item: Item) -> tuple[str, Item] | None:
        if isinstance(item.value, str):
            return item.value, item.holding({})
        if isinstance(item.value, dict):
            rest = {key: x for key, x in item.value.items() if key != "type"}
            name = item.value["type"].plain() if "type" in item.value else None
            if name is not None or self.default:
                return str(self.default if name is None else name), item.holding(rest)
        return None

    def join(self, name: str, settings: Item, path: tuple, faults: Faults) -> Any:
        return {"type": name, **self.record(name).resolve(settings, path, faults)}

    def open(self, item: Item, name: str) -> tuple[Item, Key]:
        if (parts := self.split(item)) is None:
            return item, Key(DATA, "")
        settings, key = self._settings_of(parts[0].lower()).open(parts[1], name)
        return item.holding({"type": item.holding(parts[0]), **settings.value}), key
