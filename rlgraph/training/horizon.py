"""How long an episode is played for its score, when no time limit says so."""

from dataclasses import dataclass

from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.run_settings import ENDLESS_CAP

STRETCH = 1_000  # steps of an endless task that count as one episode, when it is scored by step


@dataclass(frozen=True)
class Horizon:
    metric: str
    cap: int | None  # the step at which an episode is cut
    guessed: bool = False  # whether the cap is ours, so that a longer episode may yet end
    endless: bool = False  # whether no episode has been seen to end

    @classmethod
    def of(cls, experiment: Experiment, longest_episode: int) -> "Horizon":
        """`longest_episode` is the length of the longest that is known to have ended, or 0."""
        metric, max_steps = experiment.evaluation["metric"], experiment.evaluation["max_steps"]
        if max_steps or experiment.interface.time_limit:
            return cls(metric or "return", max_steps)
        if longest_episode:  # A policy can still get stuck, or balance for ever.
            return cls(metric or "return", max(ENDLESS_CAP, 2 * longest_episode), guessed=True)
        cap = ENDLESS_CAP if metric else STRETCH
        return cls(metric or "reward_per_step", cap, guessed=True, endless=True)
