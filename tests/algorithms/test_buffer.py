"""The buffer against a plain list of everything that was added to it."""

import numpy as np
import pytest
from gymnasium import spaces

from rlgraph.engine.machine import Machine
from rlgraph.experience.buffer import Buffer
from rlgraph.experience.transition import Transition
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, U8, Variable
from rlgraph.training import state
from tests.algorithms.rig import ACTIONS, Rig, eager, spec_of

PIXELS = spaces.Box(0, 255, (5,), np.uint8)
WIDTHS = {"obs": 5, "next_obs": 5, "action": 1, "reward": 1, "alive": 1, "first": 1, "active": 1}


def filled(seed):
    """A buffer after random steps, and for each of its rows the step, its copy and its time."""
    rng = np.random.default_rng(seed)
    copies, steps, count = rng.integers(1, 4), rng.integers(1, 7), rng.integers(1, 20)
    model = Rig(spec_of(eager("dqn")), ACTIONS["discrete"], PIXELS).model
    buffer = Buffer("replay", model, int(copies), int(steps))
    ports = {name: Variable(name, (int(copies), width)) for name, width in WIDTHS.items()}
    with Program() as add:
        buffer.add(Transition(**ports | {k: {"obs": ports[k]} for k in ("obs", "next_obs")}))
    machine, history, later = Machine({"add": add}), [], 0
    for t in range(count):
        step = {k: rng.integers(0, 256 if "obs" in k else 2, x.shape) for k, x in ports.items()}
        step["first"] |= t == 0
        step["obs"], later = np.where(step["first"], step["obs"], later), step["next_obs"]
        for name, value in step.items():
            machine[ports[name]][...] = value
        machine.run("add")
        history.append(step)
    held = {t % steps * copies + c: (t, c) for t in range(count) for c in range(copies)}
    return buffer, machine, history, held


def read(machine, record):
    with Program() as program:
        found = record()
        results = {k: Variable(f"out/{k}", x.shape, x.dtype) for k, x in found.items()}
        for name, variable in results.items():
            variable.assign(found[name])
    reader = Machine({"read": program}, shared=machine.arrays)
    reader.run("read")
    return {name: reader[variable] for name, variable in results.items()}


@pytest.mark.parametrize("seed", range(25))
def test_rows_and_windows_are_the_steps_that_were_added(seed):
    buffer, machine, history, held = filled(seed)
    rows = Variable("rows", (len(held), 1), F64, np.array([*held])[:, None])

    def record():
        step, window = vars(buffer.read(rows)), buffer.window(rows, 4)
        columns = {k: step[k]["obs"] if "obs" in k else step[k] for k in WIDTHS}
        return columns | dict(enumerate(window.within))

    # Only the rows that a checkpoint would hold may matter.
    saved = {k: x.copy() for k, x in state.in_use(machine, machine.arrays).items()}
    for column in (*buffer.columns.values(), *buffer.observations.values()):
        machine[column][...] = 0
        machine[column][column.in_use(machine.__getitem__)] = saved[column.name]
    found = read(machine, record)
    for i, (t, copy) in enumerate(held.values()):
        for name in WIDTHS:
            np.testing.assert_array_equal(found[name][i], history[t][name][copy], name)
        for k in range(4):
            later = history[t + 1 : t + k + 1]
            follows = all(x["active"][copy] and not x["first"][copy] for x in later)
            assert found[k][i] == (len(later) == k and follows)


def test_an_observation_is_stored_once_and_bytes_stay_bytes():
    rig = Rig(spec_of(eager("dqn", buffer_size=1000)), ACTIONS["discrete"], PIXELS)
    for i in range(100):
        rig.act(i)
        rig.learn(i + 1, 0.0)
    stored = state.in_use(rig.machine, rig.arrays)["replay/obs/obs"]
    assert stored.dtype == U8 and len(stored) <= 102


def test_a_value_that_is_no_byte_stops_the_run_rather_than_being_rounded():
    rig = Rig(spec_of(eager("dqn")), ACTIONS["discrete"], PIXELS)
    rig.machine[rig.ports.obs][...] = 0.5
    assert "give its space the dtype float32" in rig.machine.run("act")
