"""What every algorithm has: keys, the blocks that it reads, a policy, and a way to learn."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.optimizers import OPTIMIZER, Group, Optimizer
from rlgraph.envs.settings import MAX_COPIES
from rlgraph.experience.clock import RATE, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable
from rlgraph.model.forward import Pass
from rlgraph.model.model import Model, Output
from rlgraph.model.node import Node, Weights
from rlgraph.model.statistics import Moments
from rlgraph.model.task import Frame, Task
from rlgraph.spec.kinds import BOOLEAN, FRACTION, POSITIVE, Key

Blocks = dict[str, dict[str, Any]]
REWARD_CLIP = 10.0

MaxGradNorm = Annotated[
    float | None, Key(POSITIVE, "Scales the gradient down to this length; null turns it off.")
]
CriticRate = Annotated[
    Schedule | None,
    Key(RATE, "For blocks that only the critic reads; by default `learning_rate`."),
]


class Algorithm:
    """Annotated attributes are the keys of `algorithm`; a subclass may change their defaults.

    The methods that take tensors record ops, once. The engine then runs those at every step.
    """

    learning_rate: Annotated[Schedule, Key(RATE, "The optimiser's step size.")] = 1e-3
    gamma: Annotated[float, Key(FRACTION, "The discount of each step.")] = 0.99
    optimizer: Annotated[Any, Key(OPTIMIZER, "How gradients become steps.")] = "adam"
    normalize_reward: Annotated[
        bool,
        Key(
            BOOLEAN,
            "Learn from rewards divided by the deviation of their discounted sum, and clipped "
            f"to ±{REWARD_CLIP:g}. Reported returns stay the environment's own.",
        ),
    ] = False

    # The defaults of the rest of the spec.
    default_copies: ClassVar[int] = 1
    default_steps: ClassVar[int] = 100_000
    default_hidden: ClassVar[list[int]] = [64, 64]
    default_activation: ClassVar[str] = "relu"
    default_normalize: ClassVar[bool] = False

    max_copies: ClassVar[int] = MAX_COPIES
    stochastic: ClassVar[bool] = False  # whether its policy can sample
    publishes_statistics: ClassVar[bool] = False  # else `normalize` changes with every step

    def __init__(self, settings: dict[str, Any], task: Task) -> None:
        vars(self).update(settings)
        self.task = task

    # Its place in a spec.

    def outputs(self) -> dict[str, Output]:
        raise NotImplementedError

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        """The blocks that `network: {hidden, activation}` stands for; `source` is their input."""
        raise NotImplementedError

    def objections(self, time_limit: int | None) -> Iterator[tuple[tuple[str, ...], str]]:
        """Why it cannot run on this task, each with the key to change."""
        return iter(())

    def idle_keys(self, model: Model) -> dict[str, str]:
        """The keys that would have no effect here, and why."""
        if "critic" in self.outputs() and not model.weights.parameters(self.critic_only(model)):
            return {"critic_learning_rate": "no block with weights is the critic's alone"}
        return {}

    def dependent_defaults(self) -> dict[str, Any]:
        """Defaults that follow from other keys, or from the spaces."""
        return {}

    # Acting and learning.

    def decide(self, forward: Pass, stream: fn.Stream | None) -> Tensor:
        """The policy's action in the network's units: sampled, or with no stream its best."""
        raise NotImplementedError

    def start(self, context: Context) -> None:
        """Declare the state that learning needs."""
        self.context, self.model, self.clock = context, context.model, context.clock
        self.discounted_sum = Variable("reward/discounted_sum", (context.copies, 1), F64)
        self.reward_moments = Moments("reward", 1)

    def act(self, frame: Frame) -> Tensor:
        """The action to take while training."""
        return self.decide(self.model.forward(frame), self.context.exploration)

    def learn(self, step: Step) -> None:
        raise NotImplementedError

    # For subclasses.

    def watch_rewards(self, step: Step) -> None:
        if self.normalize_reward:
            kept = self.discounted_sum * (1.0 - step.first) * self.gamma
            self.discounted_sum.assign(kept + step.reward)
            self.reward_moments.add(self.discounted_sum)

    def scaled(self, reward: Tensor) -> Tensor:
        if not self.normalize_reward:
            return reward
        return fn.clip(reward * self.reward_moments.gain().cast(F32), -REWARD_CLIP, REWARD_CLIP)

    def actor_nodes(self, model: Model) -> list[Node]:
        """The nodes that acting reads."""
        return model.feeding(*(name for name in self.outputs() if name != "critic"))

    def critic_only(self, model: Model) -> list[Node]:
        acting = set(self.actor_nodes(model))
        return [node for node in model.feeding("critic") if node not in acting]

    def learning_pass(self, frame: Frame, nodes: list[Node], **options: Any) -> Pass:
        return self.model.forward(
            frame, learning=set(nodes), dropout=self.context.dropout, **options
        )

    def group(self, name: str, nodes: list[Node], *weights: Weights) -> Group:
        """The parameters of these nodes; the group named "critic" has the critic's rate."""
        own = getattr(self, "critic_learning_rate", None) if name == "critic" else None
        parameters = [w for x in weights or [self.model.weights] for w in x.parameters(nodes)]
        return Group(name, parameters, self.learning_rate if own is None else own)

    def optimizer_of(self, *groups: Group) -> Optimizer:
        return Optimizer(self.optimizer, groups, self.clock, getattr(self, "max_grad_norm", None))


def hidden_layers(hidden: list[int], *after: Any, init: Any = "uniform") -> list[Any]:
    return [x for units in hidden for x in ({"dense": {"units": units, "init": init}}, *after)]


def heads_on_trunk(source: dict[str, Any], trunk: list[Any], heads: dict[str, list[Any]]) -> Blocks:
    """One block if there is one head; else the heads share their hidden layers."""
    if len(heads) == 1 or not trunk:
        return {name: {**source, "layers": trunk + layers} for name, layers in heads.items()}
    blocks = {name: {"input": "actor_trunk", "layers": layers} for name, layers in heads.items()}
    return {"actor_trunk": {**source, "layers": trunk}, **blocks}
