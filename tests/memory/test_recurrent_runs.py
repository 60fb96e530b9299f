"""Whole runs with recurrent layers: resuming, the loaded policy, exports, and a user's own code."""

import pickle

import numpy as np
import pytest
from gymnasium import spaces

import rlgraph
from rlgraph import nn
from rlgraph.exporters.trace import trace
from rlgraph.training.checkpoint import Checkpoint
from tests.algorithms.rig import ACTIONS, Rig, eager, spec_of
from tests.faults.fault_support import arrays, differing
from tests.test_docs import EXTENDING, fenced
from tests.test_export import box, check_exports, random_policy, run_c
from tools.small_runs import small_spec

CELLS = ["gru", "lstm", "lru"]


def short_form(cell):
    return {"input": ["obs", "previous_action"], "memory": {cell: 6}, "hidden": [8]}


@pytest.mark.parametrize("name", ["td_ac", "ppo", "dqn", "sac"])
def test_a_resumed_run_equals_a_straight_one(name, tmp_path):
    spec = small_spec(name, 150) | {"evaluate": False}
    spec["network"] |= {"input": ["recent", "previous_action"], "hidden": [4]}
    spec["network"]["memory"] = {"lru" if name == "td_ac" else "gru": 4}
    rlgraph.train(spec, tmp_path / "straight")
    rlgraph.train(spec, tmp_path / "resumed", overrides={"train.steps": 90})
    rlgraph.train(spec, tmp_path / "resumed", resume=True)
    assert not differing(arrays(tmp_path / "straight"), arrays(tmp_path / "resumed"))
    assert "ru [4]" in str(rlgraph.diagram(tmp_path / "resumed", view="health"))


@pytest.mark.parametrize("cell", CELLS)
def test_exports_with_masks_and_mixed_actions(cell, tmp_path):
    actions = spaces.Dict({"gear": spaces.Discrete(3), "push": box(2)})
    env = {"id": "Unused-v0", "action_mask": "info.mask"}
    run = random_policy(tmp_path, box(3), actions, {"env": env, "network": short_form(cell)})

    def mask_of(_, rng):
        return np.arange(3) != rng.integers(3)

    check_exports(run, tmp_path, mask_of=mask_of, mask_given=True, count=4)


def random_recurrent_policy(folder, cell):
    run = random_policy(folder, box(3), box(2), {"algorithm": "sac", "network": short_form(cell)})
    return run, rlgraph.load(run)


@pytest.mark.parametrize("cell", CELLS)
def test_c_follows_python_through_a_thousand_steps(cell, tmp_path):
    run, policy = random_recurrent_policy(tmp_path, cell)
    obs = np.random.default_rng(0).normal(size=(1, 1000, 3)).astype(np.float32)
    expected = np.array([[policy.act(x) for x in obs[0]]])
    found = run_c(run, tmp_path, obs, None, np.zeros_like(expected))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    policy.reset()
    assert not np.allclose(policy.act(obs[0, -1]), expected[0, -1], atol=1e-3)


def test_an_export_does_each_product_once(tmp_path):
    run, _ = random_recurrent_policy(tmp_path, "gru")
    gates, dense = 3 * 2, 2
    assert sum(x.op == "matmul" for x in trace(Checkpoint.find(run, "best")).steps) == gates + dense


def test_reset_copies_and_batches_each_keep_their_own_episode(tmp_path):
    _, policy = random_recurrent_policy(tmp_path, "lstm")
    episodes = np.random.default_rng(0).normal(size=(2, 6, 3))
    expected = []
    for episode in episodes:
        policy.reset()
        expected.append([policy.act(x) for x in episode])
    batches = [policy.act_batch(episodes[:, time], first=time == 0) for time in range(6)]
    np.testing.assert_allclose(np.stack(batches, 1), expected, atol=1e-5)
    policy.reset()
    for x in episodes[0, :3]:
        policy.outputs(x)
        policy.act(x)
    for each in (pickle.loads(pickle.dumps(policy)), policy):
        np.testing.assert_array_equal([each.act(x) for x in episodes[0, 3:]], expected[0][3:])


@nn.layer
def simple_cell(x: nn.Tensor, units: int, fault: str = "none") -> nn.Tensor:
    w = nn.parameter("w", (x.shape[1], units), lambda rng: rng.normal(size=(x.shape[1], units)))

    def step(h, x):
        h = nn.tanh(h @ nn.parameter("u", (units, units), np.eye(units)) + x)
        return h[:, 1:] if fault == "width" else h

    if fault == "twice":
        nn.recurrent(lambda h, x: h + x, x @ w, units)
    return nn.recurrent(step, x @ w, units)


@pytest.mark.parametrize("name", ["ppo", "td3"])
def test_a_users_cell_learns(name):
    rig = Rig(spec_of(eager(name), network=short_form("simple_cell")), ACTIONS["box"]).run(30)
    learned = [x for key, x in rig.weights("network/").items() if key.endswith("simple_cell0/u")]
    assert len(learned) == 2 and not any(np.allclose(x, np.eye(6)) for x in learned)


@pytest.mark.parametrize(("fault", "message"), [("width", r"widths \[4\]"), ("twice", "once")])
def test_a_users_mistake_is_named(fault, message):
    network = {"memory": {"simple_cell": {"units": 4, "fault": fault}}}
    with pytest.raises(rlgraph.UsageError, match=message):
        Rig(spec_of("ppo", network=network), ACTIONS["box"])


def test_the_docs_own_cell_and_algorithm_learn_to_remember(tmp_path):
    pages = (EXTENDING, EXTENDING.with_name("memory.md"))
    code = [text for page in pages for _, text in fenced(page, "python") if "@nn." in text]
    (tmp_path / "mine.py").write_text("\n".join(code), encoding="utf-8")
    spec = {
        "imports": [tmp_path / "mine.py"],
        "env": {"id": "rlgraph/Cue-v0", "kwargs": {"delay": 4}},
        "network": {"memory": {"elman": 16}, "hidden": [16]},
        "algorithm": "munchausen_dqn",
        "train": {"steps": 20_000},
        "evaluate": {"every": 1000, "episodes": 30, "stop_at": 1},
    }
    assert rlgraph.train(spec, tmp_path / "run").summary["best_score"] == 1


@pytest.mark.parametrize("name", ["ppo", "dqn"])
@pytest.mark.parametrize("length", [1, 3])
def test_memory_after_a_pictures_encoder_with_a_mask(name, length):
    observations = spaces.Dict(
        {"mask": spaces.MultiBinary(3), "view": spaces.Box(0, 255, (9, 9, 3), np.uint8)}
    )

    def observe(rng, shape):
        mask = np.arange(3) != rng.integers(3, size=(shape[0], 1))
        return np.hstack([mask, rng.integers(256, size=(shape[0], shape[1] - 3))])

    settings = eager(name, sequence_length=length, burn_in=length - 1)
    spec = spec_of(settings, {"action_mask": "mask"}, 2, network={"memory": {"lstm": 4}})
    rig = Rig(spec, ACTIONS["discrete"], observations)
    before, after = rig.weights("network/"), rig.run(12, observe).weights("network/")
    assert any("conv2d" in key for key in before)
    assert all(np.isfinite(x).all() and (x != before[key]).any() for key, x in after.items())


def test_a_trunk_shared_with_twin_critics_learns_from_their_loss():
    network = {
        "trunk": {"concat": ["obs", "previous_action"], "layers": [{"gru": 4}]},
        "actor": {"input": "trunk", "layers": [{"dense": "auto"}, "tanh"]},
        "critic": {"concat": ["trunk", "action"], "layers": [{"dense": 4}, "tanh", {"dense": 1}]},
    }
    rig = Rig(spec_of(eager("td3", policy_delay=1000), network=network), ACTIONS["box"])
    before, after = rig.weights("network/"), rig.run(30).weights("network/")
    assert {k.split("/")[1] for k in before if (after[k] != before[k]).any()} == {"trunk", "critic"}
