"""Wheelly's YAML files, which refer to one another."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.spec.document import Item, describe_fault
from rlgraph.spec.faults import suggest
from rlgraph.views.text import visible

KINDS = {dict: "a map", list: "a list", str: "a name", float: "a number"}


class Entry:
    """A place in a file. It knows which of its keys were read, so that none is lost unsaid."""

    def __init__(self, item: Item, file: File, path: tuple = ()) -> None:
        self.item, self.file, self.path = item, file, path
        self.read: dict[str | int, Entry] = {}

    def fail(self, problem: str) -> NoReturn:
        raise UsageError(describe_fault(self.item.where, self.path, problem))

    def of(self, kind: type) -> Any:
        value = self.item.value
        if type(value) not in ((int, float) if kind is float else (kind,)):
            self.fail(f"it must be {KINDS[kind]}")
        return value

    def __contains__(self, key: str) -> bool:
        return key in self.of(dict)

    def __getitem__(self, key: str) -> Entry:
        if key not in self:
            self.fail(f"{visible(key)} is missing")
        return self._member(key)

    def members(self) -> list[Entry]:
        return [self._member(index) for index in range(len(self.of(list)))]

    def _member(self, key: str | int) -> Entry:
        return self.read.setdefault(key, Entry(self.item.value[key], self.file, (*self.path, key)))

    def names(self) -> list[str]:
        return [member.of(str) for member in self.members()]

    def word(self) -> str:
        """A name, without the package if it is a Java class."""
        return self.of(str).rpartition(".")[2]

    def choice(self, choices: Iterable[str]) -> str:
        word = self.word()
        if word not in choices:
            self.fail(f"{word!r} cannot be converted; {suggest(word, choices)}")
        return word

    def follow(self, key: str) -> Entry:
        """What a key holds, or the place in this file or the other file that it names."""
        if found := self.find(key):
            return found
        name = self[key].of(str)
        path = str(self.file.path.parent / name)
        self[key].fail(f"this file has no {name!r}, and there is no file {path!r}")

    def find(self, key: str) -> Entry | None:
        """Like `follow`, but a key that is missing or leads nowhere is left unread."""
        if key not in self:
            return None
        name = self.item.value[key].value
        if not isinstance(name, str):
            return self[key]
        if found := self.file.place(name) or self.file.neighbour(name):
            self._member(key)
        return found

    def unread(self) -> Iterator[tuple[tuple, list[str]]]:
        """The keys that were left alone, with the path of the place that holds them."""
        keys = self.item.value if isinstance(self.item.value, dict) else ()
        if own := [key for key in keys if key not in (*self.read, "$schema")]:
            yield self.path, own
        for entry in self.read.values():
            yield from entry.unread()


class File:
    def __init__(self, path: Path) -> None:
        self.path, self.root = path, Entry(document.read(path), self)
        self.neighbours: dict[str, File] = {}

    def place(self, name: str) -> Entry | None:
        """Such as `agents/small`, as releases before 0.20 write it."""
        found = self.root
        for key in name.strip("/").split("/"):
            if not isinstance(found.item.value, dict) or key not in found:
                return None
            found = found[key]
        return found

    def neighbour(self, name: str) -> Entry | None:
        """Such as `../objectives/stay.yml`, which starts from this file's folder."""
        if not os.path.isfile(path := self.path.parent / name):
            return None
        return self.neighbours.setdefault(name, File(path)).root

    def unread(self, name: str = "") -> Iterator[tuple[str, list[str]]]:
        """The keys that were left alone here and in the files that were followed, by place."""
        for path, keys in self.root.unread():
            yield f"{name} {'.'.join(map(str, path))}".strip(), keys
        for other, file in self.neighbours.items():
            yield from file.unread(other)
