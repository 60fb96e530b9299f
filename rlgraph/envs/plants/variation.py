"""Numbers written `{nominal, vary}`, which are drawn anew for each episode."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlgraph.envs import arguments

Arguments = Mapping[str, Any]
MAY_VARY = (
    *("A", "B", "C", "D", "E", "F", "num", "den", "parameters"),
    *("delay", "rate_limit", "pwm_period", "sensor_noise", "sensor_resolution"),
)


class Varied(NamedTuple):
    """One draw. Numbers of the same name share it, and each changes by its own share."""

    name: str
    nominal: float
    vary: float

    def at(self, point: float) -> float:
        return self.nominal * (1 + self.vary * point)


def find(given: Arguments) -> tuple[Varied, ...]:
    found: dict[str, Varied] = {}
    _replace(given, lambda number: number.vary and found.setdefault(number.name, number))
    return tuple(found.values())


def fix(given: Arguments, varied: Sequence[Varied], point: Any) -> dict[str, Any]:
    """The arguments as plain numbers. A point is -1 at a range's one end and 1 at the other."""
    points = dict(zip((x.name for x in varied), np.broadcast_to(point, len(varied)), strict=True))
    return _replace(given, lambda number: number.at(float(points.get(number.name, 0))))


def changes(values_at: Callable[[Any], np.ndarray], draws: int) -> np.ndarray:
    """Rows of a draw, a place in the values that follows it, and its change at the point 1.

    The values are copies of the arguments' numbers. So at a point that differs for each draw,
    how far a value has moved tells which draw it follows.
    """
    if not draws:
        return np.zeros((0, 3))
    values_at(-1)  # to refuse what does not fit at that end
    nominal = values_at(0)
    places = np.flatnonzero((highest := values_at(1)) != nominal)
    change = highest[places] - nominal[places]
    moved = values_at(np.arange(draws) / draws)[places] - nominal[places]
    rows = np.column_stack([np.rint(moved / change * draws), places, change])
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _replace(given: Arguments, by: Callable[[Varied], Any]) -> dict[str, Any]:
    def walk(value: Any, path: str, key: str) -> Any:
        if isinstance(value, list | tuple):
            return [walk(item, f"{path}[{i}]", key) for i, item in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        if path == "parameters" or not {"nominal", "vary"} & set(value):
            return {name: walk(item, f"{path}.{name}", key) for name, item in value.items()}
        if key not in MAY_VARY:
            raise ValueError(f"{path} cannot vary; only {', '.join(MAY_VARY)} can")
        return by(_read(path, value))

    return {key: walk(value, key, key) for key, value in given.items()}


def _read(path: str, value: Mapping) -> Varied:
    name = value.get("name", path.removeprefix("parameters."))
    if set(value) - {"name"} != {"nominal", "vary"} or not isinstance(name, str):
        raise arguments.misfit(path, "a number or {nominal: X, vary: SHARE, name: TEXT}", value)
    nominal = arguments.numbers(f"{path}.nominal", value["nominal"])
    if nominal.ndim:
        raise arguments.misfit(f"{path}.nominal", "one number", value["nominal"])
    if arguments.number(f"{path}.vary", value["vary"]) >= 1:
        raise arguments.misfit(f"{path}.vary", "a share below 1, as 0.3 is ±30 %", value["vary"])
    return Varied(name, float(nominal), float(value["vary"]))
