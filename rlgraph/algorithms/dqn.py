from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from rlgraph.algorithms.base import Blocks, hidden_layers
from rlgraph.algorithms.off_policy import OffPolicy
from rlgraph.algorithms.parts.context import DIVERGED, Context
from rlgraph.algorithms.parts.distributions import best, masked
from rlgraph.algorithms.parts.replay import Batch
from rlgraph.experience.clock import Schedule, schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Tensor, constant
from rlgraph.model.forward import Pass
from rlgraph.model.model import Output
from rlgraph.model.task import Frame
from rlgraph.spec.kinds import BOOLEAN, FRACTION, Key, number, word


class DQN(OffPolicy):
    """Deep Q-learning from replay, against a target network."""

    epsilon: Annotated[
        Schedule, Key(schedule(FRACTION), "The probability of a random action while training.")
    ] = {"from": 1.0, "to": 0.05, "over": 20_000}  # noqa: RUF012
    temperature: Annotated[
        Schedule | None,
        Key(
            schedule(number(0)),
            "Explore by Boltzmann's rule instead: sample from softmax(Q/temperature).",
            excludes="epsilon",
        ),
    ] = None
    double: Annotated[
        bool, Key(BOOLEAN, "Whether the live network picks the action that the target values.")
    ] = True
    loss: Annotated[str, Key(word("mse", "huber"), "The loss on the TD error.")] = "mse"
    buffer_size = 100_000
    train_freq = 4
    tau = 1.0
    target_update_interval = 200
    max_grad_norm = 10.0

    default_steps = 200_000

    def outputs(self) -> dict[str, Output]:
        return {"q": Output(self.task.heads[0].size, "each action's value")}

    def objections(self, time_limit: int | None) -> Iterator[tuple[tuple[str, ...], str]]:
        if [head.discrete for head in self.task.heads] != [True]:
            space = self.task.actions.space
            yield ("algorithm", "type"), f"dqn needs one Discrete action, not {space}; use ppo"

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        return {"q": {**source, "layers": [*hidden_layers(hidden, activation), {"dense": "auto"}]}}

    def start(self, context: Context) -> None:
        super().start(context)
        self.target = self.target_of(self.model.weights, self.model.nodes)
        self.descent = self.optimizer_of(self.group("q", self.model.nodes))

    def allowed(self, frame: Frame) -> Tensor | None:
        return self.task.heads[0].allowed(frame)

    def decide(self, forward: Pass, stream: fn.Stream | None) -> Tensor:
        return best(forward["q"], self.allowed(forward.frame))

    def act(self, frame: Frame) -> Tensor:
        q = self.model.forward(frame)["q"]
        allowed, stream = self.allowed(frame), self.context.exploration
        fn.require_finite(q, DIVERGED + "q")
        anything = stream.choice(masked(constant(np.zeros(q.shape)), allowed))
        if self.temperature is not None:
            temperature = fn.maximum(self.clock.value(self.temperature), 1e-6).cast(F32)
            self.context.report(temperature=temperature)
            logits = fn.maximum((q - masked(q, allowed).max(1)) / temperature, -1e4)
            return fn.where(self.warming_up(), anything, stream.choice(masked(logits, allowed)))
        epsilon = fn.maximum(self.warming_up(), self.clock.value(self.epsilon)).cast(F32)
        self.context.report(epsilon=epsilon)
        return fn.where(stream.uniform(anything.shape) < epsilon, anything, best(q, allowed))

    def update(self, batch: Batch) -> None:
        step = batch.step
        next_q = self.model.forward(step.next_frame, weights=self.target)["q"]
        judge = self.model.forward(step.next_frame)["q"] if self.double else next_q
        next_value = fn.pick(next_q, best(judge, self.allowed(step.next_frame)))
        target = (step.reward + batch.discount * next_value).detach()

        q = self.learning_pass(step.frame, self.model.nodes)["q"]
        error = fn.pick(q, step.action) - target
        loss = ((fn.square if self.loss == "mse" else fn.huber)(error) * batch.weight).mean()
        self.context.report(q_loss=loss)
        self.replay.rank(batch, error)
        self.descent.minimize(loss)
        self.sync(at_update=True)
