"""Hindsight: a stored step is also learned from as if a goal that it led to had been the aim."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rlgraph.experience.buffer import Buffer
from rlgraph.experience.column import Column, Read
from rlgraph.experience.context import Context
from rlgraph.experience.transition import Batch, Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Operand, Tensor
from rlgraph.model.model import Model
from rlgraph.model.task import Frame, Task
from rlgraph.spaces import Leaf, field_name

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"
# A label is one goal for one step. Its columns say how many steps later the goal was achieved, how
# many steps its return takes (0 if there is no label), and whether the last of those leaves the
# episode alive. Their rewards follow.
LATER, STEPS, ALIVE, REWARDS = range(4)


def goal_leaves(task: Task, key: str) -> list[Leaf]:
    return [leaf for leaf in task.observations.leaves if leaf.path[:1] == (key,)]


def goal_fields(task: Task) -> dict[str, str]:
    """For each field of the desired goal, that of the achieved one."""
    pairs = zip(goal_leaves(task, DESIRED), goal_leaves(task, ACHIEVED), strict=True)
    return {field_name(desired): field_name(achieved) for desired, achieved in pairs}


def problems_with_task(task: Task) -> Iterator[str]:
    desired, achieved = (
        [(leaf.path[1:], leaf.shape) for leaf in goal_leaves(task, x)] for x in (DESIRED, ACHIEVED)
    )
    if not desired or desired != achieved:
        yield f"it needs a Dict observation with {ACHIEVED} and {DESIRED} of one shape"
    elif not task.computes_rewards:
        yield f"the environment needs a method compute_reward({ACHIEVED}, {DESIRED}, info)"


def problems_with_model(model: Model) -> Iterator[str]:
    goal = goal_fields(model.task).keys()
    if not any(goal & node.fields for node in model.actor_nodes):
        yield f"it has no effect, as the policy does not read {DESIRED}"
    for node in model.nodes:
        if node.memory in model.memories and goal & node.fields:
            yield (
                f"{node.name} would remember the goal that is replaced; "
                f"give it the rest of the observation, and join {DESIRED} after it"
            )


class Hindsight:
    """`goals` labels for each row of a buffer. A driver writes them once an episode has ended."""

    def __init__(self, context: Context, buffer: Buffer, goals: int, n_steps: int) -> None:
        self.context, self.buffer, self.goals, self.n_steps = context, buffer, goals, n_steps
        self.fields, self.stream = goal_fields(context.model.task), fn.Stream("hindsight")
        self.shape = goals, REWARDS + n_steps  # of one step's labels
        shape = buffer.capacity * goals, REWARDS + n_steps
        self.labels = Column("replay/hindsight", shape, F64, self._in_use)
        context.rewards.ends_early.initial = 1.0  # Another goal may end an episode at any step.

    def _in_use(self, read: Read) -> slice:
        return slice(int(read(self.buffer.size)) * self.goals)

    def make_room(self, step: Transition) -> None:
        """Before the buffer takes this step."""
        blank = np.zeros((self.buffer.copies * self.goals, self.shape[1]))
        self.labels.put(self.buffer.head * self.goals, blank)
        # A normaliser must know these goals too: the real one may never vary.
        self.context.model.collect_statistics(step.obs | self._as_desired(step.next_obs))

    def write(self, read: Read, copy: int, labels: np.ndarray) -> None:
        """Those of a copy's newest steps, oldest first."""
        buffer = self.buffer
        labels = labels.reshape(-1, *self.shape)[-(buffer.capacity // buffer.copies) :]
        ages = np.arange(len(labels))[::-1]
        rows = (int(read(buffer.previous)) + copy - ages * buffer.copies) % buffer.capacity
        read(self.labels).reshape(-1, *self.shape)[rows] = labels

    def relabel(self, batch: Batch, ahead: Operand) -> tuple[Batch, Operand]:
        """Each row keeps its own goal, or takes one of its labels, all with equal chances.

        `ahead` is the number of steps that each return takes beyond its first.
        """
        choice = fn.floor(self.stream.uniform(batch.rows.shape, F64) * (self.goals + 1))
        label = fn.take(self.labels, batch.rows * self.goals + choice)
        later, steps, alive, rewards = fn.split(label, [1, 1, 1, self.n_steps])
        steps, alive = steps.cast(F32), alive.cast(F32)
        relabelled = (choice < self.goals).cast(F32) * (steps > 0)

        def chosen(new: Frame, own: Frame) -> Frame:
            return own | {
                k: fn.where(relabelled, x, own[k]).cast(own[k].dtype) for k, x in new.items()
            }

        goal = self._as_desired(self._led_to(batch.rows, later))
        end = self._led_to(batch.rows, steps - 1.0) if self.n_steps > 1 else {}
        times, gamma = np.arange(self.n_steps), self.context.gamma
        reward = (self.context.rewards(rewards) * (steps > times) * gamma**times).sum(1)
        discount = alive * fn.take(gamma ** (times[:, None] + 1), steps - 1.0)
        batch = replace(
            batch,
            obs=chosen(goal, batch.obs),
            next_obs=chosen(end | goal, batch.next_obs),
            reward=fn.where(relabelled, reward, batch.reward),
            alive=fn.where(relabelled, alive, batch.alive),
            discount=fn.where(relabelled, discount, batch.discount),
        )
        return batch, fn.where(relabelled, steps - 1.0, ahead)

    def _led_to(self, rows: Tensor, later: Tensor) -> Frame:
        """The next observation of the step that came so much later."""
        buffer = self.buffer
        return buffer.read(fn.modulo(rows + later * buffer.copies, buffer.capacity)).next_obs

    def _as_desired(self, obs: Frame) -> Frame:
        types = self.context.model.field_types
        return {field: obs[achieved].cast(types[field]) for field, achieved in self.fields.items()}
