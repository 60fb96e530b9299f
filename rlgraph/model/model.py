"""A spec's blocks as a graph of nodes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Role, Tensor, Variable
from rlgraph.model.forward import ForwardPass, Purpose
from rlgraph.model.node import Node, Weights, ancestors
from rlgraph.model.previous_action import PREVIOUS_ACTION, encoded_action
from rlgraph.model.task import Frame, Task
from rlgraph.spaces import field_name


@dataclass(frozen=True)
class Output:
    """A block that the algorithm reads. The default network has one for each."""

    size: int
    meaning: str = "an output"  # completes "it gives …"
    probabilities: bool = False  # it must end in softmax
    positive: bool = False  # it must be positive, as after softplus
    squashed: bool = False  # by default it ends in tanh
    before_tanh: bool = False  # the algorithm itself squashes it
    optional: bool = False
    critic: bool = False  # acting does not read it
    reads_action: bool = False
    value: bool = False  # it estimates a return, so the rewards limit its size


class Model:
    def __init__(self, task: Task) -> None:
        self.task, self.weights = task, Weights()
        self.nodes: list[Node] = []  # inputs first
        self.blocks: dict[str, Node] = {}  # each block's last node
        self.outputs: dict[str, Output] = {}
        self.memories: dict[str, int] = {}  # the width of each field that lasts from step to step

    def feeding(self, *blocks: str) -> list[Node]:
        """The nodes that these blocks need, themselves included."""
        return ancestors(self.blocks[name] for name in blocks if name in self.blocks)

    @cached_property
    def actor_nodes(self) -> list[Node]:
        """The nodes that acting reads."""
        return self.feeding(*(name for name, x in self.outputs.items() if not x.critic))

    @cached_property
    def critic_nodes(self) -> list[Node]:
        """The other nodes."""
        acting = set(self.actor_nodes)
        return [node for node in self.nodes if node not in acting]

    @cached_property
    def recurrent_nodes(self) -> list[Node]:
        return [x for x in self.nodes if x.stage == "network" and x.memory in self.memories]

    @cached_property
    def acting_memories(self) -> list[str]:
        """The memories that acting changes. The preprocessors' change as a step is observed."""
        names = [PREVIOUS_ACTION, *(node.memory for node in self.recurrent_nodes)]
        return [name for name in names if name in self.memories]

    def parameter_count(self, nodes: Iterable[Node]) -> int:
        return sum(x.size for x in self.weights.parameters(nodes))

    @cached_property
    def field_widths(self) -> dict[str, int]:
        return {name: at.stop - at.start for name, at in self.task.fields.items()} | self.memories

    @cached_property
    def field_types(self) -> dict[str, np.dtype]:
        """A float64 reading stays so until it is normalised: it may vary only in late digits."""
        normalized = {name for node in self.nodes if node.adaptive for name in node.fields}
        wide = {field_name(x) for x in self.task.observations.leaves if _needs_float64(x)}
        return {name: F64 if name in wide & normalized else F32 for name in self.field_widths}

    def forward(self, obs: Frame, weights: Weights | None = None, **options: Any) -> ForwardPass:
        return ForwardPass(self.blocks, weights or self.weights, obs, **options)

    def blank_frame(self) -> Frame:
        return {name: placeholder(name, width) for name, width in self.field_widths.items()}

    def typed(self, observed: Frame) -> Frame:
        return {name: x.cast(self.field_types.get(name, F32)) for name, x in observed.items()}

    def complete(self, observed: Frame, first: Tensor, last: Mapping[str, Tensor]) -> Frame:
        """A newly observed frame, with the memories that follow from the last ones."""
        frame = self.typed(observed)
        frame |= {name: fn.where(first, 0.0, last[name]) for name in self.acting_memories}
        return self._preprocess(frame, first=first, recall=lambda name, _: last[name]).obs

    def after_acting(self, forward: ForwardPass, action: Tensor) -> Frame:
        """The acting memories for the step after this pass's."""
        memories = {x.memory: fn.concat(forward.states_of(x).after) for x in self.recurrent_nodes}
        if PREVIOUS_ACTION in self.memories:
            memories[PREVIOUS_ACTION] = encoded_action(self.task, action)
        return memories

    def collect_statistics(self, frame: Frame) -> None:
        self._preprocess(frame, purpose=Purpose.COLLECT)

    def publish_statistics(self) -> None:
        self._preprocess(self.blank_frame(), purpose=Purpose.PUBLISH)

    def _preprocess(self, frame: Frame, **options: Any) -> ForwardPass:
        forward = self.forward(frame, **options)
        for node in self.nodes:
            if node.stage == "preprocess":
                forward.signal(node)
        return forward


def placeholder(name: str, width: int) -> Variable:
    """One row of input, for a trace whose program never runs."""
    return Variable(name, (1, width), role=Role.SCRATCH)


def sources_of(block: Mapping[str, Any]) -> tuple[str, list[str]]:
    """A resolved block's kind of source, and the names that it reads there."""
    source = next(key for key in block if key != "layers")
    return source, [block[source]] if source == "input" else block[source]


def _needs_float64(leaf: Any) -> bool:
    return not leaf.discrete and not np.can_cast(leaf.space.dtype, F32)
