"""Every algorithm's programs on random DAGs: the engine against the oracle."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import rlgraph
from rlgraph import nn, resources
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.machine import Machine
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.trainer import Trainer
from tests.random_models import random_spec
from tools.small_runs import ALGORITHMS, small_spec


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(6))
def test_engine_equals_oracle(algorithm, seed):
    rng = np.random.default_rng([seed, len(algorithm)])
    learner = Learner(compile_spec(random_spec(rng, algorithm)))
    ports, machine = learner.ports, Machine(learner.programs, seed)
    exact, single = Oracle(learner.programs, seed, F64), Oracle(learner.programs, seed)
    machine[ports.first][...] = 1
    for _ in range(9):
        for name, port in (("act", ports.obs), ("learn", ports.next_obs)):
            machine[port][...] = rng.normal(size=port.shape)
            if name == "learn":
                machine[ports.reward][...] = rng.normal(size=ports.reward.shape)
                machine[ports.first][...] = ended = rng.random(ports.first.shape) < 0.3
                machine[ports.alive][...] = 1 - ended * (rng.random(ended.shape) < 0.5)
            for oracle in (exact, single):  # From the same state, so that errors cannot compound.
                for key, array in machine.arrays.items():
                    oracle.arrays[key][...] = array
            assert machine.run(name) == exact.run(name) == single.run(name)
            for key, expected in exact.arrays.items():
                # A few networks magnify rounding; NumPy's own float32 shows by how much.
                rounding = np.abs(single.arrays[key] - expected).max()
                tolerance = 2e-5 * max(1, np.abs(expected).max()) + 10 * rounding
                np.testing.assert_allclose(machine.arrays[key], expected, 0, tolerance, err_msg=key)
    assert machine[learner.clock.updates] >= 2


@pytest.mark.parametrize("algorithm", ["td3", "td_ac"])
def test_threads_change_no_bit(algorithm, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 3)
    settings = {"batch_size": 70, "learning_starts": 10} if algorithm == "td3" else {}
    spec = {
        "env": "Pendulum-v1",
        "network": {"hidden": [300, 130]},
        "algorithm": {"type": algorithm, **settings},
        "evaluate": False,
    }
    results = []
    for threads in (1, 2, 3):
        train = {"train.steps": 16, "train.threads": threads}
        run = rlgraph.train(spec, tmp_path / str(threads), train, profile=True)
        assert ("offer" in run.summary["profile"]["ops"]) == (threads > 1)
        results.append(Checkpoint.find(run).arrays())
    np.testing.assert_equal(results[1], results[0])
    np.testing.assert_equal(results[2], results[0])


def shared_program():
    """Each step depends on the last, so a share that is lost or done twice shows at the end."""
    x, w = (
        nn.Variable(name, (200, 200), initial=lambda rng: rng.normal(0, 0.1, (200, 200)))
        for name in "xw"
    )
    with Program() as program, nn.repeat(50):
        x.assign(nn.sin(x @ w + x))
    return {"main": program}, x


def test_workers_take_shares_and_change_no_bit(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 2)
    programs, x = shared_program()
    alone, helped = Machine(programs), Machine(programs, threads=2)
    for _ in range(100):  # On a busy machine, a worker may be slow to get a core.
        with helped.workers():
            helped.run("main")
        alone.run("main")
        if sum(helped.shares_taken.values()) >= 20:
            break
    assert sum(helped.shares_taken.values()) >= 20
    np.testing.assert_array_equal(helped[x], alone[x])


@pytest.mark.parametrize(("cores", "workers"), [(1, 0), (3, 2), (64, 3)])
def test_there_are_no_more_threads_than_cores(monkeypatch, cores, workers):
    monkeypatch.setattr(resources, "cores", lambda: cores)
    assert len(Machine(shared_program()[0], threads=4).shares_taken) == workers


def count_allocations_and_calls(action):
    """Compiled code allocates through Numba's runtime. Any other allocation takes a Python call."""
    calls = []
    _nrt_python.memsys_enable_stats()
    before = rtsys.get_allocation_stats().alloc
    sys.setprofile(lambda *event: calls.append(None))
    try:
        action()
        return rtsys.get_allocation_stats().alloc - before, len(calls)
    finally:
        sys.setprofile(None)
        _nrt_python.memsys_disable_stats()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_steady_state_allocates_nothing(algorithm):
    with ExitStack() as cleanup:
        trainer = Trainer(compile_spec(small_spec(algorithm, steps=10_000)), cleanup)
        learner, machine = trainer.learner, trainer.machine
        trainer.driver.reset(range(2))
        machine[learner.last_episode][...] = np.inf
        counts = []
        for last_step in (100, 110, 3000):
            machine[learner.last_step][...] = last_step
            counts.append(count_allocations_and_calls(lambda: trainer.driver.advance(60)))
    assert machine[learner.clock.updates] > 100
    assert counts[2] == counts[1]  # Only the call itself costs, however many steps it takes.


def test_a_dense_layer_is_one_instruction():
    spec = {"env": "CartPole-v1", "network": {"hidden": [64] * 3}, "algorithm": "dqn"}
    learner = Learner(compile_spec(spec))
    machine = Machine(learner.programs, profile=True)
    machine.run("act")
    assert machine.ticks["act"][OPCODES["matmul_row"]] > 0
    assert machine.ticks["act"][OPCODES["relu"]] == 0
