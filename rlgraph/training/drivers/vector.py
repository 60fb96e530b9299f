"""Steps a vector environment, in any of Gymnasium's autoreset modes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.vector import autoreset_mode, close_copies, reset_copies
from rlgraph.spaces import Layout
from rlgraph.training.drivers.base import SUCCESS, Driver, EnvironmentFault
from rlgraph.training.drivers.stepper import raised_by
from rlgraph.user_code import GlobalGenerators, seed_globals


class VectorDriver(Driver):
    description = "as a vector environment"

    def __init__(
        self, machine: Machine, ports: Ports, info_keys: Sequence[str], vector: VectorEnv
    ) -> None:
        super().__init__(machine, ports, info_keys)
        self.vector, self.mode = vector, autoreset_mode(vector)
        self.generators = GlobalGenerators(0)
        self.observations = Layout(vector.single_observation_space)
        self.actions = Layout(vector.single_action_space)
        self.resetting: list[int] = []  # the copies that sit the next step out

    def reset(self, seeds: Sequence[int]) -> None:
        with self.generators:
            seed_globals(seeds[0])
            self._reset(seed=seeds[0] % 2**31)  # Some take no larger one.
        self.exchange.first[:], self.resetting = 1.0, []

    def _step(self) -> None:
        """Each call of NumPy counts here, as a fast simulator has just emptied the caches."""
        rows = self.exchange
        try:
            result = self.vector.step(self.actions.read_batch(rows.action))
            observations, rows.reward[:, 0], terminated, truncated, infos = result
            ended = np.logical_or(terminated, truncated)
        except Exception as error:
            raise raised_by(error, "step") from error
        self._write(observations, rows.next_obs)
        rows.alive[:, 0], rows.first[:, 0] = np.logical_not(terminated), ended
        for place, key in enumerate(self.info_keys):
            rows.info[:, place] = self._numbers(infos, key, ended)
        if endings := ended.nonzero()[0].tolist():
            rows.success[:, 0] = self._numbers(infos, SUCCESS, ended)
        if self.mode is AutoresetMode.NEXT_STEP:
            return self._sit_out(endings)
        rows.obs[:] = rows.next_obs
        if self.mode is AutoresetMode.SAME_STEP:
            self._write_last_observations(infos, endings)
        elif endings:
            self._reset(options={"reset_mask": ended})

    def _sit_out(self, endings: list[int]) -> None:
        """The step after an episode's last only resets that copy, so nothing is learned from it."""
        assert self.ports.active is not None
        rows, active = self.exchange, self.machine[self.ports.active]
        active.fill(1.0)
        for copy in self.resetting:
            active[copy], rows.first[copy], rows.reward[copy], rows.info[copy] = 0, 1, 0, np.nan
        # An ended copy still needs something to act on, and a last observation may allow nothing.
        kept = [rows.obs[copy].copy() for copy in endings]
        rows.obs[:] = rows.next_obs
        for copy, obs in zip(endings, kept, strict=True):
            rows.obs[copy] = obs
        self.resetting = endings

    def _write_last_observations(self, infos: Mapping[str, Any], endings: list[int]) -> None:
        try:
            for copy in endings:
                self.observations.write(infos["final_obs"][copy], self.exchange.next_obs[copy])
        except (KeyError, ValueError) as error:
            problem = "as it resets in the same step, info.final_obs must hold the last observation"
            raise EnvironmentFault(f"{problem}: {error}") from None

    def _reset(self, **arguments: Any) -> None:
        try:
            observations, _ = reset_copies(self.vector, **arguments)
        except Exception as error:
            raise raised_by(error, "reset") from error
        self._write(observations, self.obs)

    def _write(self, observations: Any, out: np.ndarray) -> None:
        try:
            self.observations.write_batch(observations, out)
        except ValueError as error:
            raise EnvironmentFault(str(error)) from None

    def _numbers(self, infos: Mapping[str, Any], key: str, ended: np.ndarray) -> Any:
        """Each copy's value of the step that it took, or NaN."""
        values = _column(infos, key, len(ended))
        if self.mode is AutoresetMode.SAME_STEP:
            return np.where(ended, _column(infos.get("final_info", {}), key, len(ended)), values)
        return values

    def close(self) -> None:
        close_copies(self.vector)


def _column(infos: Mapping[str, Any], key: str, copies: int) -> np.ndarray | float:
    if key not in infos:
        return np.nan
    try:
        values = np.asarray(infos[key], float).reshape(copies)
    except (TypeError, ValueError):
        raise EnvironmentFault(f"info.{key} must be one number a copy to be logged") from None
    return np.where(infos.get(f"_{key}", True), values, np.nan)
