"""Finds the pictures among what the short form reads, and writes out the blocks that see them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlgraph.model.builder import build_model
from rlgraph.model.node import ancestors
from rlgraph.model.task import UNBOUNDED, Task
from rlgraph.nn.base import Defaults
from rlgraph.spaces import Leaf, field_name
from rlgraph.spec import document
from rlgraph.spec.faults import Faults

Blocks = dict[str, dict[str, Any]]
LEAST_SIDE = 5  # of any picture
CAMERA_SIDE = 32  # from which whole numbers are brightness, and not the codes of a grid's cells
# For pictures from this side up: each convolution's filters, size and stride, and the dense units.
ENCODERS = (
    (64, [(32, 8, 4), (64, 4, 2), (64, 3, 1)], 512),
    (16, [(16, 4, 2), (32, 3, 1)], 256),
    (1, [(16, 3, 1)], 128),
)
HALVING, WIDEST = (64, 3, 2), 10  # It is added until the shorter side is at most this.


@dataclass
class Picture:
    shape: tuple[int, ...]
    low: float
    high: float
    is_standardized: bool = False

    @property
    def height_axis(self) -> int:
        """Height and width are the first two neighbouring axes whose shorter one is longest."""
        return int(np.argmax(np.minimum(self.shape[:-1], self.shape[1:])))

    @property
    def side(self) -> int:
        return min(self.shape[self.height_axis :][:2]) if len(self.shape) > 1 else 0

    def preparation(self) -> list[Any]:
        """Preprocessors that put the frames and channels last, and the values near 1."""
        plane = [self.height_axis, self.height_axis + 1]
        others = [axis for axis in range(len(self.shape)) if axis not in plane]
        layers: list[Any] = [{"transpose": plane + others}] if plane[0] else []
        if others[1:]:
            layers.append({"reshape": [*(self.shape[axis] for axis in plane), -1]})
        largest = max(-self.low, self.high)
        if largest <= 1 or self.is_standardized:
            return layers
        # A grid may declare 0 to 255 and use only 0 to 10, so its range says nothing.
        has_scale = self.side >= CAMERA_SIDE and largest < 2**16
        return [*layers, {"scale": {"divide": largest}} if has_scale else "normalize"]

    def encoder(self, defaults: Defaults) -> list[Any]:
        steps, units = next((steps, n) for least, steps, n in ENCODERS if self.side >= least)
        layers, side, steps = [], self.side, list(steps)
        after, init = [*defaults.before_activation, "relu"], defaults.hidden_init
        while steps or side > WIDEST:
            filters, size, stride = steps.pop(0) if steps else HALVING
            keys = {"filters": filters, "size": size, "stride": stride, "init": init}
            layers += [{"conv2d": keys}, *after]
            side = (side - size) // stride + 1
        return [*layers, {"dense": {"units": units, "init": init}}, *after]


def _of_leaf(leaf: Leaf) -> Picture:
    return Picture(leaf.shape, float(leaf.low.min()), float(leaf.high.max()))


def is_picture(leaf: Leaf) -> bool:
    """Real numbers may be a matrix of readings, whose neighbours have nothing in common."""
    if len(leaf.shape) not in (2, 3, 4) or not leaf.low.size:
        return False
    picture, has_channels = _of_leaf(leaf), len(leaf.shape) > 2
    if leaf.integer or (has_channels and (picture.low, picture.high) == (0, 1)):
        return picture.side >= LEAST_SIDE
    is_bounded = max(-picture.low, picture.high) < UNBOUNDED
    return picture.side >= CAMERA_SIDE and (has_channels or is_bounded)


@dataclass
class Vision:
    """What the short form reads, with an encoder in the place of each picture."""

    inputs: list[str]
    preprocess: Blocks = field(default_factory=dict)
    encoders: Blocks = field(default_factory=dict)

    def for_critic(self, critic: str) -> "Vision":
        """With encoders of its own."""
        names = {name: f"{critic}_{name}" for name in self.encoders}
        encoders = {names[name]: block for name, block in self.encoders.items()}
        return Vision([names.get(x, x) for x in self.inputs], encoders=encoders)


def default_vision(
    inputs: list[str],
    layers: list[Any] | None,
    preprocess: Blocks,
    task: Task,
    defaults: Defaults,
    normalize: bool,
) -> Vision:
    """`layers` replace the default encoder, and take any array of several axes as a picture.

    With `normalize`, the readings beside a picture are standardised.
    """
    leaves = {field_name(x): x for x in task.observations.leaves if x.low.size}
    members = [name for name in leaves if name not in task.mask_fields]
    leaves |= {x.name: x for x in leaves.values() if x.path and x.name not in preprocess}
    pictures = {
        name: _of_leaf(x)
        for name, x in leaves.items()
        if (len(x.shape) > 1 if layers else is_picture(x))
    }
    if preprocess:
        pictures |= _among_blocks(preprocess, task, pictures, forced=bool(layers))
    names = [x for name in inputs for x in (members if name == "obs" else [name])]
    if not pictures.keys() & set(names):
        return Vision(inputs)

    vision, taken = Vision([]), {*preprocess, *names, *(x.name for x in task.heads)}
    readings = [x for x in names if normalize and x not in pictures and not leaves[x].discrete]
    for name in names:
        if name in pictures:
            stem = re.sub(r"\W", "_", name.removeprefix("obs."))
            source, name = name, _fresh(f"{stem}_vision", taken)
            encoder = layers or pictures[source].encoder(defaults)
            if preparation := pictures[source].preparation():
                block, source = {"input": source}, _fresh(f"{stem}_picture", taken)
                vision.preprocess[source] = block | {"layers": preparation}
            vision.encoders[name] = {"input": source, "layers": encoder}
        if name not in readings:
            vision.inputs.append(name)
    if readings:
        vision.inputs.append(_fresh("normalized", taken))
        vision.preprocess[vision.inputs[-1]] = {**source_of(readings), "layers": ["normalize"]}
    return vision


def source_of(inputs: list[str]) -> dict[str, Any]:
    return {"input": inputs[0]} if len(inputs) == 1 else {"concat": inputs}


def _fresh(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _among_blocks(
    preprocess: Mapping[str, Any], task: Task, observed: Collection[str], forced: bool
) -> dict[str, Picture]:
    """Those made from a picture, or by `reshape`. Faults are left for the real build to find."""
    layers = (layer for block in preprocess.values() for layer in block["layers"])
    if not (observed or forced or any("reshape" in layer for layer in layers)):
        return {}
    unheard = Faults(document.wrap({}, "spec"))
    model = build_model({"preprocess": preprocess, "network": {}}, task, {}, unheard)
    found = {}
    for name, node in model.blocks.items():
        low, high = node.output.bounds()
        picture = Picture(node.shape, float(low.min()), float(high.max()), node.adaptive)
        descends = any(x.name in observed or x.type == "reshape" for x in ancestors([node]))
        if picture.side >= (1 if forced else LEAST_SIDE) and (forced or descends):
            found[name] = picture
    return found
