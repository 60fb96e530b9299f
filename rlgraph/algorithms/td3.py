from dataclasses import replace
from typing import Annotated, Any

from rlgraph import nn
from rlgraph.algorithms.ddpg import ActionPenalty
from rlgraph.nn import Key, Tensor

LONG_EPISODE = 500  # steps


@nn.algorithm
class TD3(nn.OffPolicy):
    """Twin delayed DDPG: the lower of two critics, smoothed targets, and fewer actor steps.

    With a time limit of 500 steps or more, `n_steps` is 3 by default.
    """

    critic_learning_rate: nn.CriticRate = None
    noise: nn.Noise = "mixed"
    action_penalty: ActionPenalty = 0.0
    policy_delay: Annotated[
        int, Key(nn.whole(), "Critic updates for each update of the actor and the targets.")
    ] = 2
    target_policy_noise: Annotated[
        float, Key(nn.number(0), "The deviation of the noise on the target's action.")
    ] = 0.2
    target_noise_clip: Annotated[float, Key(nn.number(0), "The limit of that noise.")] = 0.5

    actions = "continuous"
    defaults = nn.Defaults(steps=50_000)

    def outputs(self) -> dict[str, nn.Output]:
        heads = {x.name: nn.Output(x.size, "the action", squashed=True) for x in self.task.heads}
        return heads | {"critic": nn.Critics.OUTPUT}

    def dependent_defaults(self) -> dict[str, Any]:
        # Delayed targets carry a reward back through a long episode too slowly, a step at a time.
        is_long = (self.task.time_limit or 0) >= LONG_EPISODE
        return super().dependent_defaults() | ({"n_steps": 3} if is_long else {})

    def unused_keys(self, model: nn.Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        if not self.target_policy_noise:
            unused["target_noise_clip"] = "target_policy_noise is 0"
        return unused

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        return replace(super().outline(copies, time_limit), exploration_keys=["noise"], critics=2)

    def decide(self, forward: nn.ForwardPass, stream: nn.Stream | None = None) -> Tensor:
        return nn.clipped_action(self.task, forward)

    def explore(self, obs: nn.Frame) -> Tensor:
        return nn.with_noise(self, self.decide(self.forward(obs)), self.noise)

    def learn(self, batch: nn.Batch) -> None:
        critics = nn.Critics(self, twin=True)
        later = self.forward(batch.next_obs, self.target(nodes=self.model.actor_nodes))
        next_action = self.decide(later)
        if self.target_policy_noise:
            noise = self.stream("smoothing").normal(next_action.shape) * self.target_policy_noise
            noise = nn.clip(noise, -self.target_noise_clip, self.target_noise_clip)
            next_action = nn.clip(next_action + noise, -1.0, 1.0)
        next_value = critics.lowest(later, next_action, critics.targets)
        target = (batch.reward + batch.discount * next_value).detach()

        values = critics.training_values(batch.obs, batch.action)
        errors = [value - target for value in values]
        critic_loss = batch.mean(nn.square(errors[0]) + nn.square(errors[1]))
        self.report(critic_loss=critic_loss)
        self.note_values(values[0])
        self.replay.update_priorities(batch, errors[0])
        self.minimize(critic_loss, *critics.groups)

        with nn.when(nn.modulo(self.clock.updates, self.policy_delay) < 1):
            forward = self.forward(batch.obs, training=critics.actor_nodes)
            action = self.decide(forward)
            actor_loss = -critics.lowest(forward, action, critics.live[:1]).mean()
            actor_loss += nn.action_cost(self.task, forward, self.action_penalty)
            self.report(actor_loss=actor_loss)
            self.minimize(actor_loss, critics.actor_group)
            self.update_targets()
