from collections.abc import Sequence
from contextlib import ExitStack

import gymnasium

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.training.drivers.goals import LabellingDriver
from rlgraph.training.drivers.stepper import Stepper
from rlgraph.user_code import GlobalGenerators, seed_globals


class PythonDriver(LabellingDriver):
    """Steps any Gymnasium environment, with two calls into the engine for each step.

    The copies share one stream of each global generator, as exchanging those would slow a step.
    """

    description = "in Python"

    def __init__(
        self,
        machine: Machine,
        ports: Ports,
        info_keys: Sequence[str],
        envs: list[gymnasium.Env],
        cleanup: ExitStack,
    ) -> None:
        super().__init__(machine, ports, info_keys)
        self.envs, self.cleanup, self.generators = envs, cleanup, GlobalGenerators(0)
        self.steppers = [
            Stepper(env, ports.task, info_keys, self.exchange.of_copy(copy), self.labels)
            for copy, env in enumerate(envs)
        ]

    def reset(self, seeds: Sequence[int]) -> None:
        with self.generators:
            seed_globals(seeds[0])
            for stepper, seed in zip(self.steppers, seeds, strict=True):
                stepper.start(seed)

    def play_single_episodes(self) -> None:
        for stepper in self.steppers:
            stepper.restarts = False

    def _step(self) -> None:
        if self.waiting:
            self._store_labels()
        for copy, stepper in enumerate(self.steppers):
            if (labels := stepper.step()) is not None:
                self.waiting[copy] = labels

    def close(self) -> None:
        self.cleanup.close()
