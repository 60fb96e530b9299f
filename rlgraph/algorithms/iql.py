from dataclasses import replace
from typing import Annotated

from rlgraph import nn
from rlgraph.nn import Key, Tensor

MAX_WEIGHT = 5.0  # With far more, a few actions that a critic overrates make the whole policy.
SPREAD_RATE = 0.01


@nn.algorithm
class IQL(nn.Offline):
    """Implicit Q-learning: imitates the log's better actions, and values none that it lacks."""

    critic_learning_rate: nn.CriticRate = None
    expectile: Annotated[
        float,
        Key(nn.number(0.5, 1), "A state's value: from its actions' mean (0.5) to their best (1)."),
    ] = 0.7
    beta: Annotated[
        float,
        Key(nn.number(0), "An action counts exp(beta · its advantage ÷ their mean size), up to 5."),
    ] = 3.0
    tau: Annotated[
        float,
        Key(nn.number(0, 1, above=True), "How far an update moves the target critics."),
    ] = 0.02
    n_steps: Annotated[int, Key(nn.whole(1, 100), "The length of the return in each target.")] = 3
    normalize_reward = "per_step"

    def outputs(self) -> dict[str, nn.Output]:
        """The critic reads continuous actions, and has an output for each discrete one."""
        choices = sum(head.size for head in self.task.heads if head.discrete)
        continuous = not all(head.discrete for head in self.task.heads)
        critic = replace(nn.Critics.OUTPUT, size=choices or 1, reads_action=continuous)
        value = nn.Output(1, "the state's value", critic=True, value=True)
        return super().outputs() | {"critic": critic, "value": value}

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        return replace(super().outline(copies, time_limit), target_keys=["tau"], critics=2)

    def setup(self) -> None:
        self.spread = nn.Variable("advantage/spread", initial=1.0, role=nn.Role.STATISTIC)

    def q(self, critic: Tensor, action: Tensor) -> Tensor:
        """The action's value in a critic's output. Those of several choices add up."""
        parts = zip(self.task.heads, self.task.split(action), strict=True)
        chosen = [nn.one_hot(part, head.size) for head, part in parts if head.discrete]
        return (critic * nn.concat(chosen)).sum(1) if chosen else critic

    def advantage(
        self, forward: nn.ForwardPass, action: Tensor, critics: list[nn.Weights]
    ) -> Tensor:
        values = [self.q(forward.with_action(action, x)["critic"], action) for x in critics]
        return nn.minimum(*values).detach() - forward["value"]

    def weight(self, advantage: Tensor) -> Tensor:
        spread = self.spread + 1e-8
        return nn.minimum(nn.exp(self.beta * advantage / spread), MAX_WEIGHT).detach()

    def worth(self, batch: nn.Batch) -> Tensor:
        live = nn.Critics(self, twin=True).live
        return self.weight(self.advantage(self.forward(batch.obs), batch.action, live))

    def learn(self, batch: nn.Batch) -> None:
        critics, forward = nn.Critics(self, twin=True), self.forward(batch.obs, training=True)
        advantage = self.advantage(forward, batch.action, critics.targets)
        value_loss = batch.mean(abs(self.expectile - (advantage < 0.0)) * nn.square(advantage))

        target = (batch.reward + batch.discount * self.forward(batch.next_obs)["value"]).detach()
        values = [self.q(x, batch.action) for x in critics.training_values(batch.obs, batch.action)]
        critic_loss = batch.mean(nn.square(values[0] - target) + nn.square(values[1] - target))

        nn.update("blend", self.spread, batch.mean(abs(advantage)).detach(), tau=SPREAD_RATE)
        actor_loss = self.imitation_loss(forward, batch, self.weight(advantage))

        self.report(actor_loss=actor_loss, critic_loss=critic_loss, value_loss=value_loss)
        with self.diagnostics("values") as report:
            report(q_mean=values[0])
        self.minimize(critic_loss + value_loss + actor_loss, *critics.groups, critics.actor_group)
        self.sync_targets(self.tau)
