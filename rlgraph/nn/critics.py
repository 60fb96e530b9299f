"""One or two critics of action values, with their targets."""

from collections.abc import Sequence
from functools import reduce

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.model.forward import ForwardPass
from rlgraph.model.model import Output
from rlgraph.model.node import Weights, ancestors
from rlgraph.model.task import Frame
from rlgraph.nn.targets import WithTargets


class Critics:
    """The block `critic`, and if `twin` a second one with weights of its own.

    Blocks that actor and critic share exist once, and learn from the critic's loss alone. Twins
    share their recurrent layers and what those read, so that one stored state serves both.
    """

    OUTPUT = Output(1, "the action's value", critic=True, reads_action=True, value=True)

    def __init__(self, algorithm: WithTargets, twin: bool) -> None:
        self.algorithm, model = algorithm, algorithm.model
        own, self.nodes = model.critic_nodes, model.feeding("critic")
        remembering = set(ancestors(model.recurrent_nodes))
        doubled = [node for node in own if node in self.nodes and node not in remembering]
        self.live = [model.weights, model.weights.duplicate("twin", doubled)][: 1 + twin]
        self.targets = [algorithm.target(weights, self.nodes) for weights in self.live]
        shared = set(self.nodes).intersection(model.actor_nodes)
        self.actor_nodes = [node for node in model.actor_nodes if node not in shared]
        parameters = model.weights.parameters
        self.actor_group = algorithm.group("actor", parameters(self.actor_nodes))
        critic = dict.fromkeys(w for weights in self.live for w in weights.parameters(own))
        self.groups = [
            algorithm.group("shared", parameters(x for x in self.nodes if x in shared)),
            algorithm.group("critic", list(critic)),
        ]

    def training_values(self, obs: Frame, action: Tensor) -> list[Tensor]:
        """Each live critic's value, in the pass to be differentiated."""
        return _values(self.algorithm.forward(obs, training=self.nodes), action, self.live, True)

    def lowest(self, forward: ForwardPass, action: Tensor, critics: Sequence[Weights]) -> Tensor:
        """The lowest of these critics' values of the action, in the state of that pass."""
        return reduce(fn.minimum, _values(forward, action, critics, False))


def _values(
    forward: ForwardPass, action: Tensor, critics: Sequence[Weights], training: bool
) -> list[Tensor]:
    values = []
    for weights in critics:
        forward = forward.with_action(action, weights, forward.training if training else ())
        values.append(forward["critic"])
    return values
