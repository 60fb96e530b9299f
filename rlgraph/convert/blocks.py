"""An agent's processors and layers, as blocks of a spec."""

from collections.abc import Iterable
from typing import Any

from rlgraph.convert.files import Entry
from rlgraph.model.model import sources_of

MERGING_PROCESSORS = {"AndProcessor": "and", "DecodeProcessor": "decode"}
# Our layer, and the key and kind of its main value.
PROCESSORS: dict[str, tuple[str, str, Any]] = {
    "NotProcessor": ("not", "", None),
    "FeaturesProcessor": ("features", "", None),
    "EqualsToProcessor": ("equals", "value", float),
    "PartitionProcessor": ("partition", "numTiles", float),
    "TilesProcessor": ("tiles", "numTiles", float),
    "MaskProcessor": ("mask", "mask", str),
}
LAYERS = ("dense", "relu", "tanh", "softmax", "dropout", "linear")

Blocks = dict[str, dict[str, Any]]


def preprocess_of(agent: Entry) -> Blocks:
    blocks: Blocks = {}
    for entry in agent["inputProcess"].members() if "inputProcess" in agent else ():
        name, kind = entry["name"].of(str), entry["class"].choice(PROCESSORS | MERGING_PROCESSORS)
        if name in blocks or name in agent["network"]:
            entry["name"].fail(f"{name!r} is defined twice")
        if kind in MERGING_PROCESSORS:
            blocks[name] = {MERGING_PROCESSORS[kind]: entry["inputs"].names(), "layers": []}
        else:
            layer, key, value = PROCESSORS[kind]
            layers = [{layer: entry[key].of(value)} if key else layer]
            blocks[name] = {"input": entry["input"].of(str), "layers": layers}
    return blocks


def network_of(agent: Entry) -> Blocks:
    blocks: Blocks = {}
    for name in agent["network"].of(dict):
        entry = agent["network"][name]
        if "inputs" in entry:
            merge = entry["inputs"]
            blocks[name] = {merge["type"].choice(("sum", "concat")): merge["inputs"].names()}
        else:
            blocks[name] = {"input": entry["input"].of(str)}
        blocks[name]["layers"] = [_layer(x) for x in entry["layers"].members()]
    return blocks


def _layer(entry: Entry) -> Any:
    match kind := entry["type"].choice(LAYERS):
        case "dense":
            settings = {"units": entry["outputSize"].of(float), "init": "glorot"}
            if "maxAbsWeights" in entry:
                settings["max_abs_weight"] = entry["maxAbsWeights"].of(float)
            if "dropOut" in entry:
                settings["dropout"] = _drop_probability(entry["dropOut"])
            return {kind: settings}
        case "dropout":
            return {kind: _drop_probability(entry["dropOut"])}
        case "softmax":
            return {kind: {"temperature": entry["temperature"].of(float)}}
        case "linear":
            return {kind: {"w": entry["w"].of(float), "b": entry["b"].of(float)}}
    return kind


def _drop_probability(keep: Entry) -> float:
    if not 0 < keep.of(float) <= 1:
        keep.fail("it is the probability of keeping a value, so above 0 and at most 1")
    return tidy(1 - keep.of(float))


def tidy(number: float) -> float:
    """0.2, rather than 0.19999999999999996."""
    return float(f"{number:.12g}")


def _reads(block: dict[str, Any]) -> list[str]:
    masks = [x["mask"] for x in block["layers"] if isinstance(x, dict) and "mask" in x]
    return sources_of(block)[1] + masks


def upstream(blocks: Blocks, outputs: Iterable[str]) -> list[str]:
    """These outputs, and every block and signal that feeds them."""
    found = dict.fromkeys(name for name in outputs if name in blocks)
    waiting = list(found)
    for name in waiting:  # It grows as blocks are found.
        fresh = dict.fromkeys(x for x in _reads(blocks[name]) if x not in found)
        found |= fresh
        waiting += [x for x in fresh if x in blocks]
    return list(found)


def rename(blocks: Blocks, old: str, new: str) -> None:
    """Make every reader of one signal read another."""
    for block in blocks.values():
        source, names = sources_of(block)
        names = [new if name == old else name for name in names]
        block[source] = names[0] if source == "input" else names
        block["layers"] = [{"mask": new} if x == {"mask": old} else x for x in block["layers"]]


def drop_readers(blocks: Blocks, signals: list[str]) -> list[str]:
    """Take these signals out of each concat, drop any other block that needs them, and name it."""
    lost = list(signals)
    for gone in lost:  # It grows as blocks fall.
        for name, block in list(blocks.items()):
            if "concat" in block and set(block["concat"]) - {gone}:
                block["concat"] = [x for x in block["concat"] if x != gone]
            elif gone in _reads(block):
                lost.append(name)
                del blocks[name]
    return lost[len(signals) :]
