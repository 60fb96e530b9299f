from dataclasses import replace

from rlgraph import nn


@nn.algorithm
class A2C(nn.OnPolicy):
    """Advantage actor-critic: one gradient step on each short rollout."""

    n_steps: nn.RolloutLength = 5
    gae_lambda: nn.GaeLambda = 0.9
    vf_coef: nn.ValueWeight = 0.5
    normalize_advantage: nn.NormalizeAdvantage = False
    max_grad_norm: nn.MaxGradNorm = 0.5
    learning_rate = 7e-4
    optimizer = "rmsprop"

    defaults = replace(nn.OnPolicy.defaults, steps=1_000_000)

    def update(self) -> None:
        with self.rollout.when_complete() as batch:
            forward = self.forward(batch.obs, training=True)
            value = forward.eval_mode()["critic"].detach()
            advantage = self.rollout.advantages(batch, value, self.value, self.gae_lambda)
            returns = value + advantage
            self.note_fit(batch, value, returns)
            if self.normalize_advantage:
                advantage = batch.standardized(advantage)

            policy = self.policy(forward)
            actor_loss = -batch.mean(advantage * policy.log_prob(batch.action))
            critic_loss = batch.mean(nn.square(forward["critic"] - returns))
            entropy = batch.mean(policy.entropy())
            self.report(actor_loss=actor_loss, critic_loss=critic_loss, entropy=entropy)
            self.note_policy(policy)
            loss = actor_loss + self.vf_coef * critic_loss + batch.mean(policy.overshoot())
            self.minimize(loss - self.entropy_bonus(entropy), *self.groups())
            self.clock.count_update()
