"""The variables through which an agent and its environment exchange steps."""

from gymnasium.vector import AutoresetMode

from rlgraph.compiler.experiment import Experiment
from rlgraph.errors import DIVERGED
from rlgraph.experience.hindsight import Hindsight
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Role, Tensor, Variable
from rlgraph.model.forward import ForwardPass
from rlgraph.model.task import Frame

# Why a program halts.
PAUSED = "paused"
NOTHING_ALLOWED = "the action mask allows no action"


class Ports:
    """The variables that an agent and its environment exchange, one row for each copy."""

    def __init__(self, experiment: Experiment, copies: int, info: int = 0) -> None:
        self.task, self.model = experiment.task, experiment.model
        self.obs, self.next_obs, self.action, self.reward, self.info, self.success = (
            Variable(f"port/{name}", (copies, width), F64, role=Role.SCRATCH)
            for name, width in {
                "obs": self.task.width,
                "next_obs": self.task.width,
                "action": self.task.actions.size,
                "reward": 1,
                "info": info,
                "success": 1,  # at an episode's end, its `info["is_success"]`, or else NaN
            }.items()
        )
        # Whether the episode did not terminate, and whether `obs` begins a new one.
        self.alive, self.first = (
            Variable(f"port/{x}", (copies, 1), role=Role.SCRATCH) for x in ("alive", "first")
        )
        # Where a reset takes a step of its own, 0 for the copies that have just sat one out.
        sits_out = experiment.interface.autoreset is AutoresetMode.NEXT_STEP
        active = Variable("port/active", (copies, 1), initial=1.0, role=Role.SCRATCH)
        self.active = active if sits_out else None
        self.memories = {k: Variable(k, (copies, n)) for k, n in self.model.memories.items()}
        self.hindsight: Hindsight | None = None  # takes labels, if the agent learns from them

    def variables(self) -> list[Variable]:
        return [x for x in vars(self).values() if isinstance(x, Variable)]

    def checked(self, port: Variable) -> Tensor:
        """A port's rows. It halts, with the port's name, on a value that is unusable."""
        rows = port.cast(F32)
        fn.require_finite(rows, port.name)
        for leaf in self.task.observations.leaves:
            if leaf.discrete and port is not self.reward:
                values = rows[:, leaf.start : leaf.stop]
                nearest = fn.clip(fn.floor(values), leaf.low.ravel(), leaf.high.ravel())
                fn.halt((values - nearest).reduce("sum_abs"), port.name)
        return port if F64 in self.model.field_types.values() else rows

    def perceive(self, rows: Tensor) -> Frame:
        """The frame that the agent acts on."""
        frame = self.model.complete(self.task.frame(rows), self.first, self.memories)
        for head in self.task.heads:
            if (allowed := head.allowed(frame)) is not None:
                fn.halt(fn.equal(allowed.reduce("sum_abs", 1), 0.0).sum(), NOTHING_ALLOWED)
        for name, remembered in self.memories.items():
            remembered.assign(frame[name])
        return frame

    def send(self, forward: ForwardPass, action: Tensor) -> None:
        """The action taken on the frame of that pass."""
        fn.require_finite(action, DIVERGED + "the action")
        self.action.assign(self.task.to_environment(action))
        for name, value in self.model.after_acting(forward, action).items():
            self.memories[name].assign(value)
