"""`evaluate.env`: the environment that a policy is scored on, where it differs from training's."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rlgraph.compiler.tasks import task_of
from rlgraph.envs.interface import inspect_environment
from rlgraph.envs.settings import ENV
from rlgraph.model.task import Task
from rlgraph.spaces import Layout
from rlgraph.spec.document import Item
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import REQUIRED, Record

if TYPE_CHECKING:
    from rlgraph.compiler.experiment import Experiment

log = logging.getLogger("rlgraph")

Settings = dict[str, Any]


class Changes(Record):
    """Some keys of another record. It resolves to those that are written, with no defaults."""

    def __init__(self, whole: Record, names: tuple[str, ...]) -> None:
        keys = {name: whole.keys[name] for name in names}
        optional = {k: replace(x, default=None) for k, x in keys.items() if x.default is REQUIRED}
        fixed = f"only {', '.join(names)} can differ here"
        super().__init__(keys | optional, whole.main, lambda name: fixed * (name in whole.keys))

    def resolve(self, item: Item, path: tuple, faults: Faults) -> Any:
        written = self.expand(item).value
        return {
            name: value
            for name, value in super().resolve(item, path, faults).items()
            if isinstance(written, dict) and name in written and (value or name != self.main)
        }


SCORING_ENV = Changes(ENV, ("id", "kwargs", "wrappers", "time_limit", "compiled"))


def changed(env: Settings, changes: Settings) -> Settings:
    """The arguments that make a vector environment would mean nothing to another `id`."""
    leaves_vector = "num_envs" in env["kwargs"] and changes.get("id", env["id"]) != env["id"]
    kwargs = {} if leaves_vector else env["kwargs"]
    return env | changes | {"kwargs": kwargs | changes.get("kwargs", {})}


def scoring_setup(experiment: "Experiment") -> "Experiment":
    """The same agent in the environment of `evaluate.env`, which this makes once and checks."""
    if not (changes := experiment.evaluation["env"]):
        return experiment
    env, faults = changed(experiment.spec["env"], changes), _EvaluateFaults(experiment.faults.root)
    env |= {"copies": 1, "parallel": False}
    interface = inspect_environment(env, faults)
    if problem := misfit(task_of(interface, env, faults), experiment):
        faults.add(("env",), problem)
    faults.check()
    warn_of_other_actions(interface.action_space, experiment)
    return replace(
        experiment,
        spec=experiment.spec | {"env": env},
        interface=replace(experiment.interface, time_limit=interface.time_limit),
    )


def misfit(task: Task, trained: "Experiment") -> str | None:
    """Why the policy cannot play this task, if it cannot."""

    def form(x: Task) -> Any:
        heads = [(head.name, head.discrete, head.size) for head in x.heads]
        return heads, [(leaf.path, leaf.shape) for leaf in x.observations.leaves]

    def keys(x: Task) -> set[str]:
        return {str(leaf.path[0]) for leaf in x.observations.leaves if leaf.path}

    if form(task) == form(trained.task):
        return None
    spaces = f"{trained.interface.observation_space} and {trained.interface.action_space}"
    problem = f"this environment's spaces do not fit the policy, which needs {spaces}"
    has, needs = keys(task), keys(trained.task)
    if needs and has > needs:
        extra = ", ".join(sorted(has - needs))
        problem += f"; leave out {extra} with the wrapper FilterObservation and its filter_keys"
    return problem


def warn_of_other_actions(action_space: Any, trained: "Experiment") -> None:
    """The policy keeps the ranges that it was trained with, whatever the new spaces say."""
    actions = trained.interface.action_space
    ours, theirs = (_ranges(x) for x in (actions, action_space))
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-6, atol=0):
        log.warning(f"The action space has changed, but the policy still acts in {actions}.")


def _ranges(space: Any) -> np.ndarray:
    return np.hstack([(x.low.ravel(), x.high.ravel()) for x in Layout(space).leaves])


class _EvaluateFaults(Faults):
    """Reports a fault of `env` as one of `evaluate.env`."""

    def add(self, path: tuple, problem: str, where: str | None = None) -> None:
        super().add(("evaluate", *path), problem, where)
