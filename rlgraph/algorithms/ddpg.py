from dataclasses import replace
from typing import Annotated

from rlgraph import nn
from rlgraph.nn import Key, Tensor

ActionPenalty = Annotated[
    float, Key(nn.number(0), "The weight of the mean squared action in the actor's loss.")
]


@nn.algorithm
class DDPG(nn.OffPolicy):
    """Deep deterministic policy gradient: an actor that climbs one critic of action values."""

    critic_learning_rate: nn.CriticRate = None
    noise: nn.Noise = "mixed"
    action_penalty: ActionPenalty = 0.0

    actions = "continuous"
    defaults = nn.Defaults(steps=50_000)

    def outputs(self) -> dict[str, nn.Output]:
        heads = {x.name: nn.Output(x.size, "the action", squashed=True) for x in self.task.heads}
        return heads | {"critic": nn.Critics.OUTPUT}

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        return replace(super().outline(copies, time_limit), exploration_keys=["noise"])

    def decide(self, forward: nn.ForwardPass, stream: nn.Stream | None = None) -> Tensor:
        return nn.clipped_action(self.task, forward)

    def explore(self, obs: nn.Frame) -> Tensor:
        return nn.with_noise(self, self.decide(self.forward(obs)), self.noise)

    def learn(self, batch: nn.Batch) -> None:
        critics = nn.Critics(self, twin=False)
        later = self.forward(batch.next_obs, self.target(nodes=self.model.actor_nodes))
        next_value = critics.lowest(later, self.decide(later), critics.targets)
        target = (batch.reward + batch.discount * next_value).detach()

        (value,) = critics.training_values(batch.obs, batch.action)
        error = value - target
        critic_loss = batch.mean(nn.square(error))
        self.report(critic_loss=critic_loss)
        self.note_values(value)
        self.replay.update_priorities(batch, error)
        self.minimize(critic_loss, *critics.groups)

        forward = self.forward(batch.obs, training=critics.actor_nodes)
        actor_loss = -critics.lowest(forward, self.decide(forward), critics.live).mean()
        actor_loss += nn.action_cost(self.task, forward, self.action_penalty)
        self.report(actor_loss=actor_loss)
        self.minimize(actor_loss, critics.actor_group)
        self.update_targets()
