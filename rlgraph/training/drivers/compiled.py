from collections.abc import Sequence

import gymnasium
import numpy as np
from gymnasium.utils.seeding import np_random

from rlgraph.compiler.ports import Ports
from rlgraph.engine import loops
from rlgraph.engine.machine import Machine
from rlgraph.engine.native import address_of
from rlgraph.envs.compiled import CompiledEnv, is_built_in
from rlgraph.envs.factory import time_limit_of
from rlgraph.envs.loop import player
from rlgraph.spec.faults import suggest
from rlgraph.training.drivers.base import SUCCESS, Driver, EnvironmentFault, UnknownInfo


class CompiledDriver(Driver):
    """Acting, stepping and learning run without Python."""

    description = "compiled"

    def __init__(
        self,
        machine: Machine,
        ports: Ports,
        info_keys: Sequence[str],
        env: gymnasium.Env,
        compiled: CompiledEnv,
    ) -> None:
        super().__init__(machine, ports, info_keys)
        for key in info_keys:
            if key not in compiled.info:
                raise UnknownInfo(f"its info has no key {key!r}; {suggest(key, compiled.info)}")
        self.env, self.functions = compiled, compiled.compile()
        self.time_limit = time_limit_of(env) or np.iinfo(np.int64).max
        copies = len(self.obs)
        self.state = {
            "env/state": np.zeros((copies, compiled.state_size)),
            "env/rng": np.zeros((copies, 1), np.uint64),
            "env/age": np.zeros(copies, np.int64),
        }
        self.backup = np.zeros(0 if is_built_in(compiled.functions[1]) else compiled.state_size)
        self.call = np.zeros(3, np.uint64)
        self.info_places = np.array([compiled.info[key] for key in info_keys], np.int64)
        self.success_place = compiled.info.get(SUCCESS, -1)
        self.entries = np.array([*machine.entries["act"], *machine.entries["learn"]], np.int64)
        self.loop, self.tick_rate = player(), loops.ticks_per_second()
        self.addresses = [address_of(x) for x in (machine.interpret, *self.functions)]

    def reset(self, seeds: Sequence[int]) -> None:
        state, rng, age = self.state.values()
        state[:], age[:], self.obs[:], self.first[:] = 0.0, 0, 0.0, 1.0
        for copy, seed in enumerate(seeds):
            rng[copy] = np_random(seed)[0].integers(2**64, dtype=np.uint64)  # as CompiledEnv does
            self.call[:] = copy, 1, rng[copy, 0]
            try:
                self.functions[0](state[copy], self.env.params, rng[copy], self.obs[copy])
            except Exception as error:
                raise self._explained(error) from None

    def _play(self, seconds: float) -> int:
        try:
            return self.loop(
                *(*self.addresses, self.entries),
                *(int(seconds * self.tick_rate), self.time_limit, self.env.params),
                *(*self.state.values(), self.info_places, self.backup, self.call),
                *(self.obs, self.next_obs, self.action, self.reward, self.info),
                *(self.alive, self.first, self.success, self.success_place),
            )
        except Exception as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> EnvironmentFault:
        """Compiled code has no traceback, so the failed call is made again in plain Python."""
        copy, resetting = map(int, self.call[:2])
        state = np.zeros(self.env.state_size) if resetting or not self.backup.size else self.backup
        action = [] if resetting else [self.action[copy]]
        arguments = state, self.env.params, self.call[2:], *action, self.obs[copy]
        name = "reset" if resetting else "step"
        return EnvironmentFault(self.env.explain(error, name, *(x.copy() for x in arguments)))
