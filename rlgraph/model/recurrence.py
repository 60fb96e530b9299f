"""Recurrent layers, and the frames that tell them which rows follow which.

A frame holds each recurrent layer's state from before its step. So on a plain frame such a layer
takes one step in every row, and on `Sequences` it carries the state from row to row itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.recurrence import unroll
from rlgraph.graph.tensor import Operand, Tensor, constant
from rlgraph.model.forward import ForwardPass, States
from rlgraph.model.layer_state import layer_context, remembered
from rlgraph.model.node import Node, ancestors
from rlgraph.model.signal import LayerError
from rlgraph.model.task import Frame


class Sequences(dict[str, Tensor]):
    """A frame whose rows are `length` consecutive steps of a batch, ordered by time.

    The state starts afresh where `first` is 1. A gradient flows within stretches of `span` steps.
    Each sequence starts from its stored state, or else goes on from a row of earlier sequences:
    `follows` gives those, and the rows.
    """

    def __init__(
        self,
        frame: Frame,
        length: int,
        first: Tensor | None = None,
        span: int | None = None,
        follows: tuple[Sequences, Operand] | None = None,
    ) -> None:
        super().__init__(frame)
        self.length, self.first, self.span, self.follows = length, first, span or length, follows
        self.count = len(next(iter(frame.values()))) // length


def recurrent(
    step: Callable[..., Any], inputs: Tensor | Sequence[Tensor], width: int | Sequence[int]
) -> Any:
    """A layer's state after this step: `step(state, *inputs)`, from zeros as an episode begins.

    With several widths the state has as many parts, which `step` takes and gives in that order.
    Work that needs no state is faster outside `step`, where it is done for all times at once.
    """
    context = layer_context("network", "recurrent states")
    node, forward = context.node, context.forward
    if any(x.type == "action" for x in ancestors([node])):
        raise LayerError(
            "its state cannot follow from `action`, which is only being valued; join `action` "
            "after it, and give it `previous_action` for the actions that were taken"
        )
    if node in forward.states:
        raise LayerError("a layer calls nn.recurrent once; give it a width for each part")
    widths = [width] if isinstance(width, int) else list(width)
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    stored, obs = remembered(node.memory, sum(widths)), forward.obs
    if not inputs or any(x.shape[:1] != stored.shape[:1] for x in inputs):
        raise LayerError("nn.recurrent takes inputs with a row for each member of the batch")

    def advance(*arguments: Tensor) -> list[Tensor]:
        result = step(*arguments)
        parts = list(result) if isinstance(result, list | tuple) else [result]
        wanted = [x.shape for x in arguments[: len(widths)]]
        if [getattr(x, "shape", None) for x in parts] != wanted:
            raise LayerError(f"its step must give a state of the widths {widths}, not {parts}")
        return parts

    if isinstance(obs, Sequences):
        start = _continued(forward, node, obs) or fn.split(stored[: obs.count], widths)
        after = _through_time(advance, start, inputs, obs)
    else:
        start = fn.split(stored, widths)
        after = advance(*start, *inputs)
    forward.states[node] = States(start, after)
    return after[0] if isinstance(width, int) else after


def _continued(forward: ForwardPass, node: Node, obs: Sequences) -> list[Tensor] | None:
    """The state that the same weights reach on the earlier sequences. No gradient goes there."""
    if obs.follows is None:
        return None
    earlier, rows = obs.follows
    if forward.earlier is None:
        forward.earlier = ForwardPass(forward.blocks, forward.weights, earlier)
    return [fn.take(x, rows).detach() for x in forward.earlier.states_of(node).after]


def _through_time(
    step: Callable[..., list[Tensor]], start: list[Tensor], inputs: list[Tensor], obs: Sequences
) -> list[Tensor]:
    if obs.first is None:
        return unroll(step, start, inputs)
    cuts = constant(np.repeat(np.arange(obs.length) % obs.span == 0, obs.count)[:, None])

    def bounded_step(*arguments: Tensor) -> list[Tensor]:
        states, (*given, first, cut) = arguments[: len(start)], arguments[len(start) :]
        if obs.span < obs.length:
            states = tuple(fn.where(cut, x.detach(), x) for x in states)
        return step(*(fn.where(first, 0.0, x) for x in states), *given)

    return unroll(bounded_step, start, [*inputs, obs.first, cuts])
