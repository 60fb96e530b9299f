"""Turns an agent of Marco Marini's Wheelly robot (m-marini/wheellyj) into a `td_ac` spec."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

import gymnasium

from rlgraph.compiler.experiment import compile_spec
from rlgraph.errors import UsageError
from rlgraph.model.model import sources_of
from rlgraph.spec import document
from rlgraph.spec.document import Item, describe_fault
from rlgraph.spec.faults import suggest
from rlgraph.views.text import visible

ENV = "rlgraph/Wheelly-v0"
AGENTS = ("TDAgentSingleNN", "PPOAgent")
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
# The terms of each of our objectives, as Wheelly's classes with their settings.
OBJECTIVES = {
    "halt": [("AvoidContact", {}), ("ActionSet", {"move": 22})],
    "find_label": [
        ("AvoidContact", {}),
        ("Label", {"minDistance": 0.8, "maxDistance": 1.0}),
        ("Explore", {}),
        ("ConstantReward", {"reward": -0.1}),
    ],
}
KINDS = {dict: "a map", list: "a list", str: "a name", float: "a number"}

Blocks = dict[str, dict[str, Any]]


class Entry:
    """A place in the file. It knows which of its keys were read, so that none is lost unsaid."""

    def __init__(self, item: Item, path: tuple = ()) -> None:
        self.item, self.path = item, path
        self.read: dict[str, Entry] = {}

    def fail(self, problem: str) -> NoReturn:
        raise UsageError(describe_fault(self.item.where, self.path, problem))

    def of(self, kind: type) -> Any:
        value = self.item.value
        if type(value) not in ((int, float) if kind is float else (kind,)):
            self.fail(f"it must be {KINDS[kind]}")
        return value

    def __contains__(self, key: str) -> bool:
        return key in self.of(dict)

    def __getitem__(self, key: str) -> Entry:
        if key not in self:
            self.fail(f"{visible(key)} is missing")
        return self.read.setdefault(key, Entry(self.item.value[key], (*self.path, key)))

    def members(self) -> list[Entry]:
        items = enumerate(self.of(list))
        return [self.read.setdefault(str(i), Entry(x, (*self.path, i))) for i, x in items]

    def names(self) -> list[str]:
        return [member.of(str) for member in self.members()]

    def choice(self, choices: Iterable[str]) -> str:
        """One of these words, which may be a Java class with its package."""
        word = self.of(str).rpartition(".")[2]
        if word not in choices:
            self.fail(f"{word!r} cannot be converted; {suggest(word, choices)}")
        return word

    def unread(self) -> dict[str, list[str]]:
        """The keys that were left alone, by the place that holds them."""
        keys = self.item.value if isinstance(self.item.value, dict) else ()
        own = [key for key in keys if key not in (*self.read, "$schema")]
        found = {".".join(map(str, self.path)): own} if own else {}
        return found | {k: v for entry in self.read.values() for k, v in entry.unread().items()}


class Conversion:
    """`spec` is the result, and `notes` name all that differs from the original."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        root = Entry(document.read(path))
        if not isinstance(root.item.value, dict) or not ("agent" in root or "class" in root):
            root.fail("it is no Wheelly file: it has neither an agent nor an agent's class")
        agent = _referred(root, root["agent"]) if "agent" in root else root
        if agent["class"].choice(AGENTS) == "PPOAgent":
            self.note("PPOAgent becomes td_ac, which learns from each step instead of in batches")
        env: Any = gymnasium.make(ENV)
        env.close()
        self.signals = list(env.observation_space)
        self.heads = {name: int(space.n) for name, space in env.action_space.items()}
        preprocess, network = self.pruned(_preprocess(agent), _network(agent))
        self.spec = {
            "env": {"id": ENV, "kwargs": {"objective": self.objective(root)}},
            "preprocess": preprocess,
            "network": self.with_every_head(network),
            "algorithm": self.algorithm(agent),
            "train": {"seed": agent["seed"].of(float) if "seed" in agent else 0},
            "evaluate": {"every": 50_000, "episodes": 5, "sample": True},
        }
        for place, keys in root.unread().items():
            self.note(f"not carried over{f' from {place}' * bool(place)}: {', '.join(keys)}")
        self.check(path)

    def text(self) -> str:
        lines = [
            line
            for note in self.notes
            for line in textwrap.wrap(note, 98, initial_indent="- ", subsequent_indent="  ")
        ]
        comments = ["A Wheelly agent, converted. What differs from the original:", *lines]
        return "".join(f"# {line}\n" for line in comments) + document.dump(self.spec)

    def note(self, text: str) -> None:
        self.notes.append(text if text.isprintable() else repr(text))

    def objective(self, root: Entry) -> str:
        for part in ("robot", "controller"):
            if part in root:  # Once it is reached, each of its keys is named as left alone.
                _referred(root, root[part], required=False)
        if "environment" not in root:
            self.note("the file names no objective, so it is find_label")
            return "find_label"
        self.note(f"{ENV} stands in for the robot and its world, with fixed settings of its own")
        environment = _referred(root, root["environment"], required=False)
        terms = []
        if environment is not None and "objective" in environment:
            listed = _referred(root, environment["objective"])
            for term in listed.members() if isinstance(listed.item.value, list) else [listed]:
                keys = [key for key in term.of(dict) if key not in ("$schema", "class")]
                name = term["class"].of(str).rpartition(".")[2]
                terms.append((name, {key: term[key].item.plain() for key in keys}))
        for name, known in OBJECTIVES.items():
            if terms == known:
                return name
        described = ", ".join(f"{name} {settings or ''}".strip() for name, settings in terms)
        self.note(f"the objective ({described or 'none'}) has no match here, so it is find_label")
        return "find_label"

    def pruned(self, preprocess: Blocks, network: Blocks) -> tuple[Blocks, Blocks]:
        """Without what needs a signal that the environment lacks, and what no output reads."""
        blocks = preprocess | network
        read = dict.fromkeys(name for block in blocks.values() for name in _reads(block))
        lost = [name for name in read if name not in blocks and name not in self.signals]
        if lost:
            self.note(f"{ENV} lacks these signals: {', '.join(lost)}")
        first = len(lost)
        for gone in lost:  # It grows as blocks fall.
            for name, block in list(blocks.items()):
                if "concat" in block and set(block["concat"]) - {gone}:
                    block["concat"] = [x for x in block["concat"] if x != gone]
                elif gone in _reads(block):
                    lost.append(name)
                    del blocks[name]
        if lost[first:]:
            self.note(f"dropped, as they need those signals: {', '.join(lost[first:])}")
        if "critic" not in blocks or "critic" not in network:
            lacking = f" that works without {', '.join(lost[:first])}" * ("critic" in lost)
            raise UsageError(f"the agent's network has no critic{lacking}")
        needed = [name for name in (*self.heads, "critic") if name in blocks]
        for name in needed:
            needed += dict.fromkeys(x for x in _reads(blocks[name]) if x in blocks.keys() - needed)
        if idle := [name for name in blocks if name not in needed]:
            self.note(f"dropped, as no action or critic of {ENV} reads them: {', '.join(idle)}")
        kept = [{k: v for k, v in x.items() if k in needed} for x in (preprocess, network)]
        return kept[0], kept[1]

    def with_every_head(self, network: Blocks) -> Blocks:
        for head, size in self.heads.items():
            if head not in network:
                self.note(f"the agent has no head {head}, so it gets a dense layer and a softmax")
                source = {k: v for k, v in network["critic"].items() if k != "layers"}
                dense = {"dense": {"units": size, "init": "glorot"}}
                network[head] = {**source, "layers": [dense, "softmax"]}
            sized = [x["dense"] for x in network[head]["layers"] if "dense" in x]
            if sized and sized[-1]["units"] != size:
                self.note(f"{head} has {size} actions here, not {sized[-1]['units']}")
                sized[-1]["units"] = size
        return network

    def algorithm(self, agent: Entry) -> dict[str, Any]:
        alphas = agent["alphas"]
        weights = {head: alphas[head].of(float) for head in self.heads if head in alphas}
        if "eta" in agent or "critic" not in alphas:
            rate = agent["eta"].of(float)
        else:  # Older agents have a rate for each output, and no common one.
            rate = alphas["critic"].of(float) or alphas["critic"].fail("it must be above 0")
            weights = {head: _tidy(alpha / rate) for head, alpha in weights.items()}
            self.note("there is no eta, so alphas.critic is the rate, and divides the other alphas")
        return {
            "type": "td_ac",
            "optimizer": "sgd",
            "learning_rate": rate,
            "average_reward_rate": agent["rewardAlpha"].of(float),
            "trace_decay": agent["lambda"].of(float),
            "actor_weights": weights or 1,
            "ent_coef": 0,
        }

    def check(self, path: Path) -> None:
        try:
            nodes = compile_spec(self.spec).model.nodes
        except UsageError as error:
            raise UsageError(f"{path} gives a spec with faults:\n{error}") from None
        read = (x for node in nodes if node.stage == "network" for x in node.inputs)
        if encoded := dict.fromkeys(x.name for x in read if x.output.categorical):
            self.note(f"the network reads these one-hot, not as numbers: {', '.join(encoded)}")
        if any(node.settings.get("dropout") or node.type == "dropout" for node in nodes):
            self.note("dropout has its true gradient here, unlike in Wheelly")


def _referred(root: Entry, entry: Entry, required: bool = True) -> Any:
    """What a path such as `agents/name` leads to, or the entry itself if it is written in place."""
    if not isinstance(entry.item.value, str):
        return entry
    found = root
    for key in entry.item.value.strip("/").split("/"):
        if not isinstance(found.item.value, dict) or key not in found:
            if required:
                entry.fail(f"this file has no {entry.item.value!r}; if it is a file, convert that")
            del root.read[entry.path[0]]
            return None
        found = found[key]
    return found


def _reads(block: dict[str, Any]) -> list[str]:
    masks = [x["mask"] for x in block["layers"] if isinstance(x, dict) and "mask" in x]
    return sources_of(block)[1] + masks


def _preprocess(agent: Entry) -> Blocks:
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


def _network(agent: Entry) -> Blocks:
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
    return _tidy(1 - keep.of(float))


def _tidy(number: float) -> float:
    """0.2, rather than 0.19999999999999996."""
    return float(f"{number:.12g}")
