from dataclasses import replace
from typing import Annotated, Any, Literal

from rlgraph import nn
from rlgraph.nn import Key, Tensor


@nn.algorithm
class DQN(nn.OffPolicy):
    """Deep Q-learning from replay, against a target network.

    With a `temperature`, which is in the reward's units, `normalize_reward` is false by default.
    """

    epsilon: Annotated[
        nn.Schedule,
        Key(nn.schedule(nn.FRACTION), "The probability of a random action while training."),
    ] = {"from": 1.0, "to": 0.05, "over": 20_000}  # noqa: RUF012
    persistence: Annotated[
        int | None,
        Key(
            nn.whole(1, 10**5),
            "Repeat a random action for a random number of steps, up to this many; try 100.",
        ),
    ] = None
    temperature: Annotated[
        nn.Schedule | None,
        Key(
            nn.schedule(nn.number(0)),
            "Explore by Boltzmann's rule instead: sample from softmax(Q/temperature).",
            excludes="epsilon",
        ),
    ] = None
    double: Annotated[bool, "Whether the live network picks the action that the target values."] = (
        True
    )
    loss: Annotated[Literal["mse", "huber"], "The loss on the TD error."] = "mse"
    buffer_size = 100_000
    train_freq = 4
    tau = 1.0
    target_update_interval = 200
    max_grad_norm = 10.0

    actions = "discrete"
    defaults = nn.Defaults(steps=200_000)

    def outputs(self) -> dict[str, nn.Output]:
        return {"q": nn.Output(self.task.heads[0].size, "each action's value", value=True)}

    def dependent_defaults(self) -> dict[str, Any]:
        raw = {} if self.temperature is None else {"normalize_reward": False}
        return super().dependent_defaults() | raw

    def unused_keys(self, model: nn.Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        if self.temperature is not None:
            unused["persistence"] = "temperature replaces epsilon"
        return unused

    def outline(self, copies: int, time_limit: int | None) -> nn.Outline:
        keys = ["epsilon", "persistence"]
        return replace(super().outline(copies, time_limit), exploration_keys=keys)

    def decide(self, forward: nn.ForwardPass, stream: nn.Stream | None = None) -> Tensor:
        return nn.best(forward["q"], self.allowed(forward.obs))

    def act(self, obs: nn.Frame) -> Tensor:
        q, allowed, stream = self.forward(obs)["q"], self.allowed(obs), self.stream("exploration")
        nn.stop_unless_finite(q, "q")
        anything = self.random_action(obs)
        if self.temperature is not None:
            temperature = nn.maximum(self.clock.value(self.temperature), 1e-6)
            self.report(temperature=temperature)
            logits = nn.maximum((q - nn.masked(q, allowed).max(1)) / temperature, -1e4)
            return nn.where(self.warming_up(), anything, stream.choice(nn.masked(logits, allowed)))
        epsilon = nn.maximum(self.warming_up(), self.clock.value(self.epsilon))
        self.report(epsilon=epsilon)
        greedy = nn.best(q, allowed)
        if self.persistence is None:
            return nn.where(stream.uniform(anything.shape) < epsilon, anything, greedy)
        return nn.with_random_runs(
            self, greedy, anything, allowed, share=epsilon, longest=self.persistence
        )

    def learn(self, batch: nn.Batch) -> None:
        next_q = self.forward(batch.next_obs, self.target())["q"]
        judge = self.forward(batch.next_obs)["q"] if self.double else next_q
        next_value = nn.pick(next_q, nn.best(judge, self.allowed(batch.next_obs)))
        target = (batch.reward + batch.discount * next_value).detach()

        q = self.forward(batch.obs, training=True)["q"]
        value = nn.pick(q, batch.action)
        error = value - target
        loss = batch.mean(nn.square(error) if self.loss == "mse" else nn.huber(error))
        self.report(q_loss=loss)
        self.note_values(value)
        self.replay.update_priorities(batch, error)
        self.minimize(loss, self.group("q"))
        self.update_targets()
