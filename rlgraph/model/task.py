"""What an agent is told about its environment: signals in, heads out, and action masks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.spaces import MASK_METHOD, Layout, Leaf, field_name, flat_mask
from rlgraph.spec.faults import Faults, suggest

# What is known at one step, by field: observed arrays, masks from `info`, and the preprocessors'
# memories. Each is [batch, width]. It is what replay stores.
Frame = dict[str, Tensor]
UNBOUNDED = 1e30  # Environments write the largest float for a bound that they do not have.
UNBOUNDED_INTEGER = 2**31 - 1


@dataclass
class Head:
    """One decision: a choice among `size` actions, or a vector of `size` numbers."""

    name: str
    discrete: bool
    size: int
    low: np.ndarray
    high: np.ndarray
    mask: tuple[str, int] | None = None  # a field of the frame, and a column of it
    integer: bool = False  # whether its numbers are rounded for the environment

    @property
    def std(self) -> str:
        return "std" if self.name == "actor" else f"{self.name}_std"

    @property
    def width(self) -> int:
        return 1 if self.discrete else self.size

    @property
    def bounded(self) -> np.ndarray:
        limit = UNBOUNDED_INTEGER if self.integer else UNBOUNDED
        return (np.abs(self.low) < limit) & (np.abs(self.high) < limit)

    def allowed(self, frame: Frame) -> Tensor | None:
        if self.mask is None:
            return None
        field, start = self.mask
        return frame[field][:, start : start + self.size]

    def to_environment(self, action: Tensor) -> Tensor:
        """From an index, or from [-1, 1], to the space's own values."""
        if self.discrete:
            return action + self.low.item()
        low, high = self._range()
        scaled = fn.clip(action, *np.where(self.bounded, [[-1], [1]], [[-np.inf], [np.inf]]))
        scaled = scaled * ((high - low) / 2) + (high + low) / 2
        scaled = fn.floor(scaled + 0.5) if self.integer else scaled
        return fn.clip(scaled, _float32_towards(self.low, 1), _float32_towards(self.high, -1))

    def from_environment(self, values: np.ndarray) -> np.ndarray:
        if self.discrete:
            return values - self.low.item()
        low, high = self._range()
        return (2 * values - (high + low)) / np.where(high > low, high - low, np.inf)

    def _range(self) -> np.ndarray:
        """What [-1, 1] stands for. The least and greatest integers get as much of it as others."""
        margin = 0.5 * self.integer
        return np.where(self.bounded, [self.low - margin, self.high + margin], [[-1.0], [1.0]])


def _float32_towards(bound: np.ndarray, side: int) -> np.ndarray:
    """The nearest float32 on the inner side of a bound."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = bound.astype(np.float32)
        outside = (rounded - bound) * side < 0
        return np.where(outside, np.nextafter(rounded, np.float32(side * np.inf)), rounded)


class Task:
    def __init__(
        self,
        observations: Layout,
        actions: Layout,
        env: dict[str, Any],
        faults: Faults,
        time_limit: int | None = None,
        stacked_frames: int = 1,
        computes_rewards: bool = True,
    ) -> None:
        self.time_limit = time_limit
        self.stacked_frames = stacked_frames  # If more than 1, each step shifts the first axis.
        self.computes_rewards = computes_rewards  # for any goal, as hindsight needs
        self.observations, self.actions = observations, actions
        self.heads = [head for leaf in actions.leaves for head in _heads(leaf)]
        # Each field's columns in the row of numbers that an environment gives.
        self.fields = {field_name(x): slice(x.start, x.stop) for x in observations.leaves}
        self.width = observations.size
        blocks = Counter(["critic", *(head.name for head in self.heads)])
        blocks.update(head.std for head in self.heads if not head.discrete)
        for name in (name for name, count in blocks.items() if count > 1):
            problem = f"its actions would give two blocks the name {name!r}; rename that key"
            faults.add(("env", "id"), problem)
        if env["action_bounds"] is not None:
            self._bound(env["action_bounds"], faults)
        if env["action_mask"]:
            self._mask(env["action_mask"], faults)

    @property
    def mask_fields(self) -> list[str]:
        return list(dict.fromkeys(head.mask[0] for head in self.heads if head.mask))

    def mask_values(self, mask: Any, field: str | None = None) -> np.ndarray:
        """A mask for the heads that read `field`, or for all masked heads, as one row.

        It may be flat, a dict by head, or nested as Gymnasium's `space.sample` takes it.
        """
        heads = [x for x in self.heads if x.mask and field in (None, x.mask[0])]
        names, size = [head.name for head in heads], sum(head.size for head in heads)
        if isinstance(mask, Mapping) and mask.keys() == set(names):
            values = flat_mask([mask[name] for name in names])
        else:
            is_whole = len(heads) == sum(head.discrete for head in self.heads)
            try:
                values = flat_mask(mask, self.actions.space if is_whole else None)
            except (KeyError, TypeError):
                given = sorted(mask, key=str) if isinstance(mask, Mapping) else repr(mask)
                raise ValueError(f"the masks are for {given}, but the heads are {names}") from None
        if values.size != size:
            raise ValueError(f"the mask has {values.size} values, but there are {size} actions")
        return values

    def write_mask(self, mask: Any, row: np.ndarray) -> None:
        """Put a mask for all masked heads into an environment's row."""
        if not self.mask_fields:
            raise ValueError("this policy was trained without env.action_mask")
        values = self.mask_values(mask) != 0
        for head in self.heads:
            if head.mask:
                start = self.fields[head.mask[0]].start + head.mask[1]
                row[start : start + head.size], values = values[: head.size], values[head.size :]

    def frame(self, rows: Tensor) -> Frame:
        return {field: rows[:, columns] for field, columns in self.fields.items()}

    def split(self, action: Tensor) -> list[Tensor]:
        return fn.split(action, [head.width for head in self.heads])

    def to_environment(self, action: Tensor) -> Tensor:
        parts = zip(self.heads, self.split(action), strict=True)
        return fn.concat([head.to_environment(part) for head, part in parts])

    def columns(self, actions: np.ndarray) -> list[np.ndarray]:
        """Each head's part of an array of actions."""
        return np.split(actions, np.cumsum([head.width for head in self.heads])[:-1], axis=-1)

    def from_environment(self, actions: np.ndarray) -> np.ndarray:
        parts = zip(self.heads, self.columns(actions), strict=True)
        return np.concatenate([head.from_environment(part) for head, part in parts], axis=-1)

    def _bound(self, bounds: list[Any], faults: Faults) -> None:
        path, boxes = ("env", "action_bounds"), [head for head in self.heads if not head.discrete]
        size = sum(head.size for head in boxes)
        if not boxes:
            return faults.add(path, "the actions are discrete and have no bounds; remove it")
        if any(np.size(bound) not in (1, size) for bound in bounds):
            return faults.add(path, f"each bound is one number, or a list of {size}")
        low, high = (np.resize(np.array(bound, float), size) for bound in bounds)
        for head in boxes:
            (lower, low), (upper, high) = np.split(low, [head.size]), np.split(high, [head.size])
            head.low, head.high = np.maximum(head.low, lower), np.minimum(head.high, upper)
            if head.integer:
                head.low, head.high = np.ceil(head.low), np.floor(head.high)
            if (head.low > head.high).any():
                faults.add(path, "each low must be below its high, and meet the action space")

    def _mask(self, masks: str | dict[str, str], faults: Faults) -> None:
        path, heads = ("env", "action_mask"), {x.name: x for x in self.heads if x.discrete}
        if not heads:
            return faults.add(path, "only discrete actions can be masked; remove it")
        groups = (
            [(masks, list(heads))]
            if isinstance(masks, str)
            else [(v, [k]) for k, v in masks.items()]
        )
        for source, names in groups:
            if names[0] not in heads:
                faults.add((*path, names[0]), f"no such head; {suggest(names[0], heads)}")
                continue
            self._attach(source, [heads[name] for name in names], faults)

    def _attach(self, source: str, heads: list[Head], faults: Faults) -> None:
        path, size = ("env", "action_mask"), sum(head.size for head in heads)
        fields = [x for x in (f"obs.{source}", source) if x in self.fields][:1]
        # The key may hold a Dict or Tuple of masks.
        inside = (f"obs.{source}.", f"{source}.")
        fields = fields or [x for x in self.fields if x.startswith("obs.") and x.startswith(inside)]
        if not fields and (source.startswith("info.") or source == MASK_METHOD):
            fields, self.fields[source] = [source], slice(self.width, self.width + size)
            self.width += size
        if not fields:
            keys = [*(x.name for x in self.observations.leaves if x.path), "info.KEY"]
            problem = f"the observation has no key {source!r}; {suggest(source, keys)}"
            return faults.add(path, problem)
        columns = [
            (x, i) for x in fields for i in range(self.fields[x].stop - self.fields[x].start)
        ]
        if len(columns) != size:
            problem = f"{source} has {len(columns)} values, but there are {size} actions"
            return faults.add(path, problem)
        for head in heads:
            head.mask, last, columns = columns[0], columns[head.size - 1], columns[head.size :]
            if last[0] != head.mask[0]:
                faults.add(path, f"the members of {source} do not line up with the actions")


def _heads(leaf: Leaf) -> list[Head]:
    in_tuple = not leaf.path or isinstance(leaf.path[0], int)
    name = "_".join(map(str, ("actor", *leaf.path))) if in_tuple else leaf.name
    low, high = leaf.low.ravel(), leaf.high.ravel()
    if not leaf.discrete:
        return [Head(name, False, low.size, low, high, integer=leaf.integer)]
    single = isinstance(leaf.space, spaces.Discrete)
    return [
        Head(name if single else f"{name}_{i}", True, int(b - a) + 1, np.array([a]), np.array([b]))
        for i, (a, b) in enumerate(zip(low, high, strict=True))
    ]
