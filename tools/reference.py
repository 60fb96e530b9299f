"""Writes docs/spec.md from the definitions of the spec language: python -m tools.reference"""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rlgraph.algorithms import ALGORITHMS
from rlgraph.algorithms.traces import TRACE_OPTIMIZER
from rlgraph.compiler import language
from rlgraph.envs.settings import WRAPPER
from rlgraph.experience.replay import PRIORITIES
from rlgraph.layers.network import INIT
from rlgraph.nn.noise import NOISE
from rlgraph.spec.choices import Choice
from rlgraph.spec.kinds import REQUIRED, Key, Record
from tools.markdown import table

PAGE = Path(__file__).parents[1] / "docs" / "spec.md"
TEMPLATE = Path(__file__).with_name("reference.md")


def as_yaml(value: Any) -> str:
    if value is REQUIRED:
        return "required"
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False).strip()[1:-1]
    return f"`{text}`"


def takes(key: Key) -> str:
    """Schedules and intervals are explained once, so here they go by their names."""
    expects = key.kind.expects.replace("{from, to, over}, or {from, decay, per, to}", "a schedule")
    return expects.replace("a whole number from 1 up, or {episodes}", "an interval")


def keys_table(record: Record) -> str:
    rows = [[f"`{k}`", takes(x), as_yaml(x.default), x.doc] for k, x in record.keys.items()]
    return table(["Key", "Takes", "Default", "Meaning"], rows)


def choice_table(choice: Choice) -> str:
    def settings(record: Record) -> str:
        return "<br>".join(f"`{k}` ({as_yaml(x.default)}): {x.doc}" for k, x in record.keys.items())

    rows = [[f"`{k}`", choice.doc(k), settings(x)] for k, x in choice.records.items()]
    return table(["Name", "Meaning", "Keys (default)"], rows)


def sources_table(sources: Mapping[str, Any]) -> str:
    return table(["Source", "Meaning"], [[f"`{k}`", x.__doc__] for k, x in sources.items()])


def algorithm_tables() -> dict[str, str]:
    records = language.ALGORITHM.records
    meanings: dict[tuple[str, str, str], list[str]] = {}
    for name, record in records.items():
        for key, x in record.keys.items():
            meanings.setdefault((key, takes(x), x.doc), []).append(name)
    rows = [
        [f"`{key}`", "all" if len(names) == len(records) else ", ".join(names), kind, doc]
        for (key, kind, doc), names in sorted(meanings.items())
    ]
    defaults = [
        [
            f"`{key}`",
            *(as_yaml(x.keys[key].default) if key in x.keys else "" for x in records.values()),
        ]
        for key in sorted({key for key, _, _ in meanings})
    ]
    elsewhere = {
        "`env.copies`": "copies",
        "`train.steps`": "steps",
        "`network.hidden`": "hidden",
        "`network.activation`": "activation",
    }
    defaults += [
        [label, *(as_yaml(getattr(x.defaults, attribute)) for x in ALGORITHMS.values())]
        for label, attribute in elsewhere.items()
    ]
    kinds = [[f"`{name}`", inspect.getdoc(x) or ""] for name, x in ALGORITHMS.items()]
    return {
        "algorithms": table(["`type`", "What it is"], kinds),
        "algorithm_keys": table(["Key", "Algorithms", "Takes", "Meaning"], rows),
        "algorithm_defaults": table(["Key", *records], defaults),
    }


def page() -> str:
    tables = {
        "spec": table(
            ["Key", "Meaning"], [[f"`{k}`", x.doc] for k, x in language.SPEC.keys.items()]
        ),
        "env": keys_table(language.ENV),
        "data": keys_table(language.DATA),
        "wrapper": keys_table(WRAPPER),
        "preprocess_sources": sources_table(language.PREPROCESS_BLOCK.sources),
        "preprocessors": choice_table(language.PREPROCESS_BLOCK.layer),
        "network_sources": sources_table(language.NETWORK_BLOCK.sources),
        "layers": choice_table(language.NETWORK_BLOCK.layer),
        "init": choice_table(INIT),
        "shorthand": table(
            ["Key", "Meaning"], [[f"`{k}`", x.doc] for k, x in language.SHORTHAND.keys.items()]
        ),
        **algorithm_tables(),
        "optimizers": choice_table(TRACE_OPTIMIZER),
        "noise": choice_table(NOISE),
        "priorities": keys_table(PRIORITIES),
        "train": keys_table(language.TRAIN),
        "evaluate": keys_table(language.EVALUATE),
    }
    text = TEMPLATE.read_text(encoding="utf-8")
    for name, content in tables.items():
        text = text.replace(f"<!-- {name} -->", content)
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
