"""YAML as people write it, read into plain values that remember where they stood."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rlgraph.errors import UsageError

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # after aliases are expanded; long text counts once for each 100 characters

_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|[0-9][0-9_]{0,99})$")
_FLOAT = re.compile(
    r"[-+]?(([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))$"
    r"|\.(nan|NaN|NAN)$"
)
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+(,[0-9]+)+([eE][-+]?[0-9]+)?")
# Spaces that come with text copied from a page, and that YAML would take for part of a name.
_ODD_SPACE = "[\u00a0\u2002-\u200b\u202f\u3000]"
# One that stands for YAML's own spacing. Within a word, such as a folder's name, it is meant.
_ODD_SPACING = re.compile(f"(?:^-?|[ :])({_ODD_SPACE})|({_ODD_SPACE})(?:$|[ #])")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Item:
    value: Any  # a dict or list of items, or a scalar
    where: str  # such as "spec.yaml:12"
    text: str | None = None  # a scalar as it was typed, so that the name `on` stays a name

    def holding(self, value: Any) -> Item:
        return Item(value, self.where)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.value


class _Resolver(yaml.resolver.BaseResolver):
    """Unlike PyYAML's, reads 1e-4 as a number, 010 as ten, and 1:30 or a date as text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0]:
            if _INTEGER.match(value) or _FLOAT.match(value):
                return _TAG + ("int" if _INTEGER.match(value) else "float")
            tag = yaml.resolver.Resolver().resolve(kind, value, implicit)
            return tag if tag.removeprefix(_TAG) in ("bool", "null", "merge") else _TAG + "str"
        return super().resolve(kind, value, implicit)


class _Loader(yaml.BaseLoader, _Resolver):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"nested more than the limit of {MAX_DEPTH} levels deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        if found := _ODD_SPACING.search(token.value):
            name = unicodedata.name(found[1] or found[2]).lower()
            problem = f"found a stray {name}; replace it with a plain space, or quote the text"
            mark: Any = token.start_mark
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return token


class _Dumper(yaml.SafeDumper):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Text is quoted if either this module or PyYAML would read it as anything else."""
        ours = _Resolver().resolve(kind, value, implicit)
        unquoted = kind is yaml.ScalarNode and implicit[0]
        if unquoted and (_DECIMAL_COMMA.fullmatch(value) or _ODD_SPACING.search(value)):
            return _TAG + "float"  # Any tag but that of text brings the quotes.
        return super().resolve(kind, value, implicit) if ours == _TAG + "str" else ours

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> Any:
        node = super().represent_list(data)
        for layer in node.value:
            layer.flow_style = True
        return node


_Dumper.add_representer(list, _Dumper.represent_list)


def dump(data: Any) -> str:
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return yaml.dump(data, Dumper=_Dumper, default_flow_style=None, **options)


def read(path: Path) -> Item:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot read the file: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path}: the file is larger than the limit of {MAX_BYTES:,} bytes")
    return parse(content, str(path))


def parse(content: str | bytes, source: str, lines: bool = True) -> Item:
    builder = _Builder(source, lines)
    try:
        root = yaml.compose(content, _Loader)
    except yaml.reader.ReaderError as error:
        problem = f"{error.reason} at position {error.position}; save the file as UTF-8 text"
        raise UsageError(f"{source}: {problem}") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(_describe(error, builder)) from None
    except (ValueError, OverflowError):  # PyYAML gives these no place.
        raise UsageError(f"{source}: not valid YAML: an escape names no character") from None
    item = Item(None, source) if root is None else builder.build(root, (), builder.where(root))
    if builder.faults:
        raise UsageError("\n".join(dict.fromkeys(builder.faults)))
    return item


def _describe(error: Any, builder: _Builder) -> str:
    problem = error.problem
    if "'\\t'" in problem:
        problem = "found a tab; YAML is indented and spaced with spaces, so replace it"
    elif "'`'" in problem:
        problem = "found a backtick; remove Markdown's ``` lines, or quote the text"
    elif problem == "mapping values are not allowed here":
        problem = (
            "a key stands within a value; line it up with its neighbours, or if it is a setting of "
            "the line above, move that line's value to a key of its own, such as type: or id:"
        )
    elif error.context:
        line = f" (line {error.context_mark.line + 1})" if error.context_mark else ""
        problem = f"{error.context}{line}: {problem}"
    return f"{builder.at(error.problem_mark)}: not valid YAML: {problem}"


class _Builder:
    """Expands aliases and merges into separate copies, so that an override changes one place."""

    def __init__(self, source: str, lines: bool) -> None:
        self.source, self.lines, self.count = source, lines, 0
        self.faults: list[str] = []

    def at(self, mark: Any) -> str:
        return f"{self.source}:{mark.line + 1}" if self.lines else self.source

    def where(self, node: yaml.Node) -> str:
        return self.at(node.start_mark)

    def fault(self, where: str, path: tuple, problem: str) -> None:
        self.faults.append(describe_fault(where, path, problem))

    def build(self, node: yaml.Node, path: tuple, where: str, merges: int = 0) -> Item:
        self.count += 1 + (len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0)
        if self.count > MAX_VALUES or len(path) + merges > MAX_DEPTH:
            raise UsageError(
                f"{where}: with its aliases expanded, the spec passes the limit of "
                f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            )
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode) and kind == "map":
            return Item(self._mapping(node, path, merges), where)
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            members = enumerate(node.value)
            return Item(
                [self.build(x, (*path, i), self.where(x), merges) for i, x in members], where
            )
        try:
            return Item(_scalar(node, kind), where, node.value)
        except ValueError as error:
            self.fault(where, path, str(error))
            return Item(None, where)

    def _mapping(self, node: yaml.MappingNode, path: tuple, merges: int) -> dict[str, Item]:
        merged: dict[str, Item] = {}
        own: dict[str, Item] = {}
        for key, value in node.value:
            where = self.where(key)
            if not isinstance(key, yaml.ScalarNode):
                self.fault(where, path, "a key must be a name, not a list or a map")
            elif _UNWRITABLE.search(key.value):
                self.fault(where, path, f"{key.value!r} has an escape that names no character")
            elif key.tag == _TAG + "merge":
                item = self.build(value, path, where, merges + 1)
                for source in item.value if isinstance(item.value, list) else [item]:
                    if isinstance(source.value, dict):
                        merged = source.value | merged
                    else:
                        self.fault(where, path, "<< merges a map, or a list of maps")
            elif key.value in own:
                first = own[key.value].where
                self.fault(where, (*path, key.value), f"written twice, also at {first}; keep one")
            elif key.value.isdigit() and node.flow_style and value.value == "":
                self.fault(where, path, f"stray ',{key.value}'; write numbers as 0.99 or 10_000")
            else:
                own[key.value] = self.build(value, (*path, key.value), where, merges)
        return merged | own


def _scalar(node: Any, kind: str) -> Any:
    text = node.value
    if not isinstance(text, str) or kind not in ("str", "int", "float", "bool", "null", "merge"):
        raise ValueError(f"the tag {node.tag} is not allowed; a spec holds only data")
    if _UNWRITABLE.search(text):
        raise ValueError(f"{text!r} has an escape that names no character")
    if kind in ("int", "float"):
        digits = text.replace("_", "").lower()
        if "nan" in digits:
            raise ValueError(f"{text} is not a number; write a finite value")
        if kind == "float":
            return float(digits.replace(".inf", "inf"))
        return int(digits, 16 if "x" in digits else 10)
    if kind == "bool":
        return text.lower() in ("true", "yes", "on")
    if not node.style and _DECIMAL_COMMA.fullmatch(text):
        raise ValueError(f"{text} has a comma; write numbers as 0.99 or 10_000")
    return None if kind == "null" else text


def wrap(value: Any, where: str, path: tuple = ()) -> Item:
    """Python data as items."""
    if len(path) > MAX_DEPTH:
        raise UsageError(f"{where}: nested more than the limit of {MAX_DEPTH} levels deep")
    if isinstance(value, Item):
        return replace(value, where=where)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return Item({str(k): wrap(v, where, (*path, k)) for k, v in value.items()}, where)
    if isinstance(value, list | tuple):
        return Item([wrap(v, where, (*path, i)) for i, v in enumerate(value)], where)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str | int | float | None) or (
        isinstance(value, float) and math.isnan(value)
    ):
        problem = f"{value!r} is not data; a spec holds numbers, text, lists and maps"
        raise UsageError(describe_fault(where, path, problem))
    return Item(value, where)


def describe_fault(where: str, path: tuple, problem: str) -> str:
    return ": ".join(filter(None, (where, ".".join(map(str, path)), problem)))
