from rlgraph.algorithms.on_policy import OnRollouts
from rlgraph.algorithms.parts.rollout import Weighted
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor


class A2C(OnRollouts):
    """Advantage actor-critic: one gradient step on each short rollout."""

    learning_rate = 7e-4
    optimizer = "rmsprop"
    gae_lambda = 0.9

    default_steps = 1_000_000

    def update(self, rows: Tensor, weighted: Weighted) -> None:
        step, _ = self.rollout.storage.unpack(rows)
        forward = self.learning_pass(step.frame, self.model.nodes)
        value = forward.calm()["critic"].detach()
        advantage = self.advantages(step, value, weighted)
        returns = value + advantage
        if self.normalize_advantage:
            advantage = weighted.standardized(advantage)
        policy = self.policy(forward)
        self.improve(
            actor_loss=-weighted.mean(advantage * policy.log_prob(step.action)),
            critic_loss=weighted.mean(fn.square(forward["critic"] - returns)),
            entropy=weighted.mean(policy.entropy()),
        )
