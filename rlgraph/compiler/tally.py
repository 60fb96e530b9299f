"""Counts steps and episodes, and sums what the next row of metrics reports."""

from typing import Any

from rlgraph.compiler.ports import Ports
from rlgraph.experience.clock import Clock
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F64, Variable


class Tally:
    def __init__(self, ports: Ports, clock: Clock) -> None:
        self.ports, self.clock, copies = ports, clock, ports.obs.shape[0]
        # For each copy: the episode so far, and sums since the last row of metrics.
        self.episode_return, self.episode_length, self.longest_episode = (
            Variable(f"episode/{name}", (copies, 1), F64)
            for name in ("return", "length", "longest")
        )
        self.sums = {
            name: Variable(f"report/{name}", (copies, 1), F64)
            for name in ("return", "length", "reward", "terminated", "success", "success_given")
        }
        self.info_sums, self.info_counts = (
            Variable(f"report/info_{x}", ports.info.shape, F64) for x in ("sums", "counts")
        )

    def variables(self) -> list[Variable]:
        episodes = self.episode_return, self.episode_length, self.longest_episode
        return [*episodes, *self.sums.values(), self.info_sums, self.info_counts]

    def record(self) -> None:
        """Reported returns are the environment's own, in float64."""
        ports, clock, sums = self.ports, self.clock, self.sums
        clock.steps.assign(clock.steps + ports.obs.shape[0])
        self.episode_return.assign(self.episode_return + ports.reward)
        self.episode_length.assign(self.episode_length + self._if_active(1.0))
        sums["reward"].assign(sums["reward"] + ports.reward)
        if ports.info.size:
            given = fn.equal(ports.info, ports.info)  # NaN stands for a missing key.
            self.info_sums.assign(self.info_sums + fn.where(given, ports.info, 0.0))
            self.info_counts.assign(self.info_counts + given)
        ended = self._if_active(ports.first).sum()
        with when(ended):
            clock.episodes.assign(clock.episodes + ended)
            self._record_endings()

    def _if_active(self, x: Any) -> Any:
        return x if self.ports.active is None else self.ports.active * x

    def _record_endings(self) -> None:
        ports, ended = self.ports, self._if_active(self.ports.first).cast(F64)
        success_given = fn.equal(ports.success, ports.success) * ended
        outcome = {
            "return": self.episode_return * ended,
            "length": self.episode_length * ended,
            "terminated": 1.0 - ports.alive,
            "success": fn.where(success_given, ports.success, 0.0),
            "success_given": success_given,
        }
        for name, value in outcome.items():
            self.sums[name].assign(self.sums[name] + value)
        self.longest_episode.assign(fn.maximum(self.longest_episode, outcome["length"]))
        for running in (self.episode_return, self.episode_length):
            running.assign(running * (1.0 - ended))
