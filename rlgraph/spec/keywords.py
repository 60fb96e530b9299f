"""The few keywords of JSON Schema that single values use.

The jsonschema package would take a tenth of start-up to import; a test holds this to its answers.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

TYPES = {"boolean": (bool,), "integer": (int,), "number": (int, float), "string": (str,)}


def _is_among(value: Any, options: list[Any]) -> bool:
    return not isinstance(value, bool) and value in options


def _has_type(value: Any, name: str) -> bool:
    return isinstance(value, TYPES[name]) and isinstance(value, bool) == (name == "boolean")


KEYWORDS: dict[str, Callable[[Any, Any], Any]] = {
    "type": _has_type,
    "enum": _is_among,
    "minimum": operator.ge,
    "exclusiveMinimum": operator.gt,
    "maximum": operator.le,
    "minLength": lambda value, least: len(value) >= least,
    "pattern": lambda value, pattern: re.search(pattern, value),
}


def conforms(value: Any, schema: Mapping[str, Any]) -> bool:
    """A schema's `type` comes before the keywords that assume it."""
    return all(KEYWORDS[keyword](value, argument) for keyword, argument in schema.items())
