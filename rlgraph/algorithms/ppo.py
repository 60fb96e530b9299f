from typing import Annotated

import numpy as np

from rlgraph.algorithms.on_policy import OnRollouts
from rlgraph.algorithms.parts.context import Context
from rlgraph.algorithms.parts.rollout import Weighted
from rlgraph.experience.clock import RATE, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable, repeat
from rlgraph.model.task import Frame
from rlgraph.spec.kinds import Key, whole

MAX_LOG_RATIO = 20.0  # keeps the ratio finite when a deviation collapses


class PPO(OnRollouts):
    """Proximal policy optimisation: epochs of minibatches on a clipped objective."""

    batch_size: Annotated[int, Key(whole(), "The size of a minibatch.")] = 256
    n_epochs: Annotated[int, Key(whole(1, 10_000), "Passes over each rollout.")] = 10
    clip_range: Annotated[
        Schedule, Key(RATE, "How far the ratio of probabilities may move from 1.")
    ] = 0.2
    n_steps = 256
    normalize_advantage = True

    default_steps = 300_000
    extra_columns = 1

    def start(self, context: Context) -> None:
        super().start(context)
        self.old_log_prob = Variable("step/log_prob", (context.copies, 1))
        self.position = Variable("rollout/position", (), F64)
        self.shuffling = fn.Stream("minibatches")

    def act(self, frame: Frame) -> Tensor:
        policy = self.policy(self.model.forward(frame))
        action = policy.sample(self.context.exploration)
        self.old_log_prob.assign(policy.log_prob(action))
        return action

    def extras(self) -> list[Tensor]:
        return [self.old_log_prob]

    def update(self, rows: Tensor, weighted: Weighted) -> None:
        step, _ = self.rollout.storage.unpack(rows)
        value = self.model.forward(step.frame)["critic"]
        advantage = self.advantages(step, value, weighted)
        targets = fn.concat([advantage, value + advantage])

        size, count = min(self.batch_size, self.rollout.size), self.rollout.count
        ragged = weighted.real is not None or self.rollout.size % size
        with repeat(self.n_epochs):
            order = self.shuffling.permutation(count, self.rollout.size + size)
            self.position.assign(0)
            with repeat(fn.floor((count + size - 1) / size)):
                picks = fn.take(order, self.position + np.arange(size))
                minibatch = Weighted(size, count - self.position if ragged else None)
                self.improve_on(fn.take(rows, picks), fn.take(targets, picks), minibatch)
                self.position.assign(self.position + size)

    def improve_on(self, rows: Tensor, targets: Tensor, weighted: Weighted) -> None:
        step, old_log_prob = self.rollout.storage.unpack(rows)
        advantage, returns = fn.split(targets, [1, 1])
        if self.normalize_advantage:
            advantage = weighted.standardized(advantage)
        forward = self.learning_pass(step.frame, self.model.nodes)
        policy = self.policy(forward)
        ratio = fn.exp(fn.minimum(policy.log_prob(step.action) - old_log_prob, MAX_LOG_RATIO))
        reach = self.clock.value(self.clip_range)
        clipped = fn.clip(ratio, 1 - reach, 1 + reach).cast(F32)
        self.improve(
            actor_loss=-weighted.mean(fn.minimum(ratio * advantage, clipped * advantage)),
            critic_loss=weighted.mean(fn.square(forward["critic"] - returns)),
            entropy=weighted.mean(policy.entropy()),
        )
