"""The programs that play an episode without learning."""

from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.ports import PAUSED, Ports
from rlgraph.errors import DIVERGED
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Variable


def act_program(experiment: Experiment, ports: Ports, stream: fn.Stream | None) -> Program:
    """It samples from `stream`, or without one takes the best action."""
    with Program() as act:
        forward = experiment.model.forward(ports.perceive(ports.checked(ports.obs)))
        acting = set(experiment.model.actor_nodes)
        for block in experiment.model.outputs:
            if experiment.model.blocks[block] in acting:
                fn.require_finite(forward[block], DIVERGED + block)
        ports.send(forward, experiment.algorithm.decide(forward, stream))
    return act


class Player:
    """Acts without learning, on one copy. It pauses when the episode ends or passes `last_step`."""

    def __init__(self, experiment: Experiment, sample: bool, info: int = 0) -> None:
        self.ports = ports = Ports(experiment, 1, info)
        self.stream = fn.Stream("evaluation")
        self.total, self.steps, self.last_step = (
            Variable(f"play/{name}", (1, 1), F64) for name in ("return", "steps", "last_step")
        )
        act = act_program(experiment, ports, self.stream if sample else None)
        with Program() as score:
            ports.checked(ports.next_obs)
            ports.checked(ports.reward)
            self.total.assign(self.total + ports.reward)
            self.steps.assign(self.steps + 1)
            fn.halt(ports.first + (self.steps > self.last_step), PAUSED)
        self.programs = {"act": act, "learn": score}
