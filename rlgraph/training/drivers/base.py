import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import gymnasium
import numpy as np

from rlgraph.compiler.ports import PAUSED, Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.exchange import Exchange
from rlgraph.errors import DIVERGED, RunError, UsageError

SUCCESS = "is_success"  # the key of `info` that says whether an episode reached its goal


class EnvironmentFault(RunError):
    """The environment raised, or gave something unusable. The agent is still sound."""


class Divergence(RunError):
    """The agent's numbers are no longer finite."""


class UnknownInfo(UsageError):
    """The environment says that it has no such key to log."""


class Driver:
    description: str

    def __init__(self, machine: Machine, ports: Ports, info_keys: Sequence[str]) -> None:
        self.machine, self.ports, self.info_keys = machine, ports, info_keys
        self.exchange = Exchange(*(machine[getattr(ports, name)] for name in Exchange._fields))
        self.obs, self.action = self.exchange.obs, self.exchange.action
        self.state: dict[str, np.ndarray] = {}  # all of the environment's, if that can be saved
        self.provenance: dict[str, int] = {}  # what a checkpoint notes of where its steps came from
        # Held across many short episodes, it saves exchanging the global generators for each.
        self.generators: AbstractContextManager = nullcontext()
        self.envs: list[gymnasium.Env] = []  # the copies that Python steps in this process

    def reset(self, seeds: Sequence[int]) -> None:
        """Begin an episode in each copy."""
        raise NotImplementedError

    def play_single_episodes(self) -> None:
        """Leave a copy as its episode ends. A needless reset may be slow, or skip a level."""

    def advance(self, seconds: float) -> bool:
        """Take whole steps for about this long, or until the agent pauses; say if it did."""
        with self.generators:
            halt = self._play(seconds)
        if halt and (reason := self.machine.reasons[halt]) != PAUSED:
            raise failure(reason, self.machine, self.ports)
        return halt != 0

    def _play(self, seconds: float) -> int:
        """The loop in Python. `rlgraph.envs.loop` has the compiled one."""
        interpret, entries, step = self.machine.interpret, self.machine.entries, self._step
        act, learn, deadline = entries["act"], entries["learn"], time.perf_counter() + seconds
        while not (halt := interpret(*act)):
            step()
            if (halt := interpret(*learn)) or time.perf_counter() >= deadline:
                break
        return halt

    def _step(self) -> None:
        """Take one step in every copy."""
        raise NotImplementedError

    def close(self) -> None:
        pass


def failure(reason: str, machine: Machine, ports: Ports) -> RunError:
    """The error for a program's halt, naming the field at fault."""
    if reason.startswith(DIVERGED):
        return Divergence(f"{reason.removeprefix(DIVERGED)} is not finite")
    if reason not in machine.arrays:
        return EnvironmentFault(reason)
    for copy, row in enumerate(machine.arrays[reason]):
        with np.errstate(over="ignore"):
            single = row.astype(np.float32)
        if reason == ports.reward.name:
            fault = None if np.isfinite(single[0]) else f"the reward is {row[0]:g}"
        else:
            fault = ports.task.observations.first_fault(single)
        if fault:
            return EnvironmentFault(fault + f" in copy {copy}" * (ports.obs.shape[0] > 1))
    return EnvironmentFault("the action mask is not finite")
