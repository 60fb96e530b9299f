"""`--set a.b=VALUE`: changes one place of a spec, whichever shorthand stands on the way."""

from collections.abc import Iterable, Mapping
from typing import Any

from rlgraph.errors import UsageError
from rlgraph.spec.document import MAX_DEPTH, Item, parse, wrap
from rlgraph.spec.kinds import REQUIRED, Kind


def parse_settings(settings: Iterable[str]) -> dict[str, Item]:
    """Overrides from the command line, whose values are YAML."""
    overrides: dict[str, Item] = {}
    for setting in settings:
        path, equals, text = setting.partition("=")
        if not equals or not path.strip():
            raise UsageError(f"--set {setting}: write it as a.b=VALUE")
        overrides.pop(path.strip(), None)  # They apply in order, so a repeated one moves last.
        overrides[path.strip()] = parse(text, f"--set {path}", lines=False)
    return overrides


def override(root: Item, kind: Kind, overrides: Mapping[str, Any]) -> Item:
    for path, value in overrides.items():
        new = value if isinstance(value, Item) else wrap(value, f"override {path}")
        if path.count(".") >= MAX_DEPTH:
            raise UsageError(f"{new.where}: deeper than the limit of {MAX_DEPTH} levels")
        root = _replace(root, kind, path.split("."), new)
    return root


def _replace(item: Item, kind: Kind, path: list[str], new: Item) -> Item:
    if not path:
        return new
    if isinstance(item.value, dict):  # A name may itself hold dots.
        joined = (n for n in range(len(path), 1, -1) if ".".join(path[:n]) in item.value)
        length = next(joined, 1)
        path = [".".join(path[:length]), *path[length:]]
    name, *rest = path
    item, key = kind.open(item, name)
    if isinstance(item.value, list):
        members = list(item.value)
        if not name.isdecimal() or int(name) >= len(members):
            raise UsageError(f"{new.where}: {name} is no index of a list of {len(members)} items")
        members[int(name)] = _replace(members[int(name)], key.kind, rest, new)
        return item.holding(members)
    if not isinstance(item.value, dict | None):
        raise UsageError(f"{new.where}: {item.value!r} is a single value, with no {name!r} in it")
    entries = dict(item.value or {})
    old = entries.get(name) or wrap(None if key.default is REQUIRED else key.default, new.where)
    entries[name] = _replace(old, key.kind, rest, new)
    return item.holding(entries)
