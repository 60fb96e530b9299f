from collections.abc import Sequence

import gymnasium
import numpy as np

from rlgraph.compiler.ports import Ports
from rlgraph.engine import loops
from rlgraph.engine.machine import Machine
from rlgraph.envs.chain import time_limit_of
from rlgraph.envs.compiled import CompiledEnv, first_stream, is_built_in
from rlgraph.envs.loop import Copies, player
from rlgraph.jit import address_of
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
        count, trusted = len(self.obs), is_built_in(compiled.functions[1])
        self.copies = copies = Copies(
            reset=address_of(self.functions[0]),
            step=address_of(self.functions[1]),
            params=compiled.params,
            time_limit=int(time_limit_of(env) or np.iinfo(np.int64).max),
            info_places=np.array([compiled.info[key] for key in info_keys], np.int64),
            success_place=compiled.info.get(SUCCESS, -1),
            state=np.zeros((count, compiled.state_size)),
            rng=np.zeros((count, 1), np.uint64),
            age=np.zeros(count, np.int64),
            last_call=np.zeros(3, np.uint64),
            backup=np.zeros(0 if trusted else compiled.state_size),
        )
        self.state = {"env/state": copies.state, "env/rng": copies.rng, "env/age": copies.age}
        self.entries = np.array([*machine.entries["act"], *machine.entries["learn"]], np.int64)
        self.loop, self.tick_rate = player(), loops.ticks_per_second()
        self.interpret = address_of(machine.interpret)

    def reset(self, seeds: Sequence[int]) -> None:
        state, rng, age = self.state.values()
        state[:], age[:], self.obs[:], self.exchange.first[:] = 0.0, 0, 0.0, 1.0
        for copy, seed in enumerate(seeds):
            rng[copy] = first_stream(np.random.default_rng(seed))
            self.copies.last_call[:] = copy, 1, rng[copy, 0]
            try:
                self.functions[0](state[copy], self.env.params, rng[copy], self.obs[copy])
            except Exception as error:
                raise self._explained(error) from None

    def _play(self, seconds: float) -> int:
        ticks = int(seconds * self.tick_rate)
        try:
            return self.loop(self.interpret, self.entries, ticks, self.copies, self.exchange)
        except Exception as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> EnvironmentFault:
        """Compiled code has no traceback, so the failed call is made again in plain Python."""
        call, backup = self.copies.last_call, self.copies.backup
        copy, resetting = map(int, call[:2])
        state = np.zeros(self.env.state_size) if resetting or not backup.size else backup
        action = [] if resetting else [self.action[copy]]
        arguments = state, self.env.params, call[2:], *action, self.obs[copy]
        name = "reset" if resetting else "step"
        return EnvironmentFault(self.env.explain(error, name, *(x.copy() for x in arguments)))
