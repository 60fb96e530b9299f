"""Which of a machine's arrays make a policy, which last between steps, and their restoring."""

import math
from collections.abc import Mapping

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.engine.machine import Machine
from rlgraph.model.node import POLICY_PREFIXES
from rlgraph.training.checkpoint import Checkpoint

HUGE = 1e19  # A weight beyond it has diverged: its square is past float32.
WITHIN_A_STEP = ("port/", "step/", "pause/")
Arrays = dict[str, np.ndarray]


def policy_arrays(machine: Machine) -> Arrays:
    return {k: x for k, x in machine.arrays.items() if k.startswith(POLICY_PREFIXES)}


def load_policy(stored: Checkpoint, machine: Machine) -> None:
    stored.fill(policy_arrays(machine))


def lasting_arrays(machine: Machine) -> Arrays:
    return {k: x for k, x in machine.arrays.items() if x.size and not k.startswith(WITHIN_A_STEP)}


def in_use(machine: Machine, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays without the rows of a buffer that nothing has filled."""
    counts = {k: x.rows_in_use for k, x in machine.variables.items() if x.rows_in_use is not None}
    return {k: x[: int(machine[counts[k]])] if k in counts else x for k, x in arrays.items()}


def restore(stored: Checkpoint, learner: Learner, machine: Machine, arrays: Arrays) -> None:
    stored.fill(arrays, [k for k, x in machine.variables.items() if x.rows_in_use is not None])


def unsound(machine: Machine) -> str | None:
    """The first learned array that has left the usable range."""
    for prefixes, bound in (
        (("network/", "twin/"), HUGE),
        (("optimizer/", "trace/", "preprocess/", "target/"), math.inf),
    ):
        for name, array in machine.arrays.items():
            if name.startswith(prefixes) and not (size := np.abs(array).max()) < bound:
                return f"{name} reached {size:g}"
    return None
