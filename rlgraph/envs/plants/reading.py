"""Reads the forms that a plant's arguments take: matrices, ranges and signal profiles."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlgraph.envs import arguments

Array = np.ndarray
NEVER = 2**53  # as a number of steps


def matrix(name: str, value: Any, rows: int | None, columns: int | None) -> Array:
    """None is a free size. A flat list is the one row or column that fits; 0 is all zeros."""
    array = arguments.numbers(name, value)
    if array.ndim == 0 and array == 0 and rows and columns:
        return np.zeros((rows, columns))
    if array.ndim < 2:
        array = array.reshape((-1, 1) if rows == array.size else (1, -1))
    wanted = (rows or array.shape[0], columns or array.shape[1])
    if array.shape != wanted or array.size == 0:
        sizes = [f"{n} {what}(s)" for n, what in ((rows, "row"), (columns, "column")) if n]
        raise arguments.misfit(name, f"a matrix with {' and '.join(sizes) or 'rows'}", value)
    return array


def each(name: str, value: Any, size: int, least: float = -math.inf) -> Array:
    """One number for all channels, or one for each."""
    array = arguments.numbers(name, value)
    if array.shape not in ((), (size,)):
        raise arguments.misfit(name, f"a number or a list of {size}", value)
    if (array < least).any():
        raise arguments.misfit(name, f"{least:g} or more", value)
    return np.full(size, array)


def interval(name: str, value: Any, size: int) -> Array:
    """Rows of lows and highs, from [low, high] or from one number that stands for ± itself."""
    if not isinstance(value, list | tuple | np.ndarray):
        return np.outer([-1, 1], each(name, value, size, least=0))
    if len(value) == 2:
        bounds = np.array([each(f"{name}[{i}]", end, size) for i, end in enumerate(value)])
        if (bounds[0] <= bounds[1]).all():
            return bounds
    raise arguments.misfit(name, "[low, high] with low ≤ high, each a number or a list", value)


def profile(name: str, value: Any, size: int, horizon: int) -> Array:
    """A signal as its period in steps, then the lows and highs that each period is drawn from."""
    if not isinstance(value, Mapping):
        return np.array([NEVER, *np.tile(each(name, value, size), 2)])
    kind = set(value) - {"every"}
    if kind == {"random"}:
        periods, every = [interval(f"{name}.random", value["random"], size)], NEVER
    elif kind == {"steps"}:
        steps = value["steps"]
        if not isinstance(steps, list | tuple | np.ndarray) or len(steps) == 0:
            raise arguments.misfit(f"{name}.steps", "a list of one or more levels", steps)
        periods = [np.tile(each(f"{name}.steps[{i}]", x, size), 2) for i, x in enumerate(steps)]
        every = math.ceil(horizon / len(steps))
    else:
        wanted = "a constant, {steps: [...], every: N} or {random: [low, high], every: N}"
        raise arguments.misfit(name, wanted, value)
    return np.append(arguments.whole(f"{name}.every", value.get("every", every)), periods)


def extent(profile: Array, size: int) -> Array:
    """Rows of the lowest and highest level that a profile takes."""
    levels = profile[1:].reshape(-1, size)
    return np.array([levels.min(0), levels.max(0)])


def flag(name: str, value: Any) -> bool:
    return bool(arguments.choice(name, value, (True, False)))


def texts(name: str, value: Any) -> tuple[str, ...]:
    """One name, or a list of different ones."""
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(x, str) and x for x in items) or len(set(items)) < len(items):
        raise arguments.misfit(name, "a name or a list of different names", value)
    return items
