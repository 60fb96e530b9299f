"""The program that takes an agent through a log's steps, as if it had chosen their actions."""

from typing import TYPE_CHECKING

import numpy as np

from rlgraph.experience.column import Column
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program, repeat
from rlgraph.graph.tensor import F32, F64, Role, Variable

if TYPE_CHECKING:
    from rlgraph.compiler.agent import Learner

CHUNK = 2**18  # values that are handed over at a time


class Feed:
    """Each run takes `count` steps in every copy, from the rows of `chunk`.

    A row is: obs, first, action, reward, next_obs, alive, and whether the episode then ends.
    """

    def __init__(self, learner: "Learner") -> None:
        ports, copies = learner.ports, learner.context.copies
        before = ports.obs, ports.first
        after = ports.reward, ports.next_obs, ports.alive, ports.first
        widths = [x.shape[1] for x in (*before, ports.action, *after)]
        self.length = max(CHUNK // (sum(widths) * copies), 1)
        shape = self.length * copies, sum(widths)
        self.chunk = Variable("feed/chunk", shape, F64, role=Role.SCRATCH)
        self.count, self.position = (
            Variable(f"feed/{name}", (), F64, role=Role.SCRATCH) for name in ("count", "position")
        )
        with Program() as self.program:
            self.position.assign(0)
            with repeat(self.count):
                row = fn.split(fn.take(self.chunk, self.position + np.arange(copies)), widths)
                for port, value in zip(before, row[:2], strict=True):
                    port.assign(value)
                learner.take_action(lambda obs: row[2].cast(F32))
                for port, value in zip(after, row[3:], strict=True):
                    port.assign(value)
                learner.store_step()
                self.position.assign(self.position + copies)

    def leave_unsaved(self, but: list[str]) -> None:
        """The log can be read again, so a checkpoint needs only these fields of it."""
        for name, variable in self.program.variables.items():
            if isinstance(variable, Column) and name.partition("/obs/")[2] not in but:
                variable.role = Role.SCRATCH
