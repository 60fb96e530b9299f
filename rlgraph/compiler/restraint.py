"""`train.fine_tune`: holds inherited blocks back, whichever algorithm moves them."""

from typing import Any

from rlgraph.experience.clock import Clock
from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F32, F64, Role, Tensor, Variable
from rlgraph.model.forward import ForwardPass
from rlgraph.model.model import Model
from rlgraph.model.node import Parameter
from rlgraph.nn import Algorithm, OnPolicy

SLOPE_RATE = 0.01


class Restraint:
    """It keeps a copy of their variables, to which it returns them in whole or in part."""

    def __init__(
        self, settings: dict[str, Any], algorithm: Algorithm, model: Model, clock: Clock
    ) -> None:
        self.settings, self.model, self.clock = settings, model, clock
        nodes = [node for node in model.nodes if node.block in settings["blocks"]]
        statistics, weights = (
            model.weights.variables(node for node in nodes if node.stage == stage)
            for stage in ("preprocess", "network")
        )
        # Left free, a deviation would collapse around a mean that cannot follow.
        weights += algorithm.log_stds(model) if isinstance(algorithm, OnPolicy) else []
        self.statistics, self.weights = _copies(statistics), _copies(weights)

        self.first = model.weights.duplicate("fine_tune/first", nodes)
        for live, first in zip(
            *(x.variables(nodes) for x in (model.weights, self.first)), strict=True
        ):
            if first is not live:
                first.starts_as, first.role = live, Role.STATE

    def keep_statistics(self) -> None:
        """A normaliser that followed the new steps would change the policy's gains."""
        for live, kept in self.statistics.items():
            live.assign(kept)

    def tether(self, loss: Tensor, forward: ForwardPass, parameters: list[Parameter]) -> Tensor:
        """The loss, with a spring from each action to the first policy's.

        An actor that climbs a critic follows even a faint, false slope without end. The spring
        balances a slope of the usual steepness at the distance `reach`, whatever its units.
        """
        heads = [x.name for x in self.model.task.heads]
        if not self.weights.keys() & parameters:
            return loss
        first, springs = self.model.forward(forward.obs, self.first), []
        for name in (name for name in heads if self.model.blocks.get(name) in forward.signals):
            (slope,) = gradients(loss, [forward[name]])
            square = Variable(f"fine_tune/slope/{name}")
            fn.update("blend", square, fn.square(slope).mean().detach(), tau=SLOPE_RATE)
            stiffness = fn.sqrt(square) / fn.maximum(self.clock.value(self.settings["reach"]), 1e-6)
            springs.append(stiffness / 2 * fn.square(forward[name] - first[name].detach()).sum())
        return fn.total([loss, *springs])

    def slow_weights(self) -> None:
        """Undo the updates since the last call: all at first, and later all but their `pace`."""
        clock, seen = self.clock, Variable("fine_tune/updates", (), F64)
        with when(clock.updates > seen):
            seen.assign(clock.updates)
            released = (clock.steps > self.settings["after"]).cast(F32)
            pace = released * clock.value(self.settings["pace"])
            for live, kept in self.weights.items():
                fn.update("add_scaled", kept, live - kept, step=pace)
                live.assign(kept)


def _copies(variables: list[Variable]) -> dict[Variable, Variable]:
    copies = {}
    for x in (x for x in variables if x.role in (Role.WEIGHT, Role.STATISTIC)):
        copies[x] = Variable(f"fine_tune/{x.name}", x.shape, x.dtype)
        copies[x].starts_as = x
    return copies
