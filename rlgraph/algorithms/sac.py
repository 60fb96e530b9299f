import math
from dataclasses import replace
from typing import Annotated, Any

from rlgraph import nn
from rlgraph.nn import Key, Tensor


@nn.algorithm
class SAC(nn.OffPolicy):
    """Soft actor-critic: a squashed Gaussian policy that maximises reward and entropy.

    With a fixed `ent_coef`, which is in the reward's units, `normalize_reward` is false by default.
    """

    critic_learning_rate: nn.CriticRate = None
    noise: nn.OptionalNoise = {"type": "pink", "std": nn.FADING}  # noqa: RUF012
    ent_coef: Annotated[
        Any,
        Key(nn.Either(nn.number(0), nn.word("auto")), "The temperature α, or `auto` to learn it."),
    ] = "auto"
    ent_coef_init: Annotated[float, Key(nn.POSITIVE, "A learned temperature's first value.")] = 1.0
    target_entropy: Annotated[
        Any, Key(nn.NUMBER, "What a learned temperature aims for; by default −1 for each action.")
    ] = None
    policy_delay: Annotated[
        int | None,
        Key(nn.whole(), "Critic updates for each of the actor and the temperature; null is 1."),
    ] = None

    actions = "continuous"
    defaults = nn.Defaults(steps=50_000)
    stochastic = True

    def outputs(self) -> dict[str, nn.Output]:
        outputs = {}
        for head in self.task.heads:
            outputs[head.name] = nn.Output(head.size, "the action", before_tanh=True)
            outputs[head.std] = nn.Output(head.size, "a deviation", positive=True)
        return outputs | {"critic": nn.Critics.OUTPUT}

    def dependent_defaults(self) -> dict[str, Any]:
        if self.ent_coef == "auto":
            return super().dependent_defaults() | {"target_entropy": -self.task.actions.size}
        return {"normalize_reward": False}

    def unused_keys(self, model: nn.Model) -> dict[str, str]:
        fixed = [] if self.ent_coef == "auto" else ["ent_coef_init", "target_entropy"]
        return super().unused_keys(model) | dict.fromkeys(fixed, "ent_coef is not auto")

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        return replace(super().outline(copies, time_limit), exploration_keys=["noise"], critics=2)

    def sample(self, forward: nn.ForwardPass, stream: nn.Stream) -> tuple[Tensor, Tensor]:
        """A squashed action, and the logarithm of its density."""
        mean = nn.concat([forward[head.name] for head in self.task.heads])
        policy = nn.Gaussian(mean, nn.concat([forward[head.std] for head in self.task.heads]))
        z = stream.normal(mean.shape)
        u = mean + policy.std * z
        log_slope = 2.0 * (math.log(2) - u - nn.softplus(-2.0 * u))  # ln(1 − tanh² u)
        return nn.tanh(u), policy.log_density(z) - log_slope.sum(1)

    def decide(self, forward: nn.ForwardPass, stream: nn.Stream | None = None) -> Tensor:
        if stream is not None:
            return self.sample(forward, stream)[0]
        return nn.tanh(nn.concat([forward[head.name] for head in self.task.heads]))

    def explore(self, obs: nn.Frame) -> Tensor:
        action = super().explore(obs)
        return nn.with_noise(self, action, self.noise) if self.noise else action

    def learn(self, batch: nn.Batch) -> None:
        critics, stream, alpha = nn.Critics(self, twin=True), self.stream("policy"), self.ent_coef
        if self.ent_coef == "auto":
            log_alpha = self.parameter("log_ent_coef", init=math.log(self.ent_coef_init))
            alpha = nn.exp(log_alpha)

        later = self.forward(batch.next_obs)
        next_action, next_log_prob = self.sample(later, stream)
        next_value = critics.lowest(later, next_action, critics.targets) - alpha * next_log_prob
        target = (batch.reward + batch.discount * next_value).detach()

        values = critics.training_values(batch.obs, batch.action)
        errors = [value - target for value in values]
        critic_loss = batch.mean(nn.square(errors[0]) + nn.square(errors[1]))
        self.report(critic_loss=critic_loss)
        self.note_values(values[0])
        self.replay.update_priorities(batch, errors[0])
        self.minimize(critic_loss, *critics.groups)

        with nn.when(nn.modulo(self.clock.updates, self.policy_delay or 1) < 1):
            forward = self.forward(batch.obs, training=critics.actor_nodes)
            action, log_prob = self.sample(forward, stream)
            actor_loss = (alpha * log_prob - critics.lowest(forward, action, critics.live)).mean()
            entropy = -log_prob.mean().detach()
            self.report(actor_loss=actor_loss, entropy=entropy, ent_coef=alpha)
            with self.diagnostics("policy") as report:
                report(std=nn.concat([forward[head.std] for head in self.task.heads]))
            self.minimize(actor_loss, critics.actor_group)

            if self.ent_coef == "auto":
                alpha_loss = log_alpha * (entropy - self.target_entropy)
                self.minimize(alpha_loss, self.group("ent_coef", [log_alpha]), clip=False)
        self.update_targets()
