"""The spec language: every section and key, with its kind, default and meaning."""

from typing import Any

from rlgraph.algorithms import ALGORITHMS
from rlgraph.algorithms.base import MAX_COPIES
from rlgraph.algorithms.parts.clock import EPISODES, INTERVAL
from rlgraph.model.model import STAGES
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import (
    BOOLEAN,
    BOUNDS,
    DATA,
    NAME,
    NUMBER,
    POSITIVE,
    Choice,
    Either,
    Key,
    Kind,
    ListOf,
    MapOf,
    Record,
    Scalar,
    Typed,
    whole,
    word,
)

ENDLESS_CAP = 10_000  # where evaluation cuts an episode that has no time limit


class Block(Record):
    """One source, then layers. With a fault it resolves to None."""

    def __init__(self, stage: str) -> None:
        self.sources, layers = STAGES[stage]
        self.layer = Choice(f"{stage} layer", layers)
        for other, (_, its_layers) in STAGES.items():
            self.layer.hints |= dict.fromkeys(its_layers, f"it belongs in a block under {other}")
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
CALLABLE = "`package.module:callable`, or `file.py:callable` relative to the spec"
KWARGS = MapOf(DATA, "a map of arguments")
WRAPPER = Record(
    {
        "id": Key(NAME, f"A class in `gymnasium.wrappers`, {CALLABLE}."),
        "kwargs": Key(KWARGS, "Its arguments after the environment.", {}),
    },
    main="id",
)
ENV = Record(
    {
        "id": Key(NAME, f"A Gymnasium id, {CALLABLE}."),
        "kwargs": Key(KWARGS, "The environment's arguments.", {}),
        "wrappers": Key(ListOf(WRAPPER, "a list of wrappers", 0, 100), "Innermost first.", []),
        "copies": Key(
            whole(1, MAX_COPIES), "How many run at once; by default the algorithm's.", None
        ),
        "time_limit": Key(
            whole(), "Steps after which an episode is cut; by default its own.", None
        ),
        "compiled": Key(
            BOOLEAN,
            "Whether to use the compiled loop where the environment allows it. With false, "
            "Gymnasium's own class runs, or your functions as plain Python.",
            True,
        ),
        "parallel": Key(BOOLEAN, "Step each copy in a process of its own.", False),
        "action_bounds": Key(
            BOUNDS, "Bounds for continuous actions, within the space's own.", None
        ),
        "action_mask": Key(
            Either(NAME, MapOf(NAME, "one for each head")),
            "An observation key, or `info.KEY`, that is non-zero for the allowed actions.",
            None,
        ),
    },
    main="id",
)
SECONDS = Record({"seconds": Key(POSITIVE, "Seconds on the clock.")})
TRAIN = Record(
    {
        "steps": Key(whole(), "The budget, summed over copies; by default the algorithm's.", None),
        "episodes": Key(whole(), "The budget in episodes.", None, excludes="steps"),
        "seed": Key(whole(0, 2**64), "Seeds every random stream.", 0),
        "checkpoint_every": Key(
            Either(whole(), EPISODES, SECONDS), "How often to save the whole run.", {"seconds": 60}
        ),
        "log_every": Key(
            INTERVAL,
            "How often `metrics.csv` gets a row; by default every 1,000 steps, and from a "
            "million steps on, 900 times for each tenfold.",
            None,
        ),
        "log_info": Key(
            ListOf(NAME, "a list of keys", 0, 1000),
            "Numeric `info` keys to average in each row.",
            [],
        ),
        "tensorboard": Key(BOOLEAN, "Also write the metrics for TensorBoard.", False),
        "threads": Key(whole(1, 64), "Threads for wide layers. Results do not depend on it.", 1),
        "init_from": Key(NAME, "A run or checkpoint whose weights to start from, by block.", None),
    }
)
EVALUATE = Record(
    {
        "every": Key(INTERVAL, "How often to score the policy.", 10_000),
        "episodes": Key(whole(1, 10**6), "The episodes of each evaluation.", 20),
        "sample": Key(BOOLEAN, "Sample actions instead of taking the likeliest.", False),
        "max_steps": Key(
            whole(),
            f"Cuts a longer episode; by default {ENDLESS_CAP:,} if there is no time limit.",
            None,
        ),
        "metric": Key(
            word("return", "reward_per_step"),
            "The score; by default `return`, or for an average-reward agent `reward_per_step`.",
            None,
        ),
        "stop_at": Key(NUMBER, "End the run once the score is at least this.", None),
    }
)
ALGORITHM = Typed("algorithm", ALGORITHMS)
SPEC = Record(
    {
        "version": Key(Scalar("1", {"enum": [1]}), "The version of the spec language.", 1),
        "env": Key(ENV, "The environment."),
        "preprocess": Key(PREPROCESS, "Blocks that prepare the observation.", None),
        "network": Key(NETWORK, "Blocks that learn.", {}),
        "algorithm": Key(ALGORITHM, "How they learn."),
        "train": Key(TRAIN, "The budget, the seed, and what is saved.", {}),
        "evaluate": Key(Either(EVALUATE, BOOLEAN), "Scoring while it trains; false is off.", {}),
    }
)


def _section_hints() -> dict[str, str]:
    """Where a key goes that is indented too little, or given to --set without its section."""
    sections = {
        "env": [*ENV.keys],
        "network": [*SHORTHAND.keys],
        "algorithm": ["type", *(key for x in ALGORITHM.records.values() for key in x.keys)],
        "train": [*TRAIN.keys],
        "evaluate": [*EVALUATE.keys],
    }
    homes = {
        key: " or ".join(f"{name}.{key}" for name in sections if key in sections[name])
        for keys in sections.values()
        for key in keys
    }
    return {key: f"did you mean {home}?" for key, home in homes.items()}


SPEC.hints = _section_hints()


def schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "rlgraph spec",
        **SPEC.schema(),
    }
