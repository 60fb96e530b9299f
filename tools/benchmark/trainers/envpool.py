"""EnvPool alone, with prepared random actions and no agent."""

from itertools import count

import envpool
import numpy as np

from ..workloads import Workload
from . import Tick


def train(workload: Workload, tick: Tick) -> None:
    pool = envpool.make_gymnasium(workload.env, num_envs=workload.copies, num_threads=1)
    space = pool.action_space
    draws = np.random.default_rng(0).normal(size=(1000, workload.copies, *space.shape))
    actions = draws.clip(space.low, space.high).astype(space.dtype)
    pool.reset()
    for steps in count(0, workload.cycle_steps):
        # It counts the updates that it leaves out, as a window is checked for those.
        tick(steps, lambda steps=steps: steps // workload.cycle_steps * workload.cycle_updates)
        for step in range(steps, steps + workload.cycle_steps, workload.copies):
            pool.step(actions[step // workload.copies % len(actions)])
