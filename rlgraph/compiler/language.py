"""The spec language: every section and key, with its kind, default and meaning."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from rlgraph.algorithms import ALGORITHMS
from rlgraph.compiler.imports import files_of
from rlgraph.compiler.run_settings import EVALUATE, TRAIN
from rlgraph.data.settings import DATA
from rlgraph.envs.settings import ENV
from rlgraph.layers import STAGES
from rlgraph.spec.choices import Choice, Typed
from rlgraph.spec.declarations import class_keys
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import (
    BOOLEAN,
    NAME,
    Either,
    Key,
    Kind,
    ListOf,
    MapOf,
    Record,
    Scalar,
    whole,
)
from rlgraph.spec.registry import users_names


class LayerChoice(Choice):
    def __init__(self, stage: str) -> None:
        super().__init__(f"{stage} layer", STAGES[stage][1], lambda layer: layer.keys)

    def remedy(self, name: str) -> str:
        homes = [stage for stage, (_, layers) in STAGES.items() if name in layers]
        return f"it belongs in a block under {homes[0]}" if homes else super().remedy(name)


class Block(Record):
    """One source, then layers. With a fault it resolves to None."""

    def __init__(self, stage: str) -> None:
        self.sources, self.layer = STAGES[stage][0], LayerChoice(stage)
        names = ListOf(NAME, "a list of names")
        keys = {
            name: Key(NAME if name == "input" else names, function.__doc__ or "", None)
            for name, function in self.sources.items()
        }
        steps = ListOf(self.layer, "a list of layers", least=0)
        super().__init__({**keys, "layers": Key(steps, "The layers, in order.", [])})

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        source = item.value.get("input") if isinstance(item.value, dict) else None
        if source and isinstance(source.value, list):
            return faults.add((*path, "input"), "it takes one name; concat joins a list of them")
        before = len(faults.found)
        block = {k: v for k, v in super().resolve(item, path, faults).items() if v is not None}
        if len(faults.found) == before and len(block) != 2:
            faults.add(path, f"a block has exactly one of {', '.join(self.sources)}", item.where)
        return block if len(faults.found) == before else None


PREPROCESS_BLOCK, NETWORK_BLOCK = Block("preprocess"), Block("network")
PREPROCESS = MapOf(PREPROCESS_BLOCK, "a map of named blocks")
BLOCKS = MapOf(NETWORK_BLOCK, "a map of named blocks")
SHORTHAND = Record(
    {
        "hidden": Key(
            ListOf(whole(1, 2**22), "a list of layer sizes", 0, 1000),
            "The sizes of the hidden layers; by default the algorithm's.",
            None,
        ),
        "activation": Key(
            NETWORK_BLOCK.layer, "The layer after each; by default the algorithm's.", None
        ),
        "vision": Key(
            Either(ListOf(NETWORK_BLOCK.layer, "a list of layers"), BOOLEAN),
            "The layers that see each picture; by default they suit its size. With false, a "
            "picture is read as flat numbers.",
            True,
        ),
        "memory": Key(
            NETWORK_BLOCK.layer,
            "A recurrent layer, such as `{gru: 64}`, to go before the hidden layers.",
            None,
        ),
        "input": Key(
            Either(NAME, ListOf(NAME, "a list of names")),
            "What they read; by default the preprocess blocks that no other reads, else `obs`.",
            None,
        ),
    }
)


class Network(Either):
    """Blocks may be named `hidden` or `input` too, so a block is told by its source."""

    def pick(self, item: Item) -> Kind | None:
        if not isinstance(item.value, dict):
            return SHORTHAND if item.value is None else None
        blocks = [x.value for x in item.value.values() if isinstance(x.value, dict)]
        has_block = any(block.keys() & NETWORK_BLOCK.keys.keys() for block in blocks)
        short = not item.value or item.value.keys() & SHORTHAND.keys.keys() or not blocks
        return SHORTHAND if short and not has_block else BLOCKS

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        if self.pick(item) is BLOCKS:
            for name in SHORTHAND.keys:
                if name in item.value and not isinstance(item.value[name].value, dict):
                    problem = "it is for the short form, but this network is written as blocks"
                    return faults.add((*path, name), f"{problem}; change their layers instead")
        return super().resolve(item, path, faults)


NETWORK = Network(BLOCKS, SHORTHAND)
ALGORITHM = Typed("algorithm", ALGORITHMS, class_keys)
OPTIONAL_ENV = Record(ENV.keys | {"id": replace(ENV.keys["id"], default=None)}, ENV.main)
SPEC = Record(
    {
        "version": Key(Scalar("1", {"enum": [1]}), "The version of the spec language.", 1),
        "imports": Key(
            ListOf(NAME, "a list of files or modules", 0, 100),
            "Files beside the spec, or modules, to import before any name is looked up.",
            [],
        ),
        "env": Key(OPTIONAL_ENV, "The environment. `bc` and `iql` can do without.", {}),
        "data": Key(DATA, "A log to learn from.", None),
        "preprocess": Key(PREPROCESS, "Blocks that prepare the observation.", None),
        "network": Key(NETWORK, "Blocks that learn.", {}),
        "algorithm": Key(ALGORITHM, "How they learn."),
        "train": Key(TRAIN, "The budget, the seed, and what is saved.", {}),
        "evaluate": Key(Either(EVALUATE, BOOLEAN), "Scoring while it trains; false is off.", {}),
    }
)


def _section_of(key: str) -> str:
    """Where a key goes that is indented too little, or given to --set without its section."""
    sections = {
        "env": [*ENV.keys],
        "data": [*DATA.keys],
        "network": [*SHORTHAND.keys],
        "algorithm": ["type", *(key for x in ALGORITHM.records.values() for key in x.keys)],
        "train": [*TRAIN.keys],
        "evaluate": [*EVALUATE.keys],
    }
    homes = [f"{name}.{key}" for name, keys in sections.items() if key in keys]
    return f"did you mean {' or '.join(homes)}?" if homes else ""


SPEC.hint = _section_of


def schema(imports: Iterable[str] = ()) -> dict[str, Any]:
    """With the names that these files and modules define, once they are imported."""
    with users_names(files_of(imports)) if imports else nullcontext():
        draft = "http://json-schema.org/draft-07/schema#"
        with_env = {"required": ["env"], "properties": {"env": ENV.schema()}}
        source = {"anyOf": [with_env, {"required": ["data"]}]}
        return {"$schema": draft, "title": "rlgraph spec", **SPEC.schema(), **source}
