"""The decorators that give a class its name in specs."""

from typing import Any, TypeVar

from rlgraph.errors import UsageError
from rlgraph.nn.base import ALGORITHMS, Algorithm
from rlgraph.nn.optimizers import OPTIMIZERS, UpdateRule
from rlgraph.spec.declarations import class_keys
from rlgraph.spec.registry import Registry, spec_name

C = TypeVar("C", bound=type)


def _register(registry: Registry[Any], base: type, definition: Any) -> Any:
    if not (isinstance(definition, type) and issubclass(definition, base)):
        raise UsageError(f"an {registry.noun} is a class that derives from nn.{base.__name__}")
    if "__init__" in vars(definition):
        raise UsageError("write no __init__; use keys, and self.parameter or self.state")
    if taken := [key for key in class_keys(definition) if callable(getattr(base, key, None))]:
        raise UsageError(f"the key {taken[0]} would hide a method; rename it")
    registry.add(vars(definition).get("name") or spec_name(definition), definition, definition)
    return definition


def algorithm(definition: C) -> C:
    """`MunchausenDQN` becomes `munchausen_dqn`, unless the class sets `name`."""
    return _register(ALGORITHMS, Algorithm, definition)


def optimizer(definition: C) -> C:
    return _register(OPTIMIZERS, UpdateRule, definition)
