"""Checks a spec against its environment's spaces, fills every default, and builds its model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlgraph.algorithms import ALGORITHMS, Algorithm
from rlgraph.compiler import language
from rlgraph.compiler.references import anchor_paths
from rlgraph.compiler.run_settings import complete_evaluation, evaluation_settings
from rlgraph.compiler.tasks import task_of
from rlgraph.envs.factory import (
    Environment,
)
from rlgraph.envs.interface import Interface, inspect_environment
from rlgraph.errors import UsageError
from rlgraph.examples import examples
from rlgraph.model.model import Model, reads
from rlgraph.model.task import Task
from rlgraph.spec import document
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import Kind, MapOf
from rlgraph.spec.overrides import override

Source = str | os.PathLike | Mapping[str, Any] | Item
Spec = dict[str, Any]


@dataclass
class Experiment:
    spec: Spec  # resolved: every default is written out
    interface: Interface
    task: Task
    model: Model
    algorithm: Algorithm
    faults: Faults  # for later stages, to say where a key stands

    @property
    def environment(self) -> Environment:
        return Environment(self.spec["env"])

    @property
    def evaluation(self) -> dict[str, Any]:
        """How to score the policy, even if training does not."""
        return self.spec["evaluate"] or evaluation_settings(True, self.spec, self.faults)


def compile_spec(
    source: Source, overrides: Mapping[str, Any] | None = None, interface: Interface | None = None
) -> Experiment:
    """From a file or a dict. With an `interface`, no environment is made and no code imported."""
    if not isinstance(overrides, Mapping | None):
        raise UsageError("overrides must be a dict, such as {'train.seed': 1}")
    if isinstance(source, str | os.PathLike):
        root, folder = _read(Path(source)), Path(source).parent
    else:
        root = source if isinstance(source, Item) else document.wrap(dict(source), "spec")
        folder = Path()
    root, postponed = _override_written(root, overrides or {})
    faults = Faults(root)
    spec = language.SPEC.resolve(root, (), faults)
    if faults.under("env") or not spec["env"] or not spec["algorithm"]:
        faults.check()
    if interface is None:
        anchor_paths(spec, folder, overrides or {})
        interface = inspect_environment(spec["env"], faults)
    task = task_of(interface, spec["env"], faults)
    algorithm = ALGORITHMS[spec["algorithm"]["type"]](spec["algorithm"], task)
    objections = list(algorithm.objections(interface.time_limit))
    for objection in objections:
        faults.add(*objection)
    if objections or faults.under("env") or spec["network"] is None:
        faults.check()
    _expand_blocks(spec, root, algorithm, postponed, faults)
    model = Model(spec, task, algorithm.outputs(), faults)
    _fill_defaults(spec, algorithm, faults)
    if not any(map(faults.under, ("preprocess", "network", "algorithm"))):
        _settle_algorithm(spec, root, algorithm, model, faults)
    faults.check()
    return Experiment(spec, interface, task, model, algorithm, faults)


def _read(path: Path) -> Item:
    if os.path.isdir(path) and (inner := min(path.glob("*.yaml"), default=None)):
        raise UsageError(f"{path}: cannot read a folder; give a spec, such as {inner}")
    if not os.path.exists(path) and path.stem in examples():
        raise UsageError(f"{path}: no such file; rlgraph new {path.stem} copies that spec here")
    return document.read(path)


def _written_network(root: Item) -> Item:
    return (root.value if isinstance(root.value, dict) else {}).get("network", root.holding({}))


def _override_written(root: Item, overrides: Mapping[str, Any]) -> tuple[Item, dict[str, Any]]:
    """Overrides that reach into a default network must wait until that is written out."""
    postponed = {}
    for path, value in overrides.items():
        section, *inner = path.split(".")
        network = _written_network(root)
        implied = section == "network" and inner[1:] and _is_shorthand(network)
        if implied and inner[0] not in (network.value or ()):
            postponed[path] = value
        else:
            root = override(root, language.SPEC, {path: value})
    if not _is_shorthand(_written_network(root)):
        return override(root, language.SPEC, postponed), {}
    return root, postponed


def _is_shorthand(network: Item) -> bool:
    return language.NETWORK.pick(network) is language.SHORTHAND


def _expand_blocks(
    spec: Spec, root: Item, algorithm: Algorithm, postponed: dict[str, Any], faults: Faults
) -> None:
    """Write out the blocks that a shorthand, or a missing section, stands for."""

    def resolved(kind: Kind, value: Any, section: str, changes: Mapping[str, Any]) -> Any:
        item = document.wrap({section: value}, faults.locate((section,)))
        item = override(item, MapOf(kind, ""), changes)
        return kind.resolve(item.value[section], (section,), faults)

    if not _is_shorthand(_written_network(root)):
        spec["preprocess"] = spec["preprocess"] or {}
        return
    short = spec["network"]
    short["hidden"] = algorithm.default_hidden if short["hidden"] is None else short["hidden"]
    short["activation"] = short["activation"] or algorithm.default_activation
    in_short = {k: v for k, v in postponed.items() if k.split(".")[1] in short}
    if in_short:
        short = resolved(language.SHORTHAND, short, "network", in_short)
    measures = any(not leaf.discrete for leaf in algorithm.task.observations.leaves)
    if (
        spec["preprocess"] is None
        and algorithm.default_normalize
        and measures
        and not short["input"]
    ):
        blocks = {"normalized": {"input": "obs", "layers": ["normalize"]}}
        spec["preprocess"] = resolved(language.PREPROCESS, blocks, "preprocess", {})
    preprocess = spec["preprocess"] = spec["preprocess"] or {}
    if faults.under("network") or faults.under("preprocess"):
        faults.check()
    read = {name for block in preprocess.values() for name in reads(block)}
    inputs = short["input"] or [name for name in preprocess if name not in read] or ["obs"]
    inputs = [inputs] if isinstance(inputs, str) else inputs
    blocks = algorithm.default_network(
        {"input": inputs[0]} if len(inputs) == 1 else {"concat": inputs},
        short["hidden"],
        short["activation"],
    )
    in_blocks = {k: v for k, v in postponed.items() if k not in in_short}
    spec["network"] = resolved(language.BLOCKS, blocks, "network", in_blocks)


def _fill_defaults(spec: Spec, algorithm: Algorithm, faults: Faults) -> None:
    env, train = spec["env"], spec["train"]
    env["copies"] = env["copies"] or algorithm.default_copies
    if env["copies"] > algorithm.max_copies:
        faults.add(("env", "copies"), f"this algorithm's limit is {algorithm.max_copies}")
    if env["parallel"] and env["copies"] == 1:
        faults.add(("env", "parallel"), "it has no effect with one copy; raise env.copies")
    if not train["episodes"]:
        train["steps"] = train["steps"] or algorithm.default_steps
    complete_evaluation(spec, algorithm, faults)


def _settle_algorithm(
    spec: Spec, root: Item, algorithm: Algorithm, model: Model, faults: Faults
) -> None:
    written, settings = root.value["algorithm"].plain(), spec["algorithm"]
    given = {k: v for k, v in written.items() if v is not None} if isinstance(written, dict) else {}
    for key, value in algorithm.dependent_defaults().items():
        if key not in given:
            settings[key] = vars(algorithm)[key] = value
    for key, reason in algorithm.idle_keys(model).items():
        if given.get(key, False) is not False:
            faults.add(("algorithm", key), f"it has no effect, as {reason}; remove it")
        del settings[key]
    if not model.parameter_count(model.nodes):
        faults.add(("network",), "it has no weights to learn; add a dense layer")
