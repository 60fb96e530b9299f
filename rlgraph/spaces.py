"""Gymnasium spaces as flat vectors of numbers, and as plain data for checkpoints."""

import enum
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.errors import UsageError

Path = tuple[str | int, ...]
MAX_INTEGER = 2**24  # float32 holds every whole number up to here
MASK_METHOD = "action_masks()"  # as the source of an action mask, in a spec and as a field's name
ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Unread(spaces.Space):
    """Stands for a member of an observation that has no fixed size, such as text."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unread)

    def __repr__(self) -> str:
        return "Unread()"

    def contains(self, x: Any) -> bool:
        return True

    def sample(self, mask: Any = None, probability: Any = None) -> None:
        return None


@dataclass(frozen=True)
class Leaf:
    """One array of a space, and its place in the flat vector."""

    path: Path
    space: Any
    low: np.ndarray
    high: np.ndarray
    start: int

    @property
    def name(self) -> str:
        return _name(self.path)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def stop(self) -> int:
        return self.start + self.low.size

    @property
    def discrete(self) -> bool:
        """Whether its numbers name categories rather than measure something."""
        return not isinstance(self.space, spaces.Box)

    @property
    def integer(self) -> bool:
        return self.space.dtype.kind != "f"


class Layout:
    """A space's leaves side by side: Dict keys sorted, Tuple members in order, arrays raveled.

    A value may lack the leaves that are `optional`; their places are then left as they were.
    With `skip_unread`, members that have no fixed size are left out, unless there are no others.
    """

    def __init__(
        self,
        space: spaces.Space,
        optional: Callable[[Leaf], bool] | None = None,
        skip_unread: bool = True,
    ) -> None:
        self.space, self._optional = space, optional
        self.leaves: list[Leaf] = []
        self.size = 0
        found = list(members(space))
        arrays = [(keys, member) for keys, member in found if isinstance(member, ARRAYS)]
        self.unread = [_name(keys) for keys, member in found if not isinstance(member, ARRAYS)]
        found = arrays if skip_unread and arrays else found
        for keys, member in found:
            path = tuple(map(plain_key, keys))
            self.leaves.append(Leaf(path, member, *_bounds(member), self.size))
            self.size = self.leaves[-1].stop
        if self.size == 0:
            raise UsageError(f"the space {space} holds no values")
        if twice := [name for name, n in Counter(x.name for x in self.leaves).items() if n > 1]:
            raise UsageError(f"two members of {space} are both called {twice[0]}; rename a key")
        self.is_vector = not self.leaves[0].path and self.leaves[0].shape == (self.size,)
        # Worked out once, because `write` runs at every step of a Python environment.
        self._places = [
            (leaf, keys, slice(leaf.start, leaf.stop), leaf.shape)
            for leaf, (keys, _) in zip(self.leaves, found, strict=True)
        ]

    def write(self, value: Any, out: np.ndarray) -> None:
        """Copy a value of the space into `out`. A ValueError names the field that does not fit."""
        for leaf, path, place, shape in self._places:
            try:
                member = np.asarray(_member_at(value, path) if path else value)
                if member.shape != shape and member.squeeze().shape != leaf.low.squeeze().shape:
                    raise ValueError(f"its shape is {member.shape}, not {shape}")
                out[place] = member.ravel()
            except (LookupError, TypeError, ValueError) as error:
                self._refuse_unless_optional(leaf, error)

    def write_batch(self, batch: Any, out: np.ndarray) -> None:
        """Like `write`, for a value whose arrays have a row for each of `out`'s."""
        if self.is_vector and getattr(batch, "shape", None) == out.shape:
            out[...] = batch
            return
        for place, values in self.batch_columns(batch):
            if len(values) != len(out):
                raise ValueError(f"it gave {len(values)} observations for {len(out)} copies")
            out[:, place] = values

    def batch_columns(self, batch: Any) -> list[tuple[slice, np.ndarray]]:
        """Each leaf's place and its rows, from a value whose arrays have a further first axis."""
        columns: list[tuple[slice, np.ndarray]] = []
        for leaf, path, place, shape in self._places:
            try:
                member = np.asarray(_member_at(batch, path))
                member = member if member.dtype.kind in "biuf" else member.astype(np.float64)
                axes = tuple(n for n in member.shape[1:] if n != 1)
                if member.shape != (0,) and (not member.ndim or axes != leaf.low.squeeze().shape):
                    raise ValueError(f"its shape is {member.shape}, not rows of {shape}")
                if columns and len(member) != len(columns[0][1]):
                    raise ValueError(f"it has {len(member)} rows, not {len(columns[0][1])}")
                columns.append((place, member.reshape(len(member), leaf.low.size)))
            except (LookupError, TypeError, ValueError) as error:
                self._refuse_unless_optional(leaf, error)
        return columns

    def _refuse_unless_optional(self, leaf: Leaf, error: Exception) -> None:
        is_missing = isinstance(error, LookupError)
        if not (is_missing and self._optional and self._optional(leaf)):
            cause = "it is missing" if is_missing else error
            raise ValueError(f"{field_name(leaf)} does not fit its space: {cause}") from None

    def read_batch(self, rows: np.ndarray) -> Any:
        """A fresh value whose arrays have a further first axis."""
        if self.is_vector:
            return rows.astype(self.space.dtype)
        arrays = (
            rows[:, at].astype(leaf.space.dtype).reshape(len(rows), *shape)
            for leaf, _, at, shape in self._places
        )
        return _rebuild(self.space, arrays)

    def read(self, flat: np.ndarray) -> Any:
        """A fresh value of the space."""
        if self.is_vector:
            return flat.astype(self.space.dtype)
        if type(self.space) is spaces.Discrete:
            return int(flat.item(0))
        return _rebuild(self.space, (_cast(leaf, flat[at]) for leaf, _, at, _ in self._places))

    def first_fault(self, flat: np.ndarray) -> str | None:
        """Describe the first number that is not finite, or is none of its leaf's categories."""
        for leaf in self.leaves:
            values = flat[leaf.start : leaf.stop].reshape(leaf.shape)
            bad = ~np.isfinite(values)
            if leaf.discrete:
                bad |= (values < leaf.low) | (values > leaf.high) | (values != np.floor(values))
            if bad.any():
                index = [int(i) for i in np.argwhere(bad)[0]]
                outside = f", outside {leaf.space}" if leaf.discrete else ""
                return f"{field_name(leaf)}{index or ''} is {values[tuple(index)]:g}{outside}"
        return None


def field_name(leaf: Leaf) -> str:
    return f"obs.{leaf.name}" if leaf.path else "obs"


def plain_key(key: Any) -> Any:
    """A Dict's key as JSON can hold it. NumPy's and enums' integers and strings equal theirs."""
    if isinstance(key, np.generic):
        return key.item()
    if isinstance(key, enum.Enum):
        return key.value if isinstance(key, int | str) else key.name
    return key if isinstance(key, str | int | float | None) else str(key)


def _member_at(value: Any, path: tuple) -> Any:
    for key in path:
        try:
            value = value[key]
        except KeyError:
            value = _by_plain_key(value, key)
    return value


def _by_plain_key(value: Mapping, key: Any) -> Any:
    return {plain_key(k): member for k, member in value.items()}[plain_key(key)]


def _name(keys: tuple) -> str:
    return ".".join(str(plain_key(key)) for key in keys)


def _sorted_keys(space: spaces.Dict) -> list[Any]:
    return sorted(space.spaces, key=lambda key: str(plain_key(key)))


def flat_mask(mask: Any, space: Any = None) -> np.ndarray:
    """One number for each choice of each discrete action of the space, in the layout's order.

    The mask is flat already, or nested as `space.sample` takes it, where None allows everything.
    """
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        maskable = [key for key in _sorted_keys(space) if not isinstance(space[key], spaces.Box)]
        return np.concatenate([[], *(_part(_by_plain_key(mask, k), space[k]) for k in maskable)])
    is_nested = isinstance(mask, tuple | list) and not (mask and np.isscalar(mask[0]))
    if is_nested and isinstance(space, spaces.Tuple) and len(mask) == len(space):
        return np.concatenate([[], *map(_part, mask, space.spaces)])
    if is_nested:
        return np.concatenate([[], *map(flat_mask, mask)])
    if mask is None:
        raise TypeError("the mask is None")
    values = np.asarray(mask, np.float64).ravel()
    if isinstance(space, spaces.MultiBinary) and values.size == math.prod(space.shape):
        return np.stack([values != 1, values != 0], 1).ravel()  # 0 and 1 force a bit; 2 frees it.
    return values


def _part(mask: Any, space: Any) -> np.ndarray:
    if mask is not None and not isinstance(space, spaces.Box):
        return flat_mask(mask, space)
    choices = [x.high - x.low + 1 for x in Layout(space).leaves if x.discrete]
    return np.ones(int(sum(map(np.sum, choices))))


def members(space: Any, path: tuple = ()) -> Iterator[tuple[tuple, Any]]:
    """The spaces within any Dicts and Tuples, each after the keys that lead to it."""
    if isinstance(space, spaces.Dict):
        for key in _sorted_keys(space):
            yield from members(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, member in enumerate(space.spaces):
            yield from members(member, (*path, index))
    else:
        yield path, space


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(space, spaces.Box):
        return space.low.astype(np.float64), space.high.astype(np.float64)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise UsageError(
            f"a {type(space).__name__} space has no fixed size; use env.wrappers to turn it into "
            "a Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of these"
        )
    low = np.array(space.start, np.float64)
    high = np.array(low + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1)
    if np.abs([low, high]).max(initial=0) > MAX_INTEGER:
        raise UsageError(f"{space} has values past the limit of {MAX_INTEGER:,}")
    return low, high


def _cast(leaf: Leaf, values: np.ndarray) -> Any:
    if isinstance(leaf.space, spaces.Discrete):
        return int(values[0])
    return values.astype(leaf.space.dtype).reshape(leaf.low.shape)


def _rebuild(space: Any, values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _rebuild(space[key], values) for key in _sorted_keys(space)}
    if isinstance(space, spaces.Tuple):
        return tuple(_rebuild(member, values) for member in space.spaces)
    return next(values) if isinstance(space, ARRAYS) else None


def to_data(space: Any) -> dict[str, Any]:
    """A space as JSON data."""
    if isinstance(space, spaces.Dict):
        pairs = [[plain_key(key), to_data(member)] for key, member in space.spaces.items()]
        return {"type": "Dict", "members": pairs}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "members": [to_data(member) for member in space.spaces]}
    if not isinstance(space, ARRAYS):
        return {"type": "Unread"}
    low, high = _bounds(space)
    return {
        "type": next(kind.__name__ for kind in ARRAYS if isinstance(space, kind)),
        "dtype": space.dtype.name,
        "shape": list(low.shape),
        "low": _bound_data(low),
        "high": _bound_data(high),
    }


def _bound_data(bound: np.ndarray) -> list[float | str]:
    """One number if all are equal. JSON has no infinity, so that is text."""
    values = bound.ravel()[:1] if (bound == bound.ravel()[:1]).all() else bound.ravel()
    return [value if math.isfinite(value) else str(value) for value in values.tolist()]


def from_data(data: dict[str, Any]) -> spaces.Space:
    if data["type"] == "Dict":
        return spaces.Dict([(key, from_data(member)) for key, member in data["members"]])
    if data["type"] == "Tuple":
        return spaces.Tuple([from_data(member) for member in data["members"]])
    if data["type"] == "Unread":
        return Unread()
    shape, dtype = tuple(data["shape"]), np.dtype(data["dtype"]).type
    low, high = (np.resize(np.array(data[key], np.float64), shape) for key in ("low", "high"))
    if data["type"] == "Discrete":
        # Gymnasium 1.1 has no dtype for it.
        own_type: dict[str, Any] = {} if dtype is np.int64 else {"dtype": dtype}
        return spaces.Discrete(int(high - low) + 1, start=int(low), **own_type)
    if data["type"] == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype=dtype, start=low)
    if data["type"] == "MultiBinary":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    if np.issubdtype(dtype, np.integer):
        # As a float, the largest int64 rounds up and out of its type.
        high = np.minimum(high, np.nextafter(np.iinfo(dtype).max + 1.0, 0))
    return spaces.Box(np.array(low, dtype), np.array(high, dtype), shape, dtype)
