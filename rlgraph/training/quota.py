"""How many episodes an evaluation plays by default. Rules count steps, so that runs repeat."""

from dataclasses import dataclass

from rlgraph.training.scores import Scores

EPISODES = 20  # where nothing else decides, and the fewest that can show `stop_at` to be reached
FEW_EPISODES, MANY_STEPS = 10, 10_000  # Fewer episodes than this will do only if they take so long.
MOST_EPISODES = 1_000


@dataclass(frozen=True)
class Quota:
    """Play whole episodes until they have taken `steps`, but no more than `most` of them."""

    most: int
    steps: float = float("inf")
    least: int = 1
    goal: float | None = None  # A score that may have reached it is checked on further episodes.

    @property
    def seeds(self) -> int:
        """How many episodes it may ask for."""
        return self.most if self.goal is None else MOST_EPISODES

    def is_met(self, scores: Scores) -> bool:
        count, steps = scores.episodes, scores.steps
        many = count >= FEW_EPISODES or steps >= MANY_STEPS or scores.horizon.endless
        if count < self.most and not (count >= self.least and steps >= self.steps and many):
            return False
        confirmed = count >= EPISODES and steps >= MANY_STEPS
        return self.goal is None or confirmed or not _may_reach(scores, self.goal)


def _may_reach(scores: Scores, goal: float) -> bool:
    """Whether the mean is at the goal, or further episodes could well lift it there."""
    within_error = scores.mean + (scores.stderr or 0.0) > goal
    return scores.mean >= goal or (within_error and scores.each(scores.metric).max() > goal)
