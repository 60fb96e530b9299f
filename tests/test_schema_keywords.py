"""A single value is accepted exactly when the jsonschema package accepts it."""

from jsonschema import Draft7Validator

from rlgraph.compiler.language import schema
from rlgraph.spec.keywords import KEYWORDS, TYPES, conforms

VALUES = [None, True, False, 0, 1, -1, 7, 10**16, 0.5, -1e-9, 1e39, float("inf"), [], [1], {}]
VALUES += ["", "1", "auto", "info.", "info.x", "return"]


def single_values(part):
    kind = part.get("type", "enum" in part) if isinstance(part, dict) else None
    if kind in (True, *TYPES):
        yield {k: v for k, v in part.items() if k not in ("description", "default")}
    if isinstance(part, dict | list):
        for member in part.values() if isinstance(part, dict) else part:
            yield from single_values(member)


def test_every_single_value_of_the_language():
    found = {repr(x): x for x in single_values(schema())}.values()
    assert {keyword for x in found for keyword in x} == set(KEYWORDS)
    for one in found:
        for value in VALUES:
            assert conforms(value, one) == Draft7Validator(one).is_valid(value), (value, one)
