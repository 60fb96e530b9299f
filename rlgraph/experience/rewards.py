"""Takes the units out of rewards."""

from dataclasses import replace

from rlgraph.experience.transition import Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F32, F64, Tensor, Variable
from rlgraph.model.moments import Moments, inverse_root

PER_STEP = "per_step"
REWARD_CLIP = 10.0
NEVER = 2.0**53


def _moments(name: str) -> Moments:
    return Moments(1, lambda key, shape: Variable(f"{name}/{key}", shape, F64))


class _DiscountedSums:
    def __init__(self, name: str, copies: int, gamma: float) -> None:
        self.sums, self.gamma = Variable(f"{name}/discounted_sum", (copies, 1), F64), gamma
        self.moments = _moments(name)

    def add(self, reward: Tensor, first: Tensor) -> None:
        self.sums.assign(self.sums * (1.0 - first) * self.gamma + reward)
        self.moments.add(self.sums)


class RewardScaler:
    """`mode` is the value of `normalize_reward`.

    A constant added to every reward changes the best policy only if episodes can be ended early.
    Until one has been, the mean reward is therefore subtracted, unless all rewards were equal.
    """

    def __init__(self, mode: bool | str, copies: int, gamma: float) -> None:
        self.mode = mode
        self.rewards = _moments("reward/each")
        self.returns = _DiscountedSums("reward", copies, gamma)
        self.centred_returns = _DiscountedSums("reward/centred", copies, gamma)
        self.ages = Variable("reward/ages", (copies, 1), F64)
        self.shortest = Variable("reward/shortest_terminated", (), F64, NEVER)
        self.longest = Variable("reward/longest", (), F64)
        self.ends_early = Variable("reward/ends_early", (), F64)
        self.offset, self.gain = (
            Variable("reward/offset", (), F64),
            Variable("reward/gain", initial=1),
        )

    def add(self, step: Transition) -> None:
        if not self.mode:
            return
        rewards, per_step = self.rewards, self.mode == PER_STEP
        if step.active is not None:  # A step that was sat out must not pass for a reward of zero.
            step = replace(step, reward=fn.where(step.active, step.reward, rewards.mean))
        if per_step:
            rewards.add(step.reward)
            variance = rewards.variance() + fn.square(rewards.mean)
        else:
            self.returns.add(step.reward.cast(F32), step.first)
            variance = self.returns.moments.variance()
        self.gain.assign(inverse_root(variance))
        with when(1.0 - self.ends_early):
            self._watch_lengths(step)
            if per_step:
                variance = rewards.variance()
            else:
                rewards.add(step.reward)
                self.centred_returns.add(step.reward - rewards.mean, step.first)
                variance = self.centred_returns.moments.variance()
            centred = (1.0 - self.ends_early) * (rewards.squares > 0)
            self.offset.assign(fn.where(centred, rewards.mean, 0.0))
            self.gain.assign(fn.where(centred, inverse_root(variance), self.gain))

    def _watch_lengths(self, step: Transition) -> None:
        self.ages.assign(fn.where(step.first, 0.0, self.ages) + 1)
        terminated_at = fn.where(step.alive, NEVER, self.ages)
        self.shortest.assign(fn.minimum(self.shortest, -(-terminated_at).max()))
        self.longest.assign(fn.maximum(self.longest, self.ages.max()))
        self.ends_early.assign(self.shortest < self.longest)

    def __call__(self, reward: Tensor) -> Tensor:
        """Rewards as they are learned from, in float32."""
        if not self.mode:
            return reward.cast(F32)
        scaled = (reward - self.offset).cast(F32) * self.gain
        return scaled if self.mode == PER_STEP else fn.clip(scaled, -REWARD_CLIP, REWARD_CLIP)
