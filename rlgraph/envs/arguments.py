"""Checks of an environment's arguments. Each returns the value, or a ValueError names it."""

import inspect
import math
import reprlib
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np


def misfit(name: str, wanted: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def number(name: str, value: Any, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    if not _is_number(value) or not 0 <= value < math.inf or (positive and value == 0):
        raise misfit(name, "a number above 0" if positive else "a number, 0 or more", value)
    return float(value)


def whole(name: str, value: Any, *, least: int = 1, most: int = 2**53) -> int:
    if not _is_number(value) or not least <= value <= most or value != int(value):
        bounds = f", {least} or more" if most == 2**53 else f" from {least} to {most}"
        raise misfit(name, f"a whole number{bounds}", value)
    return int(value)


def numbers(name: str, value: Any, *, finite: bool = True) -> np.ndarray:
    """A number, or nested lists of them, as a new array."""
    items = np.array(value, dtype=object)
    if not all(isinstance(item, Real) for item in items.flat):
        raise misfit(name, "made of numbers, in rows of equal length", value)
    array = items.astype(np.float64)
    if finite and not (np.isfinite(array).all() and all(map(_is_number, items.flat))):
        raise misfit(name, "made of finite numbers", value)
    return array


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise misfit(name, " or ".join(map(repr, choices)), value)
    return value


def function(name: str, value: Any) -> Any:
    """A plain function; one that Numba has already wrapped is unwrapped."""
    plain = getattr(value, "py_func", value)
    if not inspect.isfunction(plain):
        raise misfit(name, "a plain function (no method, partial or callable object)", value)
    return plain
