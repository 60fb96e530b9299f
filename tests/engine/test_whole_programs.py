"""Every algorithm's programs on random DAGs: the engine against the oracle."""

import tracemalloc
from contextlib import ExitStack

import numpy as np
import pytest

import rlgraph
from rlgraph.algorithms import ALGORITHMS
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.machine import Machine
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.tensor import F64
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.trainer import Trainer
from tests.random_models import random_spec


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
def test_threads_change_no_bit(algorithm, tmp_path):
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


def test_the_steady_state_allocates_nothing():
    with ExitStack() as cleanup:
        trainer = Trainer(compile_spec({"env": "CartPole-v1", "algorithm": "a2c"}), cleanup)
        learner, machine = trainer.learner, trainer.machine
        trainer.driver.reset(range(8))
        machine[learner.last_episode][...] = np.inf
        trainer.driver.advance(60)
        machine[learner.last_step][...] = 80_000
        tracemalloc.start()
        trainer.driver.advance(60)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert machine[learner.clock.updates] == 2000
    assert peak < 10_000  # the call's own arguments


def test_a_dense_layer_is_one_instruction():
    spec = {"env": "CartPole-v1", "network": {"hidden": [64] * 3}, "algorithm": "dqn"}
    learner = Learner(compile_spec(spec))
    machine = Machine(learner.programs, profile=True)
    machine.run("act")
    assert machine.ticks["act"][OPCODES["matmul_row"]] > 0
    assert machine.ticks["act"][OPCODES["relu"]] == 0
