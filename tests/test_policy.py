"""A trained policy, from Python."""

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import (
    DISCRETE,
    arrays,
    every_algorithm,
    small_spec,
    toy_spec,
    train,
)

SEEN = np.array([0.3, -0.7])


def dense(stored, key, x):
    kernel, bias = sorted((v for k, v in stored.items() if key in k), key=np.size, reverse=True)
    return x @ kernel + bias.ravel()


def test_outputs_and_the_action_equal_a_hand_calculation(tmp_path):
    network = {
        "trunk": {"input": "obs", "layers": [{"dense": 4}, "relu"]},
        "actor": {"input": "trunk", "layers": [{"dense": "auto"}, "tanh"]},
        "critic": {"concat": ["trunk", "action"], "layers": [{"dense": 1}]},
    }
    run = train(toy_spec("ddpg", act="uneven") | {"preprocess": {}, "network": network}, tmp_path)
    stored, policy = arrays(run, "network/"), run.policy("last")
    trunk = np.maximum(dense(stored, "trunk", SEEN), 0)
    actor = np.tanh(dense(stored, "actor", trunk))
    expected = {
        "trunk": trunk,
        "actor": actor,
        "critic": dense(stored, "critic", np.r_[trunk, actor]),
    }
    outputs = policy.outputs(SEEN)
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        assert outputs[name] == pytest.approx(value, abs=1e-5)
    assert policy.act(SEEN) == pytest.approx(actor * [0.5, 20, 0] + [0.5, 10, 2], abs=1e-4)
    given = policy.outputs(SEEN, action=[1, 0, 2])["critic"]
    assert given == pytest.approx(dense(stored, "critic", np.r_[trunk, 1, -0.5, 0]), abs=1e-5)


@every_algorithm
def test_only_act_advances_a_stack_and_reset_clears_it(algorithm, tmp_path):
    blocks = {"recent": {"input": "obs", "layers": [{"stack": 2}]}}
    policy = train(toy_spec(algorithm) | {"preprocess": blocks}, tmp_path).policy()
    first = policy.act([1, 1])
    for _ in range(2):
        assert policy.outputs([2, 2])["recent"].tolist() == [[1, 1], [2, 2]]
    policy.reset()
    assert policy.outputs([3, 3])["recent"].tolist() == [[3, 3], [3, 3]]
    np.testing.assert_array_equal(policy.act([1, 1]), first)


@pytest.mark.parametrize("place", ["obs", "info"])
@pytest.mark.parametrize("algorithm", DISCRETE)
def test_no_masked_action_is_taken(algorithm, place, tmp_path):
    spec = toy_spec(algorithm, "Masked")
    spec["env"] |= {"kwargs": {"place": place}, "action_mask": f"{place}.mask", "copies": 2}
    policy = train(spec, tmp_path).policy()

    def act(mask, **options):
        if place == "info":
            return policy.act(SEEN, mask=mask, **options)
        return policy.act({"x": SEEN, "mask": mask}, **options)

    assert [act(mask) for mask in np.eye(3, dtype=bool)] == [0, 1, 2]
    if algorithm != "dqn":
        assert {act([1, 0, 1], sample=True) for _ in range(200)} == {0, 2}
    with pytest.raises(ValueError, match="allows no action"):
        act([0, 0, 0])
    with pytest.raises(ValueError, match="mask"):
        act([1, 1])
    with pytest.raises(ValueError, match="mask"):
        policy.act(SEEN if place == "info" else {"x": SEEN})


def test_what_only_the_critic_reads_may_be_left_out(tmp_path):
    network = {
        "actor": {"input": "b", "layers": [{"dense": "auto"}]},
        "critic": {"input": "obs", "layers": [{"dense": 1}]},
    }
    spec = toy_spec("a2c", obs="boxes") | {"preprocess": {}, "network": network}
    policy = train(spec, tmp_path).policy()
    expected = policy.act({"a": [2.5], "b": SEEN})
    with pytest.raises(ValueError, match=r"obs\.a\[0\] is nan"):
        policy.outputs({"a": [np.nan], "b": SEEN})
    np.testing.assert_array_equal(policy.act({"b": SEEN}), expected)
    with pytest.raises(ValueError, match=r"obs\.b .* missing"):
        policy.act({"a": [2.5]})


def test_sampling_follows_the_seed(tmp_path):
    run = train(toy_spec("sac"), tmp_path)
    one, same, other = (
        rlgraph.load(run, seed=x).act(SEEN, sample=True).tolist() for x in (0, 0, 1)
    )
    assert one == same != other


def test_misuse_gets_a_message(tmp_path):
    run = train(small_spec("dqn"), tmp_path)
    for options, message in (({"sample": True}, "does not sample"), ({"mask": [1, 1]}, "without")):
        with pytest.raises(ValueError, match=message):
            run.policy().act(np.zeros(4), **options)
    with pytest.raises(ValueError, match=r"shape is \(2, 4\), not \(4,\)"):
        run.policy().act(np.zeros((2, 4)))
    with pytest.raises(rlgraph.UsageError, match="best or last"):
        rlgraph.load(run, "latest")
    with pytest.raises(rlgraph.UsageError, match="at least 1"):
        rlgraph.evaluate(run, episodes=0)
