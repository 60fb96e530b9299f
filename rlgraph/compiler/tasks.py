"""From an environment's interface to the agent's task."""

from typing import Any

from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.model.task import Task
from rlgraph.spaces import Layout
from rlgraph.spec.faults import Faults


def task_of(interface: Interface, env: dict[str, Any], faults: Faults) -> Task:
    try:
        layouts = (
            Layout(interface.observation_space),
            Layout(interface.action_space, skip_unread=False),
        )
        if empty := [leaf.name for leaf in layouts[1].leaves if not leaf.low.size]:
            raise UsageError(f"its action {empty[0]} holds no values; remove that member")
    except UsageError as error:
        faults.add(("env", "id"), str(error))
        faults.check()
    return Task(
        *layouts,
        env,
        faults,
        time_limit=interface.time_limit,
        stacked_frames=interface.stacked_frames,
        computes_rewards=interface.computes_rewards,
    )
