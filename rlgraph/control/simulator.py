"""Closes the loop between a plant and a controller's program, with the drivers of training."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from rlgraph.compiler.ports import PAUSED, Ports
from rlgraph.control.setup import Array, Setup
from rlgraph.engine.machine import Machine
from rlgraph.envs.plants.plant import Plant
from rlgraph.envs.plants.settings import numbered
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Variable
from rlgraph.training.drivers import open_driver
from rlgraph.training.drivers.base import Driver
from rlgraph.training.drivers.compiled import CompiledDriver
from rlgraph.training.drivers.python import PythonDriver
from rlgraph.training.evaluation import SLICE


@dataclass(frozen=True)
class Controller:
    act: Callable[[Ports], Program]
    load: Callable[[Machine], None]  # sets its weights or gains


@dataclass(frozen=True)
class Trace:
    """A row for each sample: the true output and what was observed, then what holds from there."""

    output: Array
    observation: Array
    input: Array  # after the actuator's limits
    disturbance: Array
    failed: bool  # It ends early, at the plant's state_limit.


class Scorer:
    """Plays whole episodes, many side by side where the plant is compiled."""

    def __init__(self, setup: Setup, act: Callable[[Ports], Program], episodes: int) -> None:
        self.copies = episodes if setup.is_compiled else 1
        self.ports = ports = Ports(setup.experiment, self.copies)
        self.total = Variable("score/total", (self.copies, 1), F64)
        self.running, self.failed = (
            Variable(f"score/{name}", (self.copies, 1)) for name in ("running", "failed")
        )
        with Program() as score:
            self.total.assign(self.total + ports.reward * self.running)
            self.failed.assign(self.failed + (1.0 - ports.alive) * self.running)
            self.running.assign(self.running * (1.0 - ports.first))
            fn.halt(fn.equal(self.running.sum(), 0.0), PAUSED)
        programs = {"act": act(ports), "learn": score}
        self.machine = Machine(programs, extra=ports.variables(), blank_weights=True)
        environment = setup.experiment.environment
        environment = replace(environment, settings=environment.settings | {"parallel": False})
        self.driver = open_driver(environment, self.machine, ports)
        self.driver.play_single_episodes()
        self._starts: dict[int, list[Array]] = {}

    @property
    def failures(self) -> int:
        """How many episodes so far have ended at the plant's state_limit."""
        return int(self.machine[self.failed].sum())

    def mean_return(self, seeds: Sequence[int]) -> float:
        total = 0.0
        for at in range(0, len(seeds), self.copies):
            self._reset(seeds[at : at + self.copies])
            self.machine[self.total][...], self.machine[self.running][...] = 0.0, 1.0
            _play(self.driver)
            total += self.machine[self.total].sum()
        return total / len(seeds)

    def _reset(self, seeds: Sequence[int]) -> None:
        """A search plays the same episodes many times, and copying their starts is quicker."""
        arrays = [*self.driver.state.values(), self.driver.obs, self.driver.exchange.first]
        if start := self._starts.get(seeds[0]):
            for array, saved in zip(arrays, start, strict=True):
                array[...] = saved
            return
        self.driver.reset(seeds)
        if self.driver.state:
            self._starts[seeds[0]] = [array.copy() for array in arrays]

    def close(self) -> None:
        self.driver.close()


class Recorder:
    """Records one controller on any variant of a plant, for up to `steps` samples."""

    def __init__(self, setup: Setup, controller: Controller, steps: int) -> None:
        self.is_compiled, names = setup.is_compiled, setup.plant.names
        signals = {
            "output": names.outputs,
            "input": names.inputs,
            "disturbance": names.disturbances,
        }
        self.keys = [key for word, x in signals.items() for key in numbered(word, len(x))]
        self.ports = ports = Ports(setup.experiment, 1, len(self.keys))
        self.widths = [*map(len, signals.values()), ports.obs.size]
        self.rows = Variable("trace/rows", (steps, sum(self.widths)), F64)
        self.count = Variable("trace/count", (1, 1), F64)
        with Program() as record:
            self.rows.put(self.count, fn.concat([ports.info, ports.next_obs]))
            self.count.assign(self.count + 1)
            fn.halt(ports.first, PAUSED)
        programs = {"act": controller.act(ports), "learn": record}
        self.machine = Machine(programs, extra=ports.variables(), blank_weights=True)
        controller.load(self.machine)

    def record(self, plant: Plant) -> Trace:
        machine = self.machine
        plant.reset(seed=0)
        first_output = plant.state[plant.signal("output")].copy()
        driver = self._driver(plant)
        driver.play_single_episodes()
        driver.reset([0])
        first_observation, machine[self.count][...] = driver.obs.copy(), 0.0
        _play(driver)
        rows = machine[self.rows][: int(machine[self.count].item())].copy()
        output, applied, disturbance, seen = np.hsplit(rows, np.cumsum(self.widths[:-1]))
        return Trace(
            output=np.vstack([first_output, output[:-1]]),
            observation=np.vstack([first_observation, seen[:-1]]),
            input=applied,
            disturbance=disturbance,
            failed=not machine[self.ports.alive].item(),
        )

    def _driver(self, plant: Plant) -> Driver:
        if self.is_compiled:
            return CompiledDriver(self.machine, self.ports, self.keys, plant, plant)
        return PythonDriver(self.machine, self.ports, self.keys, [plant], ExitStack())


def _play(driver: Driver) -> None:
    while not driver.advance(SLICE):
        pass
