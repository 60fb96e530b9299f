"""The three views of an experiment: its network, its whole graph, and its training loop."""

from collections.abc import Callable
from typing import cast

from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.relocation import pure_path
from rlgraph.model.model import Model
from rlgraph.model.node import Node
from rlgraph.nn.offline import Offline
from rlgraph.spec.choices import chosen
from rlgraph.views.drawing import Arrow, Box, Drawing, Role
from rlgraph.views.text import brief, env_name, visible

STAGE_TITLES = {"signal": "signals", "preprocess": "preprocess", "network": "network"}
SEQUENCE_KEYS = ("sequence_length", "burn_in")  # which only a recurrent network's spec has


def network_view(experiment: Experiment) -> Drawing:
    return network_of(experiment.model, lambda node: _box(node, experiment.model))


def network_of(model: Model, box_of: Callable[[Node], Box]) -> Drawing:
    """The network, and the signals and preprocessors that it reads directly."""
    own = [node for node in model.nodes if node.stage == "network"]
    read = dict.fromkeys(x for node in own for x in node.inputs if x.stage != "network")
    boxes = {node: box_of(node) for node in (*read, *own)}
    arrows = [Arrow(boxes[x], boxes[node]) for node in own for x in node.inputs]
    return Drawing(list(boxes.values()), arrows + _loops(model, boxes))


def _loops(model: Model, boxes: dict[Node, Box]) -> list[Arrow]:
    return [Arrow(boxes[node], boxes[node], "state") for node in model.recurrent_nodes]


def full_view(experiment: Experiment) -> Drawing:
    model = experiment.model
    boxes = {
        node: _box(node, model, title)
        for stage, title in STAGE_TITLES.items()
        for node in model.nodes
        if node.stage == stage
    }
    arrows = [
        Arrow(boxes[x], box, node.type if node.layer.further_inputs and i else "")
        for node, box in boxes.items()
        for i, x in enumerate(node.inputs)
    ]
    return Drawing(list(boxes.values()), arrows + _loops(model, boxes))


def _box(node: Node, model: Model, group: str = "") -> Box:
    layer = node.layer
    unshown = [*layer.traits.unshown, *layer.further_inputs]  # An input is an arrow already.
    settings = [
        f"{key} {brief(value, 24)}"
        for key, value in node.settings.items()
        if key not in unshown and value != layer.keys[key].default
    ]
    details = ", ".join([kind_and_size(node), *settings])
    return Box(visible(node.name), (details,), _role(node, model), group)


def kind_and_size(node: Node) -> str:
    size = "×".join(map(str, node.shape)) or "1"
    if node.output.categorical:
        size += f" of {node.output.counts().max():.0f}"
    kind = "identity" if node.type == "input" else node.type
    return f"{kind} [{size}]"


def _role(node: Node, model: Model) -> Role:
    if node.stage != "network":
        return Role[node.stage]
    if node.block in model.outputs and model.blocks[node.block] is node:
        return Role.output
    if node.type in ("sum", "concat"):
        return Role.merge
    return Role.weights if model.weights.parameters([node]) else Role.function


def system_view(experiment: Experiment) -> Drawing:
    """The loop, with the parts that the algorithm says it has."""
    model, env, keys = experiment.model, experiment.spec["env"], experiment.spec["algorithm"]

    def part(title: str, role: Role, *details: str) -> Box:
        boxes.append(Box(title, tuple(filter(None, details)), role))
        return boxes[-1]

    def settings(*names: str) -> list[str]:
        return [f"{name} {brief(keys[name], 50)}" for name in names if keys.get(name) is not None]

    outline = experiment.outline
    boxes: list[Box] = []
    arrows: list[Arrow] = []
    copies = f"{env['copies']:,} copies" if env["copies"] > 1 else ""
    log = environment = None
    if data := experiment.spec["data"]:
        log = part("log", Role.signal, visible(pure_path(data["path"]).name))
    if experiment.has_env:
        environment = part("environment", Role.signal, env_name(env["id"]), copies)
    acts = not isinstance(experiment.algorithm, Offline)
    source = observed = cast(Box, environment or log)
    if kinds := dict.fromkeys(x.type for x in model.nodes if x.stage == "preprocess"):
        source = part("preprocessor", Role.preprocess, brief(", ".join(kinds), 60))
        arrows.append(Arrow(observed, source, "observation"))
    twin = "twin critics" if outline.critics == 2 else ""
    outputs = brief(", ".join(model.outputs), 60)
    size = f"{model.parameter_count(model.nodes):,} parameters"
    network = part("network", Role.weights, outputs, size, twin)
    exploration = ["samples the policy"] if experiment.algorithm.stochastic else []
    exploration = exploration if acts else ["imitates the log"]
    actor = part("actor", Role.output, *exploration, *settings(*outline.exploration_keys))
    memory = part(outline.memory, Role.memory, *settings(*outline.memory_keys, *SEQUENCE_KEYS))
    syncing = settings(*outline.target_keys)
    target = part("target network", Role.weights, *syncing) if syncing else None
    trainer = part(
        "trainer",
        Role.merge,
        f"{keys['type']} with {chosen(keys['optimizer'])[0]}",
        *settings("learning_rate", "gamma", "average_reward_rate"),
    )
    arrows += [
        Arrow(source, network, "observation" if source is observed else "features"),
        Arrow(network, actor, "outputs"),
        *(
            [Arrow(actor, environment, "action" if acts else "action, to score")]
            if environment
            else []
        ),
        *([Arrow(observed, memory, "observation, reward"), Arrow(actor, memory, "action")] * acts),
        *([Arrow(log, memory, "logged steps")] if log else []),
        Arrow(memory, trainer),
        Arrow(trainer, network, "weights"),
    ]
    if model.recurrent_nodes:
        arrows.append(Arrow(network, network, "state"))
    if target:
        arrows += [Arrow(network, target, "sync"), Arrow(target, trainer, "targets")]
    return Drawing(boxes, arrows)


VIEWS = {"network": network_view, "full": full_view, "system": system_view}
