"""Checks a spec against its environment's spaces, fills every default, and builds its model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlgraph.algorithms import ALGORITHMS, Algorithm
from rlgraph.compiler import language
from rlgraph.compiler.clones import Clone, complete_fine_tuning, gentle_defaults
from rlgraph.compiler.default_network import expand_short_form
from rlgraph.compiler.imports import files_of, import_all, written_imports
from rlgraph.compiler.logged import Logged, check_column_order, check_sources, interface_of_log
from rlgraph.compiler.policy_check import claim_policy_state
from rlgraph.compiler.references import anchor_paths, init_from
from rlgraph.compiler.run_settings import FIT, complete_evaluation, evaluation_settings
from rlgraph.compiler.sources import Sources, sources_of
from rlgraph.compiler.tasks import task_of
from rlgraph.data import Log, read_log, reporting
from rlgraph.envs.factory import (
    Environment,
)
from rlgraph.envs.interface import Interface, inspect_environment
from rlgraph.errors import UsageError
from rlgraph.examples import examples
from rlgraph.model.builder import build_model
from rlgraph.model.model import Model
from rlgraph.model.task import Task
from rlgraph.nn.base import Outline
from rlgraph.spec import document
from rlgraph.spec.blame import blaming_users
from rlgraph.spec.choices import chosen
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults
from rlgraph.spec.overrides import override
from rlgraph.spec.registry import users_names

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
        return Environment(self.spec["env"], imports=self.spec["imports"], faults=self.faults)

    @cached_property
    def sources(self) -> Sources:
        """The user's files when training began, so that a later edit shows."""
        return sources_of(self.spec)

    @cached_property
    def log(self) -> Log:
        """The spec's `data`, which is read only when a run needs it."""
        with reporting(self.faults):
            return read_log(self.spec["data"], self.task)

    @cached_property
    def logged(self) -> Logged:
        return Logged.of(self.log, self.spec, self.algorithm, self.faults)

    @property
    def has_env(self) -> bool:
        return self.spec["env"]["id"] is not None

    @property
    def metric(self) -> str | None:
        """What it is scored by; None while that depends on whether episodes end."""
        return self.evaluation["metric"] if self.has_env else FIT

    @property
    def subject(self) -> str:
        """What it learns on, for a message."""
        return self.spec["env"]["id"] or Path(self.spec["data"]["path"]).name

    @property
    def outline(self) -> Outline:
        return self.algorithm.outline(self.spec["env"]["copies"], self.interface.time_limit)

    @property
    def evaluation(self) -> dict[str, Any]:
        """How to score the policy, even if training does not."""
        return self.spec["evaluate"] or evaluation_settings(True, self.spec, self.faults)


def compile_spec(
    source: Source,
    overrides: Mapping[str, Any] | None = None,
    interface: Interface | None = None,
    resumed: Spec | None = None,
) -> Experiment:
    """From a file or a dict. With an `interface`, no environment is made and no code imported.

    `resumed` is the resolved spec of the run that it is to continue.
    """
    if not isinstance(overrides, Mapping | None):
        raise UsageError("overrides must be a dict, such as {'train.seed': 1}")
    if isinstance(source, str | os.PathLike):
        root, origin = _read(Path(source)), Path(source)
    else:
        root = source if isinstance(source, Item) else document.wrap(dict(source), "spec")
        origin = Path()
    overrides = overrides or {}
    own = {path: value for path, value in overrides.items() if path.split(".")[0] == "imports"}
    with_imports = override(root, language.SPEC, own)
    imports = written_imports(with_imports, origin)
    if interface is None:
        import_all(imports, Faults(with_imports))
    with users_names(files_of(imports)), blaming_users():
        return _compile(root, origin, overrides, interface, resumed)


def _compile(
    root: Item,
    origin: Path,
    overrides: Mapping[str, Any],
    interface: Interface | None,
    resumed: Spec | None,
) -> Experiment:
    root, postponed = _override_written(root, overrides)
    faults = Faults(root)
    spec = language.SPEC.resolve(root, (), faults)
    if faults.found and interface is not None:
        needed = ", ".join(spec["imports"] or ["whatever defined these names for its training"])
        faults.add(("imports",), f"loading a run imports nothing; first import {needed}")
    if spec["env"] and spec["train"]:
        check_sources(spec, faults)
    if faults.under("env") or faults.under("data") or not spec["env"] or not spec["algorithm"]:
        faults.check()
    clone, is_stored = None, interface is not None
    if interface is None:
        anchor_paths(spec, origin, overrides)
        has_env = spec["env"]["id"]
        interface = (
            inspect_environment(spec["env"], faults) if has_env else interface_of_log(spec, faults)
        )
    check_column_order(spec, interface, faults)
    task = task_of(interface, spec["env"], faults)
    if init_from(spec) and not is_stored:
        clone = Clone.of(spec, task, resumed)
    algorithm = _algorithm(spec, root, task, gentle=bool(clone or spec["train"]["fine_tune"]))
    problems = list(algorithm.validate(interface.time_limit))
    for problem in problems:
        faults.add(*problem)
    if problems or faults.under("env") or spec["network"] is None:
        faults.check()
    memory = None
    if clone:
        clone.join(spec, "preprocess", algorithm, faults)
    if _is_shorthand(_written_network(root)):
        memory = spec["network"]["memory"]
        expand_short_form(spec, algorithm, postponed, faults)
        if clone and not faults.under("network"):
            clone.replace_policy(spec, algorithm, faults)
    elif clone:
        clone.join(spec, "network", algorithm, faults)
    spec["preprocess"] = spec["preprocess"] or {}
    model = build_model(spec, task, algorithm.outputs(), faults)
    complete_fine_tuning(spec, clone, algorithm, faults)
    if memory and not model.recurrent_nodes and not faults.found:
        reason = f"{chosen(memory)[0]} is not recurrent; use gru, lstm or lru"
        faults.add(("network", "memory"), reason)
    _fill_defaults(spec, algorithm, faults)
    complete_evaluation(spec, algorithm, faults, interface.time_limit)
    if not any(map(faults.under, ("preprocess", "network", "algorithm"))):
        for problem in algorithm.validate_network(model, spec["env"]["copies"]):
            faults.add(*problem)
        _drop_unused_keys(spec, root, algorithm, model, faults)
    faults.check()
    claim_policy_state(algorithm, model)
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


def _given_keys(root: Item) -> dict[str, Any]:
    written = root.value["algorithm"].plain()
    return {k: v for k, v in written.items() if v is not None} if isinstance(written, dict) else {}


def _algorithm(spec: Spec, root: Item, task: Task, gentle: bool) -> Algorithm:
    """With the defaults that follow from other keys, which also go into the spec."""
    settings, given = spec["algorithm"], _given_keys(root)
    create = ALGORITHMS[settings["type"]]
    dependent = create(settings, task).dependent_defaults()
    if "log_std_init" in settings and init_from(spec):
        dependent["log_std_init"] = None
    if "learning_starts" in settings and spec["data"]:
        dependent["learning_starts"] = 0
    if gentle:
        dependent |= gentle_defaults(create(settings, task))
    settings.update({key: value for key, value in dependent.items() if key not in given})
    return create(settings, task)


def _fill_defaults(spec: Spec, algorithm: Algorithm, faults: Faults) -> None:
    env, train = spec["env"], spec["train"]
    env["copies"] = env["copies"] or algorithm.defaults.copies
    if env["copies"] > algorithm.max_copies:
        key = ("kwargs", "num_envs") if "num_envs" in env["kwargs"] else ("copies",)
        faults.add(("env", *key), f"this algorithm's limit is {algorithm.max_copies} copies")
    if env["parallel"] and env["copies"] == 1:
        faults.add(("env", "parallel"), "it has no effect with one copy; raise env.copies")
    if not train["episodes"]:
        train["steps"] = train["steps"] or algorithm.defaults.steps


def _drop_unused_keys(
    spec: Spec, root: Item, algorithm: Algorithm, model: Model, faults: Faults
) -> None:
    settings, given = spec["algorithm"], _given_keys(root)
    for key, reason in algorithm.unused_keys(model).items():
        if given.get(key, False) is not False:
            faults.add(("algorithm", key), f"it has no effect, as {reason}; remove it")
        del settings[key]
    if not model.parameter_count(model.nodes):
        faults.add(("network",), "it has no weights to learn; add a dense layer")
