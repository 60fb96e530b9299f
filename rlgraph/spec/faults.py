"""Collects what is wrong with a spec, so that the user sees all of it at once."""

import difflib
from collections.abc import Iterable

from rlgraph.errors import UsageError
from rlgraph.spec.document import Item, describe_fault

MAX_SHOWN = 50


class Faults:
    def __init__(self, root: Item) -> None:
        self.root = root
        self.found: list[tuple[tuple, str]] = []

    def add(self, path: tuple, problem: str, where: str | None = None) -> None:
        self.found.append((path, describe_fault(where or self.locate(path), path, problem)))
        if len(self.found) >= MAX_SHOWN:
            self.found.append(((), f"stopped after {MAX_SHOWN} faults"))
            self.check()

    def locate(self, path: tuple) -> str:
        """Where the user wrote this key, or else the nearest one above it."""
        item = self.root
        for key in path:
            members = dict(enumerate(item.value)) if isinstance(item.value, list) else item.value
            if not isinstance(members, dict) or key not in members:
                break
            item = members[key]
        return item.where

    def under(self, *prefix: str) -> bool:
        return any(path[: len(prefix)] == prefix for path, _ in self.found)

    def check(self) -> None:
        if self.found:
            raise UsageError("\n".join(dict.fromkeys(message for _, message in self.found)))


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = list(choices)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower()[:100], by_lower_case, 1, 0.7):
        return f"did you mean {by_lower_case[close[0]]!r}?"
    more = ", …" if len(choices) > 30 else ""
    return f"choose from {', '.join(choices[:30])}{more}" if choices else "it takes none"
