"""What td_ac, a2c and ppo share: a stochastic actor and a critic of state values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

from rlgraph.algorithms.base import (
    Algorithm,
    Blocks,
    CriticRate,
    MaxGradNorm,
    heads_on_trunk,
    hidden_layers,
)
from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.algorithms.parts.distributions import Categorical, Gaussian, Joint
from rlgraph.algorithms.parts.optimizers import Group
from rlgraph.algorithms.parts.rollout import Rollout, Weighted
from rlgraph.experience.clock import INTERVAL, RATE, Schedule, Span
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Tensor
from rlgraph.model.forward import Pass
from rlgraph.model.model import Model, Output
from rlgraph.model.node import Parameter
from rlgraph.spec import kinds
from rlgraph.spec.kinds import BOOLEAN, FRACTION, Key


class ActorCritic(Algorithm):
    critic_learning_rate: CriticRate = None
    ent_coef: Annotated[Schedule, Key(RATE, "The weight of the policy's entropy.")] = 0.0
    log_std_init: Annotated[
        float,
        Key(kinds.number(-10, 10), "The logarithm of a learned constant deviation, at first."),
    ] = 0.0
    normalize_reward = True

    default_activation = "tanh"
    default_normalize = True
    stochastic = True

    def outputs(self) -> dict[str, Output]:
        outputs = {"critic": Output(1, "the state's value")}
        for head in self.task.heads:
            if head.discrete:
                outputs[head.name] = Output(head.size, "probabilities", probabilities=True)
            else:
                outputs[head.name] = Output(head.size, "the action's mean")
                outputs[head.std] = Output(head.size, "a deviation", positive=True, optional=True)
        return outputs

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        trunk = hidden_layers(hidden, activation, init={"orthogonal": math.sqrt(2)})
        return self.actor_and_critic(source, trunk, {"orthogonal": 0.01}, "orthogonal")

    def actor_and_critic(
        self, source: dict[str, Any], trunk: list[Any], actor_init: Any, critic_init: Any
    ) -> Blocks:
        last = {"dense": {"units": "auto", "init": actor_init}}
        heads = {x.name: [last, "softmax"] if x.discrete else [last] for x in self.task.heads}
        critic = {**source, "layers": [*trunk, {"dense": {"units": 1, "init": critic_init}}]}
        return {**heads_on_trunk(source, trunk, heads), "critic": critic}

    def idle_keys(self, model: Model) -> dict[str, str]:
        idle = super().idle_keys(model)
        if all(head.discrete or head.std in model.blocks for head in self.task.heads):
            idle["log_std_init"] = "no head has a learned constant deviation"
        return idle

    @cached_property
    def log_stds(self) -> dict[str, Parameter]:
        return {
            x.name: Parameter(f"network/{x.name}/constant/log_std", (1, x.size), self.log_std_init)
            for x in self.task.heads
        }

    def policy(self, forward: Pass) -> Joint:
        parts: list[Categorical | Gaussian] = []
        for head in self.task.heads:
            if head.discrete:
                parts.append(Categorical(forward[head.name], head.allowed(forward.frame)))
            else:
                own = head.std in forward.blocks
                std = forward[head.std] if own else fn.exp(self.log_stds[head.name])
                parts.append(Gaussian(forward[head.name], std))
        return Joint(self.task, parts)

    def decide(self, forward: Pass, stream: fn.Stream | None) -> Tensor:
        policy = self.policy(forward)
        return policy.mode() if stream is None else policy.sample(stream)

    def groups(self) -> tuple[Group, Group]:
        """The actor's parameters, shared ones included, and those of the critic alone."""
        actor = self.group("actor", self.actor_nodes(self.model))
        for head in self.task.heads:
            if not head.discrete and head.std not in self.model.blocks:
                actor.parameters.append(self.log_stds[head.name])
        return actor, self.group("critic", self.critic_only(self.model))


class OnRollouts(ActorCritic):
    """Collects a rollout, learns from it, and drops it."""

    n_steps: Annotated[Span, Key(INTERVAL, "A rollout's length, in steps of each copy.")] = 5
    gae_lambda: Annotated[float, Key(FRACTION, "From one-step (0) to whole returns (1).")] = 0.95
    vf_coef: Annotated[float, Key(kinds.number(0), "The weight of the critic's loss.")] = 0.5
    normalize_advantage: Annotated[
        bool, Key(BOOLEAN, "Whether each batch's advantages are standardised.")
    ] = False
    max_grad_norm: MaxGradNorm = 0.5

    default_copies = 8
    publishes_statistics = True
    extra_columns = 0

    def objections(self, time_limit: int | None) -> Iterator[tuple[tuple[str, ...], str]]:
        if isinstance(self.n_steps, dict) and time_limit is None:
            yield ("algorithm", "n_steps"), "whole episodes need a longest one; set env.time_limit"

    def start(self, context: Context) -> None:
        super().start(context)
        self.rollout = Rollout(context, self.n_steps, self.extra_columns)
        self.descent = self.optimizer_of(*self.groups())

    def learn(self, step: Step) -> None:
        self.watch_rewards(step)
        self.rollout.storage.add(step, *self.extras())
        with self.rollout.when_complete() as (rows, weighted):
            self.update(rows, weighted)
            self.context.normalizers.publish()

    def extras(self) -> list[Tensor]:
        """Further columns to store with each step."""
        return []

    def update(self, rows: Tensor, weighted: Weighted) -> None:
        raise NotImplementedError

    def advantages(self, step: Step, value: Tensor, weighted: Weighted) -> Tensor:
        return self.rollout.advantages(
            replace(step, reward=self.scaled(step.reward)),
            value,
            lambda frame: self.model.forward(frame)["critic"],
            weighted,
            self.gamma,
            self.gae_lambda,
        ).detach()

    def improve(self, actor_loss: Tensor, critic_loss: Tensor, entropy: Tensor) -> None:
        """One step on the weighted sum of the losses."""
        self.context.report(actor_loss=actor_loss, critic_loss=critic_loss, entropy=entropy)
        loss = actor_loss + self.vf_coef * critic_loss
        if self.ent_coef:
            loss = loss - (entropy * self.clock.value(self.ent_coef)).cast(F32)
        self.descent.minimize(loss)
        self.context.count_update()
