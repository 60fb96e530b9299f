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
    target_kl: Annotated[
        float | None,
        Key(nn.POSITIVE, "Ends a rollout's epochs once `approx_kl` passes 1.5 times this."),
    ] = None
    td_clip: Annotated[
        float | None,
        Key(nn.POSITIVE, "Limits each TD error to this many times the rollout's mean size."),
    ] = None

    def act(self, obs: nn.Frame) -> Tensor:
        policy = self.policy(self.forward(obs))
        action = policy.sample(self.stream("exploration"))
        self.remember(log_prob=policy.log_prob(action))
        return action

    def update(self) -> None:
        with self.rollout.when_complete() as steps:
            value = self.value(steps.obs).detach()
            advantage = self.rollout.advantages(
                steps, value, self.value, self.gae_lambda, self.td_clip
            )
            returns = value + advantage
            self.note_fit(steps, value, returns, period=1)
            near = nn.Variable("near_old_policy", role=nn.Role.SCRATCH)
            near.assign(1.0)
            with self.rollout.minibatches(self.batch_size, self.n_epochs) as batch, nn.when(near):
                rows = batch.rows
                self.learn(batch, nn.take(advantage, rows), nn.take(returns, rows), near)

    def learn(self, batch: nn.Batch, advantage: Tensor, returns: Tensor, near: nn.Variable) -> None:
        if self.normalize_advantage:
            advantage = batch.standardized(advantage)
        forward = self.forward(batch.obs, training=True)
        policy = self.policy(forward)
        log_ratio = policy.log_prob(batch.action) - batch.extras["log_prob"]
        ratio = nn.exp(nn.minimum(log_ratio, MAX_LOG_RATIO))
        reach = self.clock.value(self.clip_range)
        clipped = nn.clip(ratio, 1 - reach, 1 + reach)

        actor_loss = -batch.mean(nn.minimum(ratio * advantage, clipped * advantage))
        critic_loss = batch.mean(nn.square(forward["critic"] - returns))
        entropy = batch.mean(policy.entropy())
        loss = actor_loss + self.vf_coef * critic_loss + batch.mean(policy.overshoot())
        self.report(actor_loss=actor_loss, critic_loss=critic_loss, entropy=entropy)
        self.note_policy(policy)

        kl = batch.mean(ratio - 1.0 - log_ratio)
        with self.diagnostics("trust", period=1) as report:
            report(approx_kl=kl, clip_fraction=batch.mean(abs(ratio - 1.0) > reach))
        if self.target_kl:
            near.assign(kl <= 1.5 * self.target_kl)
        with nn.when(near):
            self.minimize(loss - self.entropy_bonus(entropy), *self.groups())
            self.clock.count_update()
