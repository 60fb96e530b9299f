"""What every algorithm has: keys, the blocks that it reads, a policy, and three programs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np

from rlgraph.envs.settings import MAX_COPIES
from rlgraph.experience.clock import RATE, Schedule
from rlgraph.experience.context import Context
from rlgraph.experience.rewards import PER_STEP, REWARD_CLIP
from rlgraph.experience.transition import Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import F32, Initial, Operand, Role, Tensor, Variable
from rlgraph.model.forward import ForwardPass
from rlgraph.model.model import Model, Output
from rlgraph.model.node import Node, Parameter, Weights
from rlgraph.model.task import Frame, Task
from rlgraph.nn.optimizers import OPTIMIZER, OPTIMIZERS, Gradients, Group, Optimizer, length_of
from rlgraph.spec.blame import missing
from rlgraph.spec.choices import chosen
from rlgraph.spec.declarations import Settings
from rlgraph.spec.kinds import BOOLEAN, FRACTION, POSITIVE, Either, Key, whole, word
from rlgraph.spec.registry import Registry

T = TypeVar("T")
PERIOD = 32  # updates for each that is described by diagnostics
Problem = tuple[tuple[str, ...], str]  # the key to change, and why
GRADIENT_LENGTH = "gradient_length/"  # before a parameter's name: that of a recent update
NOT_RECURRENT = "the network has no recurrent layer"

MaxGradNorm = Annotated[
    float | None, Key(POSITIVE, "Scales the gradient down to this length; null turns it off.")
]
CriticRate = Annotated[
    Schedule | None,
    Key(RATE, "For blocks that only the critic reads; by default `learning_rate`."),
]
_NORMALIZE_REWARD = Key(
    Either(BOOLEAN, word(PER_STEP)),
    "Learn from rewards without their units: with true, divided by the deviation of their "
    f"discounted sum and clipped to ±{REWARD_CLIP:g}; with `{PER_STEP}`, divided by their root "
    "mean square. Reported returns stay the environment's own.",
)


@dataclass(frozen=True)
class Defaults:
    """Of the rest of the spec."""

    steps: int = 100_000
    copies: int = 1
    hidden: Sequence[int] = (64, 64)
    activation: str = "relu"
    before_activation: Sequence[str] = ()
    hidden_init: Any = "uniform"
    actor_init: Any = "uniform"  # of the last layers
    critic_init: Any = "uniform"


@dataclass(frozen=True)
class Outline:
    """What an algorithm has, for its diagram and for the check that it fits in memory."""

    memory: str = "the latest step"
    memory_keys: Sequence[str] = ()  # the first decides how much is stored
    batch_size: int = 1  # the rows of its largest pass
    batch_key: str | None = None  # the key that decides that
    exploration_keys: Sequence[str] = ()
    target_keys: Sequence[str] = ()  # none if it has no target network
    critics: int = 1


class Algorithm(Settings):
    """Annotated attributes are the keys of `algorithm`; a subclass may change their defaults.

    The methods that take or give tensors run once, and record ops. The engine then runs those at
    every step: `act`, and after the environment's step, `observe` and `update`.
    """

    learning_rate: Annotated[Schedule, Key(RATE, "The optimiser's step size.")] = 1e-3
    gamma: Annotated[float, Key(FRACTION, "The discount of each step.")] = 0.99
    optimizer: Annotated[Any, Key(OPTIMIZER, "How gradients become steps.")] = "adam"
    normalize_reward: Annotated[bool | str, _NORMALIZE_REWARD] = True
    sequence_length: Annotated[
        int, Key(whole(1, 10**5), "With a recurrent layer, how many steps a gradient flows back.")
    ] = 32

    actions: ClassVar[Literal["any", "discrete", "continuous"]] = "any"
    defaults: ClassVar[Defaults] = Defaults()
    max_copies: ClassVar[int] = MAX_COPIES
    stochastic: ClassVar[bool] = False  # whether `decide` can sample

    def __init__(self, settings: Mapping[str, Any], task: Task) -> None:
        super().__init__(settings)
        self.task = task
        self._rule = OPTIMIZERS.get(chosen(self.optimizer)[0]) if self.optimizer else None
        self._declared: dict[str, Any] = {}
        self.groups_made: set[str] = set()
        self.training_pass: ForwardPass | None = None  # the latest
        # While fine-tuning: from a loss, its pass and its parameters, the loss to minimise.
        self.tether: Callable[[Tensor, ForwardPass, list[Parameter]], Tensor] | None = None

    # Its place in a spec.

    def outputs(self) -> dict[str, Output]:
        """The blocks that it reads."""
        raise missing(self, "outputs()")

    def validate(self, time_limit: int | None) -> Iterator[Problem]:
        """Why it cannot run on this task."""
        heads, space = self.task.heads, self.task.actions.space
        if self.actions == "discrete" and [head.discrete for head in heads] != [True]:
            yield ("algorithm", "type"), f"it needs one Discrete action, not {space}; use ppo"
        elif self.actions == "continuous" and any(head.discrete for head in heads):
            yield ("algorithm", "type"), f"it needs Box actions, not {space}; use ppo, a2c or dqn"
        elif self.actions == "continuous" and not all(head.bounded.all() for head in heads):
            yield ("env", "action_bounds"), "the actions are unbounded; give it as [low, high]"

    def validate_network(self, model: Model, copies: int) -> Iterator[Problem]:
        """Why it cannot train this network."""
        yield from ()

    def unused_keys(self, model: Model) -> dict[str, str]:
        """The keys that would have no effect here, and why."""
        unused = {} if model.recurrent_nodes else {"sequence_length": NOT_RECURRENT}
        if hasattr(self, "critic_learning_rate") and not model.parameter_count(model.critic_nodes):
            unused["critic_learning_rate"] = "no block with weights is the critic's alone"
        return unused

    def dependent_defaults(self) -> dict[str, Any]:
        """Defaults that follow from other keys, or from the spaces."""
        return {}

    def set_by_keys(self, model: Model) -> Collection[str]:
        """The variables whose first value a key gives, so that `init_from` leaves them alone."""
        return ()

    def outline(self, copies: int, time_limit: int | None) -> Outline:
        return Outline()

    # Acting and learning.

    def decide(self, forward: ForwardPass, stream: fn.Stream | None = None) -> Tensor:
        """The policy's action in the network's units: its best, or with a stream a sample."""
        raise missing(self, "decide(forward, stream)")

    def start(self, context: Context) -> None:
        self.context, self.model, self.clock = context, context.model, context.clock
        self.experience = self.make_experience()
        self.setup()

    def make_experience(self) -> Any:
        """Where steps wait for `update`: a Replay, a Rollout or the LatestStep."""
        raise missing(self, "make_experience()")

    def setup(self) -> None:
        """Make what several of the programs share."""

    def act(self, obs: Frame) -> Tensor:
        """The action to take while training."""
        return self.decide(self.forward(obs), self.stream("exploration"))

    def observe(self, step: Transition) -> None:
        self.experience.add(step)

    def update(self) -> None:
        """Learn, if it is time to."""
        raise missing(self, "update()")

    # For subclasses.

    def forward(
        self, obs: Frame, weights: Weights | None = None, training: bool | Collection[Node] = False
    ) -> ForwardPass:
        """With `training`, all or these nodes use dropout and batch statistics."""
        nodes = self.model.nodes if training is True else training or ()
        found = self.model.forward(obs, weights, training=set(nodes), stream=self.stream("dropout"))
        self.training_pass = found if nodes else self.training_pass
        return found

    def group(self, name: str, parameters: Sequence[Parameter] | None = None) -> Group:
        """By default, the parameters that feed the block of this name.

        Its rate is the key NAME_learning_rate if there is one, and else `learning_rate`.
        """
        if parameters is None:
            parameters = self.model.weights.parameters(self.model.feeding(name))
            if name not in self.model.blocks:
                raise LookupError(f"the network has no block {name!r}; give the parameters")
        self.groups_made.add(name)
        rate = getattr(self, f"{name}_learning_rate", None)
        return Group(name, list(parameters), self.learning_rate if rate is None else rate)

    def minimize(self, loss: Tensor, *groups: Group, clip: bool = True) -> None:
        """One step of the optimiser, within `max_grad_norm` if there is such a key."""
        if not groups:
            raise TypeError('minimize needs what to change, as in minimize(loss, self.group("q"))')
        if self.tether and self.training_pass:
            loss = self.tether(loss, self.training_pass, [w for x in groups for w in x.parameters])
        max_norm = getattr(self, "max_grad_norm", None) if clip else None
        if grads := self.descent.minimize(loss, groups, max_norm):
            self.note_gradients(grads)

    def note_gradients(self, grads: Gradients, scale: Operand = 1.0) -> None:
        """Keep their lengths, and log `grad_norm` of the first loss: off-policy, the critic's."""
        first = self._once("first loss", lambda: set(grads)) == set(grads)
        with self.diagnostics("optimizer" if first else next(iter(grads)).name) as report:
            lengths = [length_of({w: g}) * fn.absolute(scale) for w, g in grads.items()]
            for w, length in zip(grads, lengths, strict=True):
                self.state(GRADIENT_LENGTH + w.name).assign(length)
            if first:
                whole = fn.sqrt(fn.total([fn.square(x) for x in lengths]))
                report(grad_norm=whole, learning_rate=self.clock.value(self.learning_rate))

    @cached_property
    def descent(self) -> Optimizer:
        assert self._rule is not None
        return Optimizer(self._rule, chosen(self.optimizer)[1], self.clock)

    def report(self, **values: Tensor | float) -> None:
        """Each becomes a column of metrics.csv, which holds its mean."""
        self.context.report(**values)

    def diagnostics(
        self, name: str, period: int = PERIOD
    ) -> AbstractContextManager[Callable[..., None]]:
        """A block for figures that only describe learning. It runs once in `period` times."""
        return self.context.diagnostics(name, period)

    def remember(self, **values: Tensor) -> None:
        """While acting: store these with the step, as its `extras`."""
        for name, value in values.items():
            variable = Variable(f"step/{name}", value.flat().shape, value.dtype, role=Role.SCRATCH)
            self.context.extras.setdefault(name, variable).assign(value.flat())

    def stream(self, name: str) -> fn.Stream:
        """Random numbers that are independent of those of any other name."""
        return self._once(f"random/{name}", lambda: fn.Stream(name))

    def parameter(self, name: str, shape: Shape = (), init: Initial = 0.0) -> Parameter:
        """A weight outside the network. It learns once it is in a group."""
        return self._once(name, lambda: Parameter(name, shape, init))

    def state(
        self, name: str, shape: Shape = (), init: Initial = 0.0, dtype: np.dtype = F32
    ) -> Variable:
        """A variable that the algorithm assigns. It is saved with the run."""
        return self._once(name, lambda: Variable(name, shape, dtype, init))

    def _once(self, name: str, create: Callable[[], T]) -> T:
        if name not in self._declared:
            self._declared[name] = create()
        return self._declared[name]

    def allowed(self, obs: Frame) -> Tensor | None:
        """For one Discrete action: non-zero for those that the mask allows, if there is one."""
        return self.task.heads[0].allowed(obs)


ALGORITHMS: Registry[type[Algorithm]] = Registry("algorithm")
