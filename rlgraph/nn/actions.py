"""Keeps continuous actions in their Box, which spans [-1, 1] in the network's units."""

import numpy as np

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Operand, Tensor, constant
from rlgraph.model.forward import ForwardPass
from rlgraph.model.task import Head, Task


def can_leave_box(head: Head, forward: ForwardPass) -> bool:
    low, high = forward.blocks[head.name].output.bounds()
    return not head.discrete and bool((head.bounded & ((low < -1) | (high > 1))).any())


def overshoot(head: Head, value: Tensor, margin: Operand = 0.0) -> Tensor:
    """For each row, the squared distance beyond the Box and a margin.

    Out there all actions are clipped to the same one, so no reward leads back. This cost does.
    """
    beyond = fn.relu(fn.absolute(value) - (margin + 1.0))
    return fn.square(beyond if head.bounded.all() else beyond * head.bounded.astype(float)).sum(1)


def clipped_action(task: Task, forward: ForwardPass) -> Tensor:
    """The heads' blocks, as the environment would take them."""
    return fn.concat(
        [
            fn.clip(forward[x.name], -1.0, 1.0) if can_leave_box(x, forward) else forward[x.name]
            for x in task.heads
        ]
    )


def action_cost(task: Task, forward: ForwardPass, penalty: float) -> Tensor:
    """For a deterministic actor's loss: any overshoot, and penalty · the mean squared action."""
    costs = [overshoot(x, forward[x.name]).mean() for x in task.heads if can_leave_box(x, forward)]
    if penalty:
        costs.append(penalty * fn.square(fn.concat([forward[x.name] for x in task.heads])).mean())
    return fn.total(costs) if costs else constant(np.zeros(()))
