"""Target networks: weights that follow the live ones slowly."""

from collections.abc import Sequence
from functools import cached_property

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Role, Variable
from rlgraph.model.node import Node, Weights
from rlgraph.nn.base import Algorithm


class WithTargets(Algorithm):
    @cached_property
    def _targets(self) -> dict[Variable, Variable]:
        return {}

    def target(self, live: Weights | None = None, nodes: Sequence[Node] | None = None) -> Weights:
        """Weights that follow the live ones, by default all of the model's.

        A variable has one target, however often it is asked for.
        """
        live, nodes = live or self.model.weights, self.model.nodes if nodes is None else nodes
        target = live.duplicate("target", nodes)
        for node in nodes:
            for name, source in live.of.get(node, {}).items():
                if target.of[node][name] is not source:
                    follower = self._targets.setdefault(source, target.of[node][name])
                    follower.starts_as, follower.role = source, Role.TARGET
                    target.of[node][name] = follower
        return target

    def sync_targets(self, tau: float) -> None:
        """Move each target this share of the way to its live variable."""
        for live in sorted(self._targets, key=lambda x: x.name):
            fn.update("blend", self._targets[live], live, tau=tau)
