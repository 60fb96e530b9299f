"""What algorithms that learn from a log alone share: its replay, and a policy that imitates."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from rlgraph.experience.replay import Replay
from rlgraph.experience.transition import Batch
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Operand, Tensor, Variable
from rlgraph.model.forward import ForwardPass
from rlgraph.model.model import Model, Output
from rlgraph.model.task import Head
from rlgraph.nn.base import NOT_RECURRENT, Defaults, MaxGradNorm, Outline, Problem
from rlgraph.nn.distributions import Categorical, Gaussian
from rlgraph.nn.targets import WithTargets
from rlgraph.spec.blame import missing
from rlgraph.spec.kinds import Key, whole

VARIANCE_RATE, MAX_VARIANCE = 0.01, 4.0
SOFTPLUS_WIDTH = 0.58  # at which softplus is about the mean of relu(x + z), for a standard normal z


class Offline(WithTargets):
    """A subclass defines `learn`. A step of its run is an update, and nothing acts but to score."""

    learning_rate = {"from": 3e-3, "to": 1e-4, "over": 20_000}  # noqa: RUF012
    batch_size: Annotated[int, Key(whole(), "The size of a minibatch.")] = 256
    max_grad_norm: MaxGradNorm = None
    burn_in: Annotated[
        int, Key(whole(0, 10**5), "Steps that refresh a stored recurrent state before a sequence.")
    ] = 8

    defaults = Defaults(steps=20_000)
    max_copies = 1
    stochastic = True
    reads_outcomes: ClassVar[bool] = True  # whether it needs rewards and next observations
    _log_size = 1

    def outputs(self) -> dict[str, Output]:
        return {
            head.name: Output(head.size, "probabilities", probabilities=True)
            if head.discrete
            else Output(head.size, "the action", squashed=True)
            for head in self.task.heads
        }

    def validate(self, time_limit: int | None) -> Iterator[Problem]:
        yield from super().validate(time_limit)
        if not all(head.bounded.all() for head in self.task.heads):
            yield ("env", "action_bounds"), "the actions are unbounded; give it as [low, high]"

    def unused_keys(self, model: Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        return unused if model.recurrent_nodes else unused | {"burn_in": NOT_RECURRENT}

    def outline(self, copies: int, time_limit: int | None) -> Outline:
        return Outline("replay", ["batch_size"], batch_size=self.batch_size, batch_key="batch_size")

    def expect(self, steps: int) -> None:
        """Before it starts: how long the log is."""
        self._log_size = steps

    def make_experience(self) -> Any:
        self.replay = Replay(self.context, self._log_size)
        return self.replay

    # The policy.

    def _variance(self, head: Head) -> Variable:
        """Of the noise with which it samples, before the clipping."""
        return self.state(f"network/{head.name}/constant/variance", (1, head.size))

    def _distribution(self, head: Head, forward: ForwardPass) -> Categorical | Gaussian:
        if head.discrete:
            return Categorical(forward[head.name], head.allowed(forward.obs))
        return Gaussian(forward[head.name], fn.sqrt(self._variance(head)))

    def decide(self, forward: ForwardPass, stream: fn.Stream | None = None) -> Tensor:
        parts = [self._distribution(head, forward) for head in self.task.heads]
        return fn.concat([x.mode() if stream is None else x.sample(stream) for x in parts])

    # Learning.

    def update(self) -> None:
        self.clock.count_update()
        batch = self.replay.sample(self.batch_size, getattr(self, "n_steps", 1), self.burn_in)
        self.refresh_states(batch)
        self.learn(batch)

    def learn(self, batch: Batch) -> None:
        """One update from a minibatch."""
        raise missing(self, "learn(batch)")

    def worth(self, batch: Batch) -> Operand:
        """How much each logged action counts when held-out episodes score the policy."""
        return 1.0

    def errors(self, forward: ForwardPass, action: Tensor) -> list[Tensor]:
        """For each head, how far it is from the action: −ln π of a choice, or squared errors."""
        errors = []
        for head, part in zip(self.task.heads, self.task.split(action), strict=True):
            if head.discrete:
                errors.append(-self._distribution(head, forward).log_prob(part))
            else:
                errors.append(fn.square(self._expected(head, forward) - part))
        return errors

    def imitation_loss(self, forward: ForwardPass, batch: Batch, worth: Operand = 1.0) -> Tensor:
        """The policy's mean error on the logged actions, each weighted by its worth."""
        errors = self.errors(forward, batch.action)
        for head, error in zip(self.task.heads, errors, strict=True):
            if not head.discrete:
                self._fit_variance(head, forward, error)
        return batch.mean(fn.total([error.sum(1) for error in errors]) * worth)

    def _expected(self, head: Head, forward: ForwardPass) -> Tensor:
        """The mean of its samples once they are clipped, as the logged actions were.

        Fitting the output itself to a noisy log that often saturates would make it timid. Its
        gradient is the output's, so that one beyond a bound can return.
        """
        output = forward[head.name]
        width = SOFTPLUS_WIDTH * fn.sqrt(self._variance(head)) + 1e-6
        below, above = (fn.softplus((sign * output - 1.0) / width) for sign in (-1.0, 1.0))
        return output + (width * (below - above)).detach()

    def _fit_variance(self, head: Head, forward: ForwardPass, error: Tensor) -> None:
        """So that its own clipped samples have the errors that the logged actions have."""
        sample = fn.clip(self._distribution(head, forward).sample(self.stream("variance")), -1, 1)
        excess = (error - fn.square(sample - self._expected(head, forward))).mean(0).detach()
        variance = self._variance(head)
        variance.assign(fn.clip(variance + VARIANCE_RATE * excess, 0.0, MAX_VARIANCE))

    def refresh_states(self, batch: Batch) -> None:
        """The log was stored with an untrained network's recurrent states, so each pass renews
        those of the steps that follow its own.
        """
        buffer, forward = self.replay.buffer, self.forward(batch.obs)
        for node in self.model.recurrent_nodes:
            state = fn.concat(forward.states_of(node).after).detach()
            buffer.observations[node.memory].scatter(fn.take(buffer.next, batch.rows), state)
