from typing import Annotated, Any

from rlgraph.algorithms.base import Blocks, heads_on_trunk, hidden_layers
from rlgraph.algorithms.off_policy import ActionCritics
from rlgraph.algorithms.parts.context import Context
from rlgraph.algorithms.parts.replay import Batch
from rlgraph.experience.clock import RATE, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, Tensor, Variable, when
from rlgraph.model.forward import Pass
from rlgraph.model.model import Model
from rlgraph.model.task import Frame
from rlgraph.spec.kinds import FRACTION, Key, Typed, number, whole

Std = Annotated[Schedule, Key(RATE, "The deviation of each draw, where actions span [-1, 1].")]


class GaussianNoise:
    """A fresh normal draw at each step."""

    std: Std = 0.1


class OrnsteinUhlenbeck:
    """Noise that drifts: x ← (1 − theta)·x + a normal draw, from 0 in each episode."""

    std: Std = 0.2
    theta: Annotated[float, Key(FRACTION, "The pull back to zero.")] = 0.15


NOISE = Typed("noise", {"gaussian": GaussianNoise, "ou": OrnsteinUhlenbeck}, default="gaussian")


class DDPG(ActionCritics):
    """Deep deterministic policy gradient: TD3 with one critic, no delay and no smoothing."""

    noise: Annotated[Any, Key(NOISE, "What is added to actions while training.")] = "gaussian"
    action_penalty: Annotated[
        float, Key(number(0), "The weight of the mean squared action in the actor's loss.")
    ] = 0.0

    twin = False
    policy_delay: Any = 1
    target_policy_noise: Any = 0.0
    target_noise_clip: Any = 0.0

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        heads = {head.name: [{"dense": "auto"}, "tanh"] for head in self.task.heads}
        actor = heads_on_trunk(source, hidden_layers(hidden, activation), heads)
        return actor | self.default_critic(source, hidden, activation)

    def start(self, context: Context) -> None:
        super().start(context)
        self.target_actor = self.target_of(self.model.weights, self.actor_nodes(self.model))
        self.drift = Variable("noise", (context.copies, self.task.actions.size))
        self.smoothing = fn.Stream("smoothing")

    def decide(self, forward: Pass, stream: fn.Stream | None) -> Tensor:
        return fn.concat([forward[head.name] for head in self.task.heads])

    def explore(self, frame: Frame) -> Tensor:
        std = self.clock.value(self.noise["std"])
        self.context.report(noise_std=std)
        noise = (self.context.exploration.normal(self.drift.shape) * std).cast(F32)
        if "theta" in self.noise:
            noise += fn.where(self.context.first, 0.0, self.drift) * (1 - self.noise["theta"])
            self.drift.assign(noise)
        return fn.clip(self.decide(self.model.forward(frame), None) + noise, -1.0, 1.0)

    def update(self, batch: Batch) -> None:
        later = self.model.forward(batch.step.next_frame, weights=self.target_actor)
        next_action = self.decide(later, None)
        if self.target_policy_noise:
            noise = self.smoothing.normal(next_action.shape) * self.target_policy_noise
            next_action += fn.clip(noise, -self.target_noise_clip, self.target_noise_clip)
        next_action = fn.clip(next_action, -1.0, 1.0)
        self.fit_critics(batch, self.lowest_value(later, next_action, self.targets))

        with when(fn.modulo(self.clock.updates, self.policy_delay) < 1):
            forward = self.learning_pass(batch.step.frame, self.actor_only)
            action = self.decide(forward, None)
            loss = -self.lowest_value(forward, action, self.critics[:1]).mean()
            if self.action_penalty:
                loss += self.action_penalty * fn.square(action).mean()
            self.context.report(actor_loss=loss)
            self.actor_descent.minimize(loss)
            self.sync(at_update=True)


class TD3(DDPG):
    """Twin delayed DDPG: the lower of two critics, smoothed targets, and fewer actor steps."""

    policy_delay: Annotated[
        int, Key(whole(), "Critic updates for each update of the actor and the targets.")
    ] = 2
    target_policy_noise: Annotated[
        float, Key(number(0), "The deviation of the noise on the target's action.")
    ] = 0.2
    target_noise_clip: Annotated[float, Key(number(0), "The limit of that noise.")] = 0.5

    twin = True

    def idle_keys(self, model: Model) -> dict[str, str]:
        idle = super().idle_keys(model)
        if not self.target_policy_noise:
            idle["target_noise_clip"] = "target_policy_noise is 0"
        return idle
