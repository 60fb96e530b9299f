"""The three views of an experiment: its network, its whole graph, and its training loop."""

import inspect
from typing import Any

from rlgraph.compiler.experiment import Experiment
from rlgraph.model.model import Model
from rlgraph.model.node import Node
from rlgraph.spec.kinds import chosen
from rlgraph.views.drawing import Arrow, Box, Drawing, Role
from rlgraph.views.text import brief, visible

STAGE_TITLES = {"signal": "signals", "preprocess": "preprocess", "network": "network"}
UNSHOWN = ("init", "max_abs_weight", "signal")  # A mask's signal is an arrow already.


def network_view(experiment: Experiment) -> Drawing:
    """The network, and the signals and preprocessors that it reads directly."""
    model = experiment.model
    own = [node for node in model.nodes if node.stage == "network"]
    read = dict.fromkeys(x for node in own for x in node.inputs if x.stage != "network")
    boxes = {node: _box(node, model) for node in (*read, *own)}
    arrows = [Arrow(boxes[x], boxes[node]) for node in own for x in node.inputs]
    return Drawing(list(boxes.values()), arrows)


def full_view(experiment: Experiment) -> Drawing:
    model = experiment.model
    boxes = {
        node: _box(node, model, title)
        for stage, title in STAGE_TITLES.items()
        for node in model.nodes
        if node.stage == stage
    }
    arrows = [
        Arrow(boxes[x], box, "mask" if node.type == "mask" and i else "")
        for node, box in boxes.items()
        for i, x in enumerate(node.inputs)
    ]
    return Drawing(list(boxes.values()), arrows)


def _box(node: Node, model: Model, group: str = "") -> Box:
    defaults = {k: x.default for k, x in inspect.signature(node.function).parameters.items()}
    settings = [
        f"{key} {brief(value, 24)}"
        for key, value in node.settings.items()
        if key not in (*UNSHOWN, "units") and value != defaults.get(key)
    ]
    size = "×".join(map(str, node.shape)) or "1"
    if node.output.categorical:
        size += f" of {node.output.counts().max():.0f}"
    kind = "identity" if node.type == "input" else node.type
    details = ", ".join([f"{kind} [{size}]", *settings])
    return Box(visible(node.name), (details,), _role(node, model), group)


def _role(node: Node, model: Model) -> Role:
    if node.stage != "network":
        return Role[node.stage]
    if node.block in model.outputs and model.blocks[node.block] is node:
        return Role.output
    if node.type in ("sum", "concat"):
        return Role.merge
    return Role.weights if model.weights.parameters([node]) else Role.function


def system_view(experiment: Experiment) -> Drawing:
    """The loop. Which parts it has follows from the algorithm's keys."""
    model, env, keys = experiment.model, experiment.spec["env"], experiment.spec["algorithm"]

    def part(title: str, role: Role, *details: str) -> Box:
        boxes.append(Box(title, tuple(filter(None, details)), role))
        return boxes[-1]

    def settings(*names: str) -> list[str]:
        return [f"{name} {brief(keys[name], 50)}" for name in names if keys.get(name) is not None]

    boxes: list[Box] = []
    arrows: list[Arrow] = []
    copies = f"{env['copies']:,} copies" if env["copies"] > 1 else ""
    source = environment = part("environment", Role.signal, _file_name(env["id"]), copies)
    if kinds := dict.fromkeys(x.type for x in model.nodes if x.stage == "preprocess"):
        source = part("preprocessor", Role.preprocess, brief(", ".join(kinds), 60))
        arrows.append(Arrow(environment, source, "observation"))
    twin = "twin critics" if getattr(experiment.algorithm, "twin", False) else ""
    outputs = brief(", ".join(model.outputs), 60)
    size = f"{model.parameter_count(model.nodes):,} parameters"
    network = part("network", Role.weights, outputs, size, twin)
    exploration = ["samples the policy"] if experiment.algorithm.stochastic else []
    actor = part("actor", Role.output, *(exploration or settings("epsilon", "noise")))
    memory = part(*_memory(keys))
    syncing = settings("tau", "target_update_interval")
    target = part("target network", Role.weights, *syncing) if syncing else None
    trainer = part(
        "trainer",
        Role.merge,
        f"{keys['type']} with {chosen(keys['optimizer'])[0]}",
        *settings("learning_rate", "gamma", "average_reward_rate"),
    )
    arrows += [
        Arrow(source, network, "observation" if source is environment else "features"),
        Arrow(network, actor, "outputs"),
        Arrow(actor, environment, "action"),
        Arrow(environment, memory, "observation, reward"),
        Arrow(actor, memory, "action"),
        Arrow(memory, trainer),
        Arrow(trainer, network, "weights"),
    ]
    if target:
        arrows += [Arrow(network, target, "sync"), Arrow(target, trainer, "targets")]
    return Drawing(boxes, arrows)


def _memory(keys: dict[str, Any]) -> tuple[str, Role, str]:
    """Where steps wait for the trainer."""
    if "buffer_size" in keys:
        sizes = f"{keys['buffer_size']:,} steps, batches of {keys['batch_size']:,}"
        return "prioritized replay" if keys["prioritized_replay"] else "replay", Role.memory, sizes
    if "trace_decay" in keys:
        return "traces", Role.memory, f"trace_decay {brief(keys['trace_decay'])}"
    return "rollout", Role.memory, f"n_steps {brief(keys['n_steps'])}"


def _file_name(env_id: str) -> str:
    """Without its folder, so that a diagram is the same wherever the spec lies."""
    return visible(env_id.replace("\\", "/").rpartition("/")[2] if ".py:" in env_id else env_id)


VIEWS = {"network": network_view, "full": full_view, "system": system_view}
