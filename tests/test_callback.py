"""`rlgraph.train(callback=…)`."""

import numpy as np
import pytest

import rlgraph
from rlgraph.training.checkpoint import Checkpoint

SPEC = {
    "env": {"id": "Pendulum-v1", "time_limit": 20},
    "network": {"hidden": [8]},
    "train": {"steps": 2400, "log_every": 800},
    "evaluate": {"every": 1600, "episodes": 1},
}


def train(out, algorithm="a2c", **options):
    return rlgraph.train(SPEC | {"algorithm": algorithm}, out, curves=False, **options)


def assert_same_state(one, other):
    ours, theirs = (Checkpoint.find(x, "last").arrays() for x in (one, other))
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("algorithm", ["a2c", "sac"])
def test_it_sees_each_row_and_can_change_nothing(tmp_path, algorithm):
    states, seen = [], []

    def meddle(state):
        states.append(state)
        seen.append(state.policy.weights)
        state.policy.act_batch(np.random.rand(5, 3), sample=True)
        state.policy.set_weights({name: 0 * x for name, x in state.policy.weights.items()})
        return 0

    run = train(tmp_path / "watched", algorithm, callback=meddle)
    assert_same_state(run, train(tmp_path / "alone", algorithm))
    columns = rlgraph.metrics(run)
    assert [x.steps for x in states] == columns["step"].tolist() == [800, 1600, 2400]
    for i, state in enumerate(states):
        row = {name: x[i] for name, x in columns.items() if not np.isnan(x[i])}
        assert state.metrics == pytest.approx(row, rel=1e-7)
    np.testing.assert_equal(seen[-1], run.policy("last").weights)


@pytest.mark.parametrize("no", [False, np.False_])
def test_false_ends_the_run_and_resuming_is_exact(tmp_path, no):
    states = []
    run = train(tmp_path / "a", callback=lambda state: states.append(state) or no)
    assert run.summary["steps"] == 800
    assert run.summary["score"] is not None
    np.testing.assert_equal(states[0].policy.weights, run.policy().weights)
    assert_same_state(train(tmp_path / "a", resume=True), train(tmp_path / "b"))


def test_an_error_in_it_leaves_a_checkpoint_of_that_step(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "a", callback=lambda state: 1 / (state.steps - 1600))
    assert Checkpoint.find(tmp_path / "a", "last").progress["seen"]["steps"] == 1600
    assert_same_state(train(tmp_path / "a", resume=True), train(tmp_path / "b"))
