from typing import Annotated

from rlgraph import nn
from rlgraph.nn import Key, Tensor

MAX_LOG_RATIO = 20.0  # keeps the ratio finite when a deviation collapses


@nn.algorithm
class PPO(nn.OnPolicy):
    """Proximal policy optimisation: epochs of minibatches on a clipped objective."""

    n_steps: nn.RolloutLength = 256
    gae_lambda: nn.GaeLambda = 0.95
    vf_coef: nn.ValueWeight = 0.5
    normalize_advantage: nn.NormalizeAdvantage = True
    max_grad_norm: nn.MaxGradNorm = 0.5
    batch_size: Annotated[int, Key(nn.whole(), "The size of a minibatch.")] = 256
    n_epochs: Annotated[int, Key(nn.whole(1, 10_000), "Passes over each rollout.")] = 10
    clip_range: Annotated[nn.Schedule, "How far the ratio of probabilities may move from 1."] = 0.2

    def act(self, obs: nn.Frame) -> Tensor:
        policy = self.policy(self.forward(obs))
        action = policy.sample(self.stream("exploration"))
        self.remember(log_prob=policy.log_prob(action))
        return action

    def update(self) -> None:
        with self.rollout.when_complete() as steps:
            value = self.value(steps.obs)
            advantage = self.rollout.advantages(steps, value, self.value, self.gae_lambda)
            returns = value + advantage
            with self.rollout.minibatches(self.batch_size, self.n_epochs) as batch:
                self.learn(batch, nn.take(advantage, batch.rows), nn.take(returns, batch.rows))

    def learn(self, batch: nn.Batch, advantage: Tensor, returns: Tensor) -> None:
        if self.normalize_advantage:
            advantage = batch.standardized(advantage)
        forward = self.forward(batch.obs, training=True)
        policy = self.policy(forward)
        log_ratio = policy.log_prob(batch.action) - batch.extras["log_prob"]
        ratio = nn.exp(nn.minimum(log_ratio, MAX_LOG_RATIO))
        reach = self.clock.value(self.clip_range)
        clipped = nn.clip(ratio, 1 - reach, 1 + reach)

        actor_loss = -batch.mean(nn.minimum(ratio * advantage, clipped * advantage))
        critic_loss = batch.mean(nn.square(forward["critic"] - returns.detach()))
        entropy = batch.mean(policy.entropy())
        self.report(actor_loss=actor_loss, critic_loss=critic_loss, entropy=entropy)
        loss = actor_loss + self.vf_coef * critic_loss + batch.mean(policy.overshoot())
        self.minimize(loss - self.entropy_bonus(entropy), *self.groups())
        self.clock.count_update()
