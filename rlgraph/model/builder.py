"""Builds a spec's blocks into a graph of nodes, and infers and checks every shape."""

import graphlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.graph.program import Program
from rlgraph.graph.tensor import Tensor
from rlgraph.model.forward import current_layer
from rlgraph.model.layer import STAGES, Layer, Traits
from rlgraph.model.layer_state import read_field
from rlgraph.model.model import Model, Output, placeholder, sources_of
from rlgraph.model.node import Node, ancestors
from rlgraph.model.previous_action import PREVIOUS_ACTION, previous_action
from rlgraph.model.signal import LayerError, Signal, joined
from rlgraph.model.task import Task
from rlgraph.spaces import Leaf, field_name
from rlgraph.spec.blame import blaming_users
from rlgraph.spec.choices import chosen
from rlgraph.spec.faults import Faults, suggest

MAX_NODES = 10_000


def build_model(
    spec: Mapping[str, Any], task: Task, outputs: Mapping[str, Output], faults: Faults
) -> Model:
    model = Model(task)
    _Builder(model, spec, outputs, faults).build()
    model.outputs = {name: x for name, x in outputs.items() if name in model.blocks}
    model.nodes = ancestors(model.blocks.values())
    if not any(PREVIOUS_ACTION in node.fields for node in model.nodes):
        model.memories.pop(PREVIOUS_ACTION, None)
    return model


def _reader(leaf: Leaf) -> Callable[[], Signal]:
    def observation(*_: Signal) -> Signal:
        rows = read_field(field_name(leaf))
        categorical = isinstance(leaf.space, spaces.Discrete)
        shaped = rows.reshape(rows.shape[0], *leaf.shape)
        return Signal(shaped, leaf.low, leaf.high, leaf.integer, categorical)

    return observation


def _whole_observation(*members: Signal) -> Signal:
    return joined([x.encoded() for x in members])


def _action(*_: Signal) -> Signal:
    if (action := current_layer.get().forward.action) is None:
        raise LookupError("this block reads the action; give one with forward.with_action(action)")
    return Signal(action, -1.0, 1.0)


def reads(block: Mapping[str, Any], stage: str) -> list[str]:
    """All the names that a resolved block reads."""
    layers = (STAGES[stage][1][k].named_inputs(x) for k, x in map(chosen, block["layers"]))
    return sources_of(block)[1] + [name for named in layers for name in named.values()]


class _Builder:
    """A block with a fault is left out, and so, in silence, is every block that reads it."""

    def __init__(
        self, model: Model, spec: Mapping[str, Any], outputs: Mapping[str, Output], faults: Faults
    ) -> None:
        self.model, self.outputs, self.faults = model, outputs, faults
        self.stages = {name: stage for stage in STAGES for name in spec[stage]}
        self.specs = {name: spec[stage][name] for name, stage in self.stages.items()}
        for name in spec["preprocess"].keys() & spec["network"].keys():
            self.fault(name, "preprocess has a block of this name too; rename one")
        self.signals: dict[str, Node] = {}
        self.broken = {name for name, block in self.specs.items() if block is None}
        self.with_action = any(output.reads_action for output in outputs.values())

    def fault(self, block: str, problem: str, *path: Any) -> None:
        self.faults.add((self.stages[block], block, *path), problem)

    def build(self) -> None:
        task = self.model.task
        with Program():
            frame = task.frame(placeholder("rows", task.width))
            action = placeholder("action", sum(head.width for head in task.heads))
            first = placeholder("first", 1)
            self.forward = self.model.forward(frame, action=action, first=first, recall=self.recall)
            self.add_signals()
            order = self.sort()
            self.fed = self.outputs_fed(order)
            for name in order:
                if all(x in self.model.blocks or x not in self.specs for x in self.reads[name]):
                    self.add_block(name)
        self.check_outputs()

    def recall(self, name: str, width: int) -> Tensor:
        self.model.memories[name] = width
        return placeholder(name, width)

    def add(self, node: Node) -> Node:
        node.order = len(self.model.nodes)
        if node.order > MAX_NODES:
            self.faults.add(("network",), f"it has more than the limit of {MAX_NODES:,} nodes")
            self.faults.check()
        with blaming_users(LayerError):
            asked = self.forward.trace(node)
        node.output = self.forward.signals[node]
        node.fields = asked.fields or frozenset().union(*(x.fields for x in node.inputs))
        node.adaptive = asked.adaptive or any(x.adaptive for x in node.inputs)
        node.has_training_mode = asked.has_training_mode
        self.model.nodes.append(node)
        return node

    def add_signals(self) -> None:
        def signal(name: str, kind: str, function: Any, *inputs: Node) -> Node:
            layer = Layer(kind, function, Traits(keeps_float64=True))
            self.signals[name] = self.add(Node(name, "signal", layer, list(inputs)))
            return self.signals[name]

        task, members = self.model.task, []
        for leaf in task.observations.leaves:
            node = signal(field_name(leaf), "observation", _reader(leaf))
            if leaf.path and leaf.name != "obs":
                self.signals.setdefault(leaf.name, node)
            if node.name not in task.mask_fields:
                members.append(node)
        if "obs" not in self.signals and members:
            try:
                signal("obs", "concat", _whole_observation, *members)
            except LayerError as error:
                self.faults.add(("env", "id"), f"the observation is too large: {error}")
                self.faults.check()
        if self.with_action:
            signal("action", "action", _action)
        if "previous_action" not in self.signals.keys() | self.specs.keys():
            signal("previous_action", "previous_action", lambda *_: previous_action(task))
        for name in self.specs.keys() & {node.name for node in self.signals.values()}:
            self.fault(name, f"{name} is the name of a signal; rename the block")

    def sort(self) -> list[str]:
        """The sound blocks, inputs first."""
        self.reads = {
            k: reads(block, self.stages[k])
            for k, block in self.specs.items()
            if k not in self.broken
        }
        texts = self.model.task.observations.unread
        known = [*self.specs, *self.signals]
        for name, sources in self.reads.items():
            for source in sources:
                learned = self.stages.get(source) == "network" or (
                    source == "action" and self.with_action
                )
                if source.removeprefix("obs.") in texts and source not in self.specs:
                    self.fault(name, f"{source} is text, which no network can read; remove it")
                elif source not in self.specs and source not in self.signals:
                    self.fault(name, f"unknown input {source!r}; {suggest(source, known)}")
                elif learned and self.stages[name] == "preprocess":
                    self.fault(name, f"a preprocessor cannot read {source}; move it to network")
                else:
                    continue
                self.broken.add(name)
        while True:
            sound = {k: v for k, v in self.reads.items() if k not in self.broken}
            try:
                return [x for x in graphlib.TopologicalSorter(sound).static_order() if x in sound]
            except graphlib.CycleError as error:
                cycle = error.args[1]
                full = f"obs.{cycle[0]}"
                key = f"; the observation's key is {full}" * (full in self.signals)
                self.fault(cycle[0], f"a cycle: {' → '.join(cycle)}; remove one input{key}")
                self.broken.update(cycle)

    def outputs_fed(self, order: list[str]) -> dict[str, set[str]]:
        fed = {name: {name} & self.outputs.keys() for name in self.specs}
        for name in reversed(order):
            for source in self.reads[name]:
                fed.get(source, set()).update(fed[name])
        return fed

    def add_block(self, name: str) -> None:
        stage, block = self.stages[name], self.specs[name]
        (sources, table), (source, names) = STAGES[stage], sources_of(block)
        steps: list[tuple[Layer, dict[str, Any], tuple]] = [
            (table[kind], settings, ("layers", i))
            for i, (kind, settings) in enumerate(map(chosen, block["layers"]))
        ]
        if source != "input" or not steps:
            steps.insert(0, (sources[source], {}, (source,)))
        inputs, seen = [self.find(x) for x in names], Counter[str]()
        for i, (layer, settings, path) in enumerate(steps):
            label = name if i == len(steps) - 1 else f"{name}[{i}]"
            inputs += map(self.find, layer.named_inputs(settings).values())
            key = f"{name}/{layer.name}{seen[layer.name]}"
            seen[layer.name] += 1
            try:
                if settings.get("units") == "auto":
                    consumed = sum(later.traits.consumes for later, _, _ in steps[i + 1 :])
                    settings = {**settings, "units": self.output_size(name) + consumed}
                inputs = [self.add(Node(label, stage, layer, inputs, settings, name, key))]
            except LayerError as error:
                read = ", ".join(f"{x.name} {list(x.shape)}" for x in inputs)
                return self.fault(name, f"{layer.name} of {read}: {error}", *path)
        self.model.blocks[name] = inputs[0]

    def find(self, name: str) -> Node:
        return self.model.blocks.get(name) or self.signals[name]

    def output_size(self, block: str) -> int:
        fed = [block] if block in self.outputs else sorted(self.fed[block])
        if len(fed) != 1:
            feeds = " and ".join(fed) or "none"
            raise LayerError(
                f"auto needs it to feed one output, but it feeds {feeds}; give a number"
            )
        return self.outputs[fed[0]].size

    def check_outputs(self) -> None:
        unread = [name for name in self.specs if not self.fed[name]]
        for name, output in self.outputs.items():
            if name in self.model.blocks and self.stages[name] == "network":
                if problem := self.misfit(self.model.blocks[name], output):
                    self.fault(name, f"it gives {output.meaning}, so {problem}")
            elif self.stages.get(name) != "network" and (name in self.specs or not output.optional):
                problem = (
                    f"the algorithm needs a network block {name!r} that gives {output.meaning}"
                )
                self.faults.add(("network",), problem)
        # What a block with a fault reads is not known.
        hidden = {x for name in self.broken for x in self.reads.get(name, self.specs)}
        read = {x for sources in self.reads.values() for x in sources}
        for name in unread:
            if name not in hidden and name not in self.broken and name not in read:
                outputs = ", ".join(self.outputs)
                self.fault(name, f"it reaches no output ({outputs}); read it, rename or remove it")

    def misfit(self, node: Node, output: Output) -> str | None:
        reads_action = any(x.type == "action" for x in ancestors([node]))
        if node.shape != (output.size,):
            return f"its shape must be [{output.size}], not {list(node.shape)}; use {{dense: auto}}"
        if output.probabilities and not node.output.probabilities:
            return f"it must end in softmax, not {node.type} {list(node.shape)}"
        if output.positive and np.min(node.output.low) < 0:
            return "it must be positive; end it in softplus"
        if output.reads_action != reads_action:
            return "it cannot read action" if reads_action else "it must read the signal action"
        return None
