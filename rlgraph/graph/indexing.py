"""Reads a NumPy-style index as the places that it keeps on each axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlgraph.graph.rules import Shape

Run = tuple[int, int]  # the start and stop of neighbouring places


def parse(index: Any, shape: Shape) -> tuple[list[list[Run]], Shape]:
    """The runs to keep on each axis, and the shape of the result."""
    parts = list(index) if isinstance(index, tuple) else [index]
    gaps = [at for at, part in enumerate(parts) if part is ...]
    missing = len(shape) - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(gaps) > 1:
        raise ValueError(f"too many indices for a tensor of shape {shape}")
    gap = gaps[0] if gaps else len(parts)
    parts[gap : gap + 1] = [slice(None)] * missing
    runs: list[list[Run]] = []
    result: list[int] = []
    for part in parts:
        if part is None:
            result.append(1)
            continue
        places = _places(part, shape[len(runs)])
        runs.append(_runs(places))
        if isinstance(part, slice) or np.ndim(part):
            result.append(len(places))
    picks = [part for part in parts if part is not None and not isinstance(part, slice)]
    if len(picks) > 1 and any(map(np.ndim, picks)):
        raise TypeError("a list of indices goes only with slices; index one axis at a time")
    return runs, tuple(result)


def _places(part: Any, size: int) -> Sequence[int]:
    if isinstance(part, slice):
        return range(size)[part]
    plain = isinstance(part, int | np.integer | list | tuple | range | np.ndarray)
    places = np.asarray(part if plain else None)
    if places.dtype.kind not in "iu" or places.ndim > 1:
        raise TypeError(
            f"an index is a whole number, a slice or a list of whole numbers, not {part!r}; "
            "to choose by a tensor, use `take`, `pick` or `where`"
        )
    if ((places < -size) | (places >= size)).any():
        raise ValueError(f"the index {part} is out of bounds for an axis of size {size}")
    return (places.ravel() % size).tolist()


def _runs(places: Sequence[int]) -> list[Run]:
    if not places:
        return [(0, 0)]
    if isinstance(places, range) and places.step == 1:
        return [(places.start, places.stop)]
    runs: list[Run] = []
    for place in places:
        start = runs.pop()[0] if runs and runs[-1][1] == place else place
        runs.append((start, place + 1))
    return runs
