import math
from typing import Annotated, Any

from rlgraph.algorithms.base import Blocks, heads_on_trunk, hidden_layers
from rlgraph.algorithms.off_policy import ActionCritics
from rlgraph.algorithms.parts.context import Context
from rlgraph.algorithms.parts.distributions import Gaussian
from rlgraph.algorithms.parts.optimizers import Group, Optimizer
from rlgraph.algorithms.parts.replay import Batch
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Tensor
from rlgraph.model.forward import Pass
from rlgraph.model.model import Model, Output
from rlgraph.model.node import Parameter
from rlgraph.spec.kinds import NUMBER, POSITIVE, Either, Key, number, word


class SAC(ActionCritics):
    """Soft actor-critic: a squashed Gaussian policy that maximises reward and entropy."""

    ent_coef: Annotated[
        Any, Key(Either(number(0), word("auto")), "The temperature α, or `auto` to learn it.")
    ] = "auto"
    ent_coef_init: Annotated[float, Key(POSITIVE, "A learned temperature's first value.")] = 1.0
    target_entropy: Annotated[
        Any, Key(NUMBER, "What a learned temperature aims for; by default −1 for each action.")
    ] = None

    stochastic = True

    def outputs(self) -> dict[str, Output]:
        stds = {x.std: Output(x.size, "a deviation", positive=True) for x in self.task.heads}
        return super().outputs() | stds

    def default_network(self, source: dict[str, Any], hidden: list[int], activation: Any) -> Blocks:
        heads: dict[str, list[Any]] = {}
        for head in self.task.heads:
            heads |= {head.name: [{"dense": "auto"}], head.std: [{"dense": "auto"}, "softplus"]}
        actor = heads_on_trunk(source, hidden_layers(hidden, activation), heads)
        return actor | self.default_critic(source, hidden, activation)

    def dependent_defaults(self) -> dict[str, Any]:
        return {"target_entropy": -self.task.actions.size}

    def idle_keys(self, model: Model) -> dict[str, str]:
        fixed = [] if self.ent_coef == "auto" else ["ent_coef_init", "target_entropy"]
        return super().idle_keys(model) | dict.fromkeys(fixed, "ent_coef is not auto")

    def start(self, context: Context) -> None:
        super().start(context)
        self.sampling = fn.Stream("policy")
        if self.ent_coef == "auto":
            self.log_alpha = Parameter("log_ent_coef", (), math.log(self.ent_coef_init))
            group = Group("ent_coef", [self.log_alpha], self.learning_rate)
            self.alpha_descent = Optimizer(self.optimizer, [group], self.clock)

    def sample(self, forward: Pass, stream: fn.Stream) -> tuple[Tensor, Tensor]:
        """A squashed action, and the logarithm of its density."""
        mean = fn.concat([forward[head.name] for head in self.task.heads])
        policy = Gaussian(mean, fn.concat([forward[head.std] for head in self.task.heads]))
        z = stream.normal(mean.shape)
        u = mean + policy.std * z
        log_slope = 2.0 * (math.log(2) - u - fn.softplus(-2.0 * u))  # ln(1 − tanh² u)
        return fn.tanh(u), policy.log_density(z) - log_slope.sum(1)

    def decide(self, forward: Pass, stream: fn.Stream | None) -> Tensor:
        if stream is not None:
            return self.sample(forward, stream)[0]
        return fn.tanh(fn.concat([forward[head.name] for head in self.task.heads]))

    def update(self, batch: Batch) -> None:
        alpha = fn.exp(self.log_alpha) if self.ent_coef == "auto" else self.ent_coef
        later = self.model.forward(batch.step.next_frame)
        next_action, log_prob = self.sample(later, self.sampling)
        self.fit_critics(
            batch, self.lowest_value(later, next_action, self.targets) - alpha * log_prob
        )

        forward = self.learning_pass(batch.step.frame, self.actor_only)
        action, log_prob = self.sample(forward, self.sampling)
        loss = (alpha * log_prob - self.lowest_value(forward, action, self.critics)).mean()
        entropy = -log_prob.mean().detach()
        self.context.report(actor_loss=loss, entropy=entropy, ent_coef=alpha)
        self.actor_descent.minimize(loss)
        if self.ent_coef == "auto":
            self.alpha_descent.minimize(self.log_alpha * (entropy - self.target_entropy))
        self.sync(at_update=True)
