"""Threads' shares give one thread's bits in either order, so none touches another's rows."""

from functools import partial

import numpy as np
import pytest

from rlgraph import nn, resources
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine import passes
from rlgraph.engine.assembler import Assembler
from rlgraph.engine.machine import Machine
from rlgraph.engine.schedule import schedule
from rlgraph.graph.program import Program
from tests.engine.test_random_programs import SEEDS, RandomProgram
from tests.random_models import random_spec

in_order = Assembler.shares


def backwards(code, *arguments):
    spare = Assembler(code.pool, code.mailboxes)
    spare.thread = code.thread
    shares = list(in_order(spare, *arguments))
    for _ in in_order(code, *arguments):
        yield shares.pop()


@pytest.fixture
def check(monkeypatch):
    monkeypatch.setattr(resources, "cores", lambda: 3)
    monkeypatch.setattr(passes, "SHARED_PRODUCT", 1)

    def check(programs, play):
        """It gives the ops that were shared."""
        alone = Machine(programs)
        play(alone)
        for threads, order in ((2, in_order), (3, backwards)):
            monkeypatch.setattr(Assembler, "shares", order)
            play(machine := Machine(programs, threads=threads))
            np.testing.assert_equal(machine.arrays, alone.arrays)
        return {
            x.op for p in programs.values() for x in schedule(p, 2) if x.shared_pass is not None
        }

    return check


def noise(name, *shape):
    return nn.Variable(name, shape, initial=lambda rng: rng.normal(size=shape))


def stored(*results):
    for i, x in enumerate(results):
        nn.Variable(f"result{i}", x.shape, x.dtype).assign(x)


def run(machine):
    machine.run("main")


class BatchedProgram(RandomProgram):
    def shape(self):
        return (self.pick([50, 50, 33]), *super().shape()[:2])


def test_random_programs(check):
    shared = set().union(*(check(BatchedProgram(seed).programs, run) for seed in SEEDS[::3]))
    assert {"matmul", "add", "sum", "concat", "slice", "expand", "cast", "argmax"} <= shared


def learning(learner, machine):
    rng = np.random.default_rng(0)
    for name in ["act", "learn"] * 5:
        for port in (learner.ports.obs, learner.ports.next_obs, learner.ports.reward):
            machine[port][...] = rng.normal(size=port.shape)
        machine.run(name)
    assert machine[learner.clock.updates] >= 2


@pytest.mark.parametrize("algorithm", ["dqn", "sac", "ppo"])
@pytest.mark.parametrize("seed", range(3))
def test_random_agents(check, algorithm, seed):
    spec = random_spec(np.random.default_rng(seed), algorithm)
    learner = Learner(compile_spec(spec, {"algorithm.batch_size": 49, "env.copies": 16}))
    assert "matmul" in check(learner.programs, partial(learning, learner))


def test_a_recurrent_agent(check):
    spec = {
        "env": {"id": "Pendulum-v1", "copies": 50},
        "network": {"memory": {"lstm": 16}, "hidden": [20], "activation": "gelu"},
        "algorithm": {"type": "ppo", "n_steps": 4, "batch_size": 200, "n_epochs": 2},
    }
    learner = Learner(compile_spec(spec))
    assert {"take", "gelu_grad"} <= check(learner.programs, partial(learning, learner))


def test_pictures(check):
    filters = [noise("first", 3, 3, 2, 5), noise("second", 2, 2, 5, 3)]
    frames = nn.Variable("frames", (9, 98), np.uint8, lambda rng: rng.integers(0, 9, (9, 98)))
    with Program() as program:
        x = nn.take(frames, abs(noise("rows", 50)) * 4).reshape(50, 7, 7, 2)
        for w in filters:
            x = nn.relu(nn.convolve(x, w, (1, 1)))
        stored(*nn.gradients(nn.tanh(nn.patches(x, (2, 2), (2, 2)) * 0.01).sum(), filters))
    shared = check({"main": program}, run)
    assert {"take", "conv", "conv_grad_x", "strided", "strided_grad"} <= shared


def test_a_matrix_that_all_read_is_not_overwritten_by_one(check):
    with Program() as program:
        w = nn.concat([noise("upper", 24, 48), noise("lower", 24, 48)], 0)
        stored(w + nn.tanh(noise("x", 48, 48) @ w))
    assert "add" in check({"main": program}, run)


def test_a_network_is_one_pass_there_and_back():
    weights = [noise(f"w{i}", 128, 128) for i in range(3)]
    with Program() as program:
        x = noise("x", 128, 128)
        for w in weights:
            x = nn.relu(nn.standardize(x @ w))
        stored(*nn.gradients(nn.square(x).mean(), weights))
    products = [x for x in schedule(program, threads=2) if x.op == "matmul"]
    assert len({x.shared_pass for x in products[:5]} - {None}) == 1
    assert [x.attrs["transpose_a"] for x in products] == [False] * 5 + [True] * 3
