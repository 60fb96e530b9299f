"""Which of a machine's arrays make a policy, which last between steps, and their restoring."""

import math
from collections.abc import Mapping

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.engine.machine import Machine
from rlgraph.experience.buffer import Column
from rlgraph.graph.tensor import Role
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.migrations import restore_format_1

HUGE = 1e19  # A weight beyond it has diverged: its square is past float32.
Arrays = dict[str, np.ndarray]


def _with_roles(machine: Machine, *roles: Role) -> Arrays:
    return {name: machine[x] for name, x in machine.variables.items() if x.role in roles}


def policy_arrays(machine: Machine) -> Arrays:
    return _with_roles(machine, Role.WEIGHT, Role.STATISTIC)


def load_policy(stored: Checkpoint, machine: Machine) -> None:
    stored.fill(policy_arrays(machine))


def set_policy(arrays: Arrays, machine: Machine) -> None:
    for name in arrays.keys() & machine.arrays.keys():
        machine.arrays[name][...] = arrays[name]


def lasting_arrays(machine: Machine) -> Arrays:
    lasting = _with_roles(machine, *(role for role in Role if role is not Role.SCRATCH))
    return {name: array for name, array in lasting.items() if array.size}


def in_use(machine: Machine, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays, without the rows of a buffer that nothing has filled."""
    columns = {k: x for k, x in machine.variables.items() if isinstance(x, Column) and k in arrays}
    return {**arrays, **{k: arrays[k][x.in_use(machine.__getitem__)] for k, x in columns.items()}}


def restore(stored: Checkpoint, learner: Learner, machine: Machine, arrays: Arrays) -> None:
    if stored.format == 1:
        return restore_format_1(stored, learner, machine, arrays)
    columns = {k: x for k, x in arrays.items() if isinstance(machine.variables.get(k), Column)}
    stored.fill({name: array for name, array in arrays.items() if name not in columns})
    stored.fill(in_use(machine, columns))  # Only now is it known which rows those are.


def unsound(machine: Machine) -> str | None:
    """The first learned array that has left the usable range."""
    others = _with_roles(machine, Role.OPTIMIZER, Role.STATISTIC, Role.TARGET)
    for arrays, bound in ((_with_roles(machine, Role.WEIGHT), HUGE), (others, math.inf)):
        for name, array in arrays.items():
            if not (size := np.abs(array).max(initial=0)) < bound:
                return f"{name} reached {size:g}"
    return None
