"""What off-policy algorithms share: replay, a warm-up, and target networks."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from rlgraph.experience.clock import EPISODES, INTERVAL, Span, Timer
from rlgraph.experience.hindsight import problems_with_model, problems_with_task
from rlgraph.experience.replay import PRIORITIZED, PrioritizedReplay, Replay
from rlgraph.experience.rewards import PER_STEP
from rlgraph.experience.transition import Batch
from rlgraph.graph import functions as fn
from rlgraph.graph.program import repeat
from rlgraph.graph.tensor import F32, Tensor, constant
from rlgraph.model.model import Model
from rlgraph.model.task import Frame
from rlgraph.nn.base import NOT_RECURRENT, MaxGradNorm, Outline, Problem
from rlgraph.nn.distributions import masked
from rlgraph.nn.targets import WithTargets
from rlgraph.spec.blame import missing
from rlgraph.spec.kinds import Either, Key, number, whole

HINDSIGHT = ("algorithm", "hindsight")


class OffPolicy(WithTargets):
    """A subclass defines `outputs`, `decide`, `explore` and `learn`."""

    buffer_size: Annotated[int, Key(whole(), "How many steps the replay holds.")] = 1_000_000
    batch_size: Annotated[int, Key(whole(), "The size of a minibatch.")] = 128
    learning_starts: Annotated[
        Span, Key(Either(whole(0), EPISODES), "A warm-up with random actions and no updates.")
    ] = 1000
    train_freq: Annotated[Span, Key(INTERVAL, "How often it learns.")] = 1
    gradient_steps: Annotated[int, Key(whole(1, 10**6), "The updates that it makes each time.")] = 1
    tau: Annotated[
        float,
        Key(number(0, 1, above=True), "How far a sync moves the targets to the live weights."),
    ] = 0.005
    target_update_interval: Annotated[
        Span | None, Key(INTERVAL, "How often the targets are synced; null is with each update.")
    ] = None
    n_steps: Annotated[int, Key(whole(1, 100), "The length of the return in each target.")] = 1
    prioritized_replay: Annotated[
        Any, Key(PRIORITIZED, "Whether transitions with large TD errors are sampled more often.")
    ] = False
    hindsight: Annotated[
        int | None,
        Key(
            whole(0, 100),
            "In a goal environment, learn from each step under this many goals that its episode "
            "went on to achieve, besides its own. `normalize_reward` is then false by default.",
        ),
    ] = None
    max_grad_norm: MaxGradNorm = None
    burn_in: Annotated[
        int, Key(whole(0, 10**5), "Steps that refresh a stored recurrent state before a sequence.")
    ] = 8
    sequence_length = 16
    normalize_reward = PER_STEP

    def dependent_defaults(self) -> dict[str, Any]:
        # Rewards under the real goals, which hardly vary at first, say nothing of the others' size.
        return {"normalize_reward": False} if self.hindsight else {}

    def validate(self, time_limit: int | None) -> Iterator[Problem]:
        yield from super().validate(time_limit)
        if self.hindsight:
            yield from ((HINDSIGHT, x) for x in problems_with_task(self.task))

    def validate_network(self, model: Model, copies: int) -> Iterator[Problem]:
        if self.hindsight:
            yield from ((HINDSIGHT, x) for x in problems_with_model(model))
        least = (self.burn_in + self.sequence_length) * copies
        if model.recurrent_nodes and self.buffer_size < least:
            problem = f"it must hold burn_in + sequence_length steps of each copy: {least:,}"
            yield ("algorithm", "buffer_size"), problem

    def unused_keys(self, model: Model) -> dict[str, str]:
        unused = super().unused_keys(model)
        return unused if model.recurrent_nodes else unused | {"burn_in": NOT_RECURRENT}

    def outline(self, copies: int, time_limit: int | None) -> Outline:
        return Outline(
            memory="prioritized replay" if self.prioritized_replay else "replay",
            memory_keys=["buffer_size", "batch_size", "hindsight"],
            batch_size=self.batch_size,
            batch_key="batch_size",
            target_keys=["tau", "target_update_interval"],
        )

    def make_experience(self) -> Any:
        context, size, priorities = self.context, self.buffer_size, self.prioritized_replay
        hindsight = {"goals": self.hindsight or 0, "n_steps": self.n_steps}
        self.replay = (
            PrioritizedReplay(context, size, priorities, **hindsight)
            if priorities
            else Replay(context, size, **hindsight)
        )
        return self.replay

    # Acting.

    def act(self, obs: Frame) -> Tensor:
        action = self.explore(obs)
        return fn.where(self.warming_up(), self.random_action(obs), action)

    def explore(self, obs: Frame) -> Tensor:
        """The action to take after the warm-up."""
        return super().act(obs)

    def warming_up(self) -> Tensor:
        now, length = self.clock.read(self.learning_starts)
        return (now < length).cast(F32)

    def random_action(self, obs: Frame) -> Tensor:
        """Any allowed action, uniformly."""
        stream, copies = self.stream("exploration"), self.context.copies
        if not any(head.discrete for head in self.task.heads):
            return stream.uniform((copies, self.task.actions.size)) * 2.0 - 1.0
        return fn.concat(
            [
                stream.choice(masked(constant(np.zeros((copies, x.size))), x.allowed(obs)))
                if x.discrete
                else stream.uniform((copies, x.size)) * 2.0 - 1.0
                for x in self.task.heads
            ]
        )

    # Learning.

    def update(self) -> None:
        trainings = Timer("trainings", self.clock, self.train_freq, self.learning_starts)
        with repeat(trainings.due() * self.gradient_steps):
            self.clock.count_update()
            self.learn(self.replay.sample(self.batch_size, self.n_steps, self.burn_in))
        if self.target_update_interval is not None:
            with repeat(Timer("syncs", self.clock, self.target_update_interval).due()):
                self.sync_targets(self.tau)

    def learn(self, batch: Batch) -> None:
        """One update from a minibatch."""
        raise missing(self, "learn(batch)")

    def note_values(self, values: Tensor) -> None:
        """Log the values of a batch's actions as `q_mean`."""
        with self.diagnostics("values") as report:
            report(q_mean=values)

    def update_targets(self) -> None:
        """Call after a step of the optimiser. With `target_update_interval` they sync by that."""
        if self.target_update_interval is None:
            self.sync_targets(self.tau)
