"""What each node does with a sample of a run's steps. It is all worked out in NumPy, on copies."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.experience.sample import PREFIX
from rlgraph.graph import functions as fn
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F32, Tensor, Variable
from rlgraph.model.node import Node
from rlgraph.nn.base import GRADIENT_LENGTH
from rlgraph.spec.blame import blaming_users

AT_LIMIT = 0.99  # of an action, whose Box spans [-1, 1]
Arrays = Mapping[str, np.ndarray]


@dataclass
class NodeHealth:
    """Sizes are root mean squares. None is for what the node lacks, or the run does not hold."""

    output: float | None = None
    weights: float | None = None
    gradient: float | None = None
    dead: float | None = None  # the share of its units that are off in every row
    saturated: float | None = None  # the share of its values that are at a limit
    at_limit: float | None = None  # of a continuous head: the share of its actions that are
    value: float | None = None  # of an estimate of returns: the median, for the actions taken


def kept_sample(arrays: Arrays) -> dict[str, np.ndarray]:
    """The columns that training has kept, without the rows that it has yet to fill."""
    count = int(arrays.get(PREFIX + "count", 0))
    names = [name for name in arrays if name.startswith(PREFIX) and arrays[name].ndim]
    return {name.removeprefix(PREFIX): arrays[name][:count] for name in names} if count else {}


def measure(experiment: Experiment, arrays: Arrays, sample: Arrays) -> dict[str, NodeHealth]:
    """By the node's name. `arrays` are a run's variables, and `sample` may be empty."""
    model = experiment.model
    health = {node.name: NodeHealth() for node in model.nodes}
    with np.errstate(all="ignore"):  # The numbers of a run that diverged are not finite.
        for node in model.nodes:
            if weights := {w.name: arrays[w.name] for w in model.weights.parameters([node])}:
                health[node.name].weights = root_mean_square(weights.values())
                health[node.name].gradient = _gradient(weights, arrays)
        if sample:
            outputs, actions = _replay(experiment, arrays, sample)
            for node, output in outputs.items():
                if all(f"obs/{field}" in sample for field in node.fields):
                    _describe_output(health[node.name], node, output)
            _describe_heads(health, experiment, actions)
            _describe_values(health, experiment, outputs, sample.get("action", actions))
    return health


def root_mean_square(arrays: Iterable[np.ndarray]) -> float:
    values = np.concatenate([x.ravel() for x in arrays], dtype=float)
    return math.sqrt(np.square(values).mean())


def first_weights(experiment: Experiment, nodes: Iterable[Node]) -> float:
    """Their size in an untrained network. Drawing them again can be slow."""
    first = {w: np.zeros(w.shape, w.dtype) for w in experiment.model.weights.parameters(nodes)}
    for w, array in first.items():
        w.initialize(array, experiment.spec["train"]["seed"])
    return root_mean_square(first.values())


def _gradient(weights: Arrays, arrays: Arrays) -> float | None:
    if any(GRADIENT_LENGTH + name not in arrays for name in weights):
        return None
    length = math.hypot(*(float(arrays[GRADIENT_LENGTH + name]) for name in weights))
    return length / math.sqrt(sum(w.size for w in weights.values()))


def _replay(
    experiment: Experiment, arrays: Arrays, sample: Arrays
) -> tuple[dict[Node, np.ndarray], np.ndarray]:
    """Each node's output as when acting, and the policy's best actions."""
    model, rows = experiment.model, len(sample["reward"])
    given = dict(arrays)

    def column(name: str, width: int, dtype: np.dtype) -> Variable:
        given[f"health/{name}"] = sample.get(name, np.zeros(()))  # No output reads what is missing.
        return Variable(f"health/{name}", (rows, width), dtype)

    def kept(name: str, x: Tensor) -> Variable:
        variable = Variable(f"health/result/{name}", x.shape, x.dtype)
        variable.assign(x)
        return variable

    with blaming_users(), Program() as program:
        fields = model.field_widths.items()
        forward = model.forward({k: column(f"obs/{k}", n, model.field_types[k]) for k, n in fields})
        best = kept("action", experiment.algorithm.decide(forward, None))
        taken = column("action", best.shape[1], F32) if "action" in sample else best
        forward.action = fn.clip(taken, -1.0, 1.0)
        outputs = {x: kept(str(i), forward.signal(x).tensor) for i, x in enumerate(model.nodes)}
    for name, variable in program.variables.items():  # The oracle starts from these, not afresh.
        if name in given:
            program.variables[name] = Variable(name, variable.shape, variable.dtype, given[name])
    oracle = Oracle({"health": program})
    oracle.run("health")
    return {node: oracle[x] for node, x in outputs.items()}, oracle[best]


def _describe_output(health: NodeHealth, node: Node, output: np.ndarray) -> None:
    traits = node.layer.traits
    health.output = root_mean_square([output])
    with blaming_users():
        if traits.dead:
            off = np.asarray(traits.dead(output))
            if node.output.picture:  # Its units are the channels, whose weights all places share.
                off = off.reshape(-1, off.shape[-1])
            health.dead = float(off.all(axis=0).mean())
        if traits.saturated:
            health.saturated = float(np.mean(traits.saturated(output)))


def _describe_heads(
    health: dict[str, NodeHealth], experiment: Experiment, actions: np.ndarray
) -> None:
    heads, blocks = experiment.task.heads, experiment.model.blocks
    parts = np.split(actions, np.cumsum([head.width for head in heads])[:-1], axis=1)
    for head, part in zip(heads, parts, strict=True):
        if head.name in blocks and not head.discrete and head.bounded.any():
            at_limit = np.abs(part[:, head.bounded]) > AT_LIMIT
            health[blocks[head.name].name].at_limit = float(at_limit.mean())


def _describe_values(
    health: dict[str, NodeHealth],
    experiment: Experiment,
    outputs: dict[Node, np.ndarray],
    actions: np.ndarray,
) -> None:
    model, heads = experiment.model, experiment.task.heads
    for node in (model.blocks[name] for name, x in model.outputs.items() if x.value):
        values = outputs[node].reshape(len(actions), -1)
        if [head.size for head in heads if head.discrete] == [values.shape[1]] and not heads[1:]:
            # The value of an action that a mask forbids is never trained.
            values = np.take_along_axis(values, actions.astype(int), axis=1)
        health[node.name].value = float(np.median(values))
