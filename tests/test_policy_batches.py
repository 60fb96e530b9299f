"""`act_batch` against `act`, and a policy's weights."""

import copy

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array
from safetensors.numpy import load_file

import rlgraph

BOX = spaces.Box(-2, 2, (3,))
CHOICES = spaces.MultiDiscrete([3, 2], start=[1, -1])
NESTED = spaces.Dict(
    picture=spaces.Box(0, 255, (2, 2), np.uint8),
    pair=spaces.Tuple([spaces.Discrete(4), spaces.MultiBinary(2)]),
)


class Noise(gymnasium.Env):
    def __init__(self, observations, actions, mask=None):
        self.observation_space, self.action_space = observations, actions
        self.info = {"allowed": mask}

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), self.info

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, self.info


@pytest.fixture
def trained(tmp_path):
    def policy(observations, actions, mask=None, **sections):
        spec = {"algorithm": "a2c", "train": {"steps": 64}, "evaluate": False} | sections
        env = Noise(observations, actions, mask)
        policy = rlgraph.train(spec, tmp_path / "run", env=env, curves=False).policy()
        rng, own = np.random.default_rng(0), policy.weights.items()
        policy.set_weights({k: rng.normal(0, 0.3, x.shape) for k, x in own if "network/" in k})
        return policy

    return policy


def batched(space, rows):
    return concatenate(space, rows, create_empty_array(space, len(rows)))


@pytest.mark.parametrize(
    ("observations", "actions", "algorithm"),
    [
        (BOX, spaces.Discrete(3, start=5), "dqn"),
        (BOX, spaces.Box(-1, 3, (2, 2)), "sac"),
        (spaces.Discrete(9), CHOICES, "a2c"),
        (spaces.Box(1e9, 1e9 + 1, (2,), np.float64), BOX, "a2c"),
        (NESTED, spaces.Dict(move=BOX, press=spaces.MultiBinary(2)), "a2c"),
    ],
)
def test_a_batch_of_any_size_equals_single_actions(trained, observations, actions, algorithm):
    policy = trained(observations, actions, algorithm=algorithm)
    rows = [observations.sample() for _ in range(450)]
    single = [policy.act(x) for x in rows]
    assert len(set(map(str, single))) > 1
    for count in (1, 9, 250, 450):
        result = policy.act_batch(batched(observations, rows[:count]))
        np.testing.assert_equal(result, batched(actions, single[:count]))
        assert result in batch_space(actions, count)
    assert len(policy._batches.chunks) <= 3


def test_masks_in_each_form(trained):
    policy = trained(BOX, CHOICES, np.ones(5), env={"action_mask": "info.allowed"})
    rng = np.random.default_rng(1)
    rows, masks = rng.normal(size=(60, 3)), rng.random((60, 5)) < 0.4
    masks[:, [2, 4]] = True
    single = [policy.act(*pair) for pair in zip(rows, masks, strict=True)]
    by_head = masks[:, :3], masks[:, 3:]
    for form in (masks, masks.tolist(), by_head, {"actor_0": by_head[0], "actor_1": by_head[1]}):
        np.testing.assert_equal(policy.act_batch(rows, form), np.array(single))
    sampled = policy.act_batch(rows, masks, sample=True) - CHOICES.start + [0, 3]
    assert np.take_along_axis(masks, sampled, 1).all()
    masks[55, 3:] = False
    for mask, message in ((None, "needs the action mask"), (masks[1:], "59"), (masks, "row 55")):
        with pytest.raises(ValueError, match=message):
            policy.act_batch(rows, mask)


def test_samples_follow_the_probabilities_and_the_seed(trained):
    policy, rows = trained(BOX, spaces.Discrete(3)), np.ones((20_000, 3))
    twin, first = copy.deepcopy(policy), policy.act_batch(rows, sample=True)
    assert np.bincount(first) / 20_000 == pytest.approx(policy.outputs(rows[0])["actor"], abs=0.015)
    assert (first[:384] != first[384:768]).any()
    assert (first == twin.act_batch(rows, sample=True)).all()
    assert (first != policy.act_batch(rows, sample=True)).any()


def test_each_row_has_a_memory_of_its_own(trained):
    preprocess = {"recent": {"input": "obs", "layers": [{"stack": 3}]}}
    policy, rng = trained(BOX, BOX, preprocess=preprocess), np.random.default_rng(2)
    rows, firsts = rng.normal(size=(6, 60, 3)), rng.random((6, 60)) < 0.3
    firsts[0] = True
    for first, message in ((None, "has a memory"), (False, "cannot go on"), ([1, 0], "60 rows")):
        with pytest.raises(ValueError, match=message):
            policy.act_batch(rows[0], first=first)
    expected = np.zeros((6, 60, 3), np.float32)
    for row, step in np.ndindex(60, 6):
        if firsts[step, row]:
            policy.reset()
        expected[step, row] = policy.act(rows[step, row])
    for step in range(6):
        with pytest.raises(ValueError, match="row 59"):
            policy.act_batch([*rows[step, 1:], [np.nan] * 3], first=firsts[step])
        np.testing.assert_equal(policy.act_batch(rows[step], first=firsts[step]), expected[step])


def test_what_does_not_fit_is_refused(trained):
    policy = trained(spaces.Dict(a=BOX, b=spaces.Discrete(2)), BOX)
    assert policy.act_batch({"a": [], "b": []}).shape == (0, 3)
    for batch, message in (
        ({"a": np.ones(3), "b": 0}, r"obs.a .* not rows of \(3,\)"),
        ({"a": np.ones((2, 3))}, "obs.b .* missing"),
        ({"a": np.ones((2, 3)), "b": [0]}, "1 rows, not 2"),
        ({"a": np.ones((2, 3)), "b": [0, 2]}, "obs.b is 2, outside .* row 1"),
        ({"a": np.full((1, 3), 1e300), "b": [0]}, "is inf, in row 0"),
        ({"a": [["x"] * 3], "b": [0]}, "obs.a does not fit"),
    ):
        with pytest.raises(ValueError, match=message):
            policy.act_batch(batch)


def test_weights_are_copies_and_are_set_whole_or_not_at_all(trained, tmp_path):
    policy, bias = trained(BOX, BOX), "network/actor/dense0/b"
    stored, loaded = load_file(tmp_path / "run/last.safetensors"), rlgraph.load(tmp_path / "run")
    np.testing.assert_equal(loaded.weights, {name: stored[name] for name in policy.weights})
    before = copy.deepcopy(policy.weights)
    policy.weights[bias][:] = 9
    zeros = {name: 0 * x for name, x in before.items()}
    for bad in ({"network/actor/dense0/c": 0}, {bias: [1.0]}, {bias: before[bias] * np.nan}):
        with pytest.raises(ValueError, match="network/actor/dense0/"):
            policy.set_weights(zeros | bad)
    np.testing.assert_equal(policy.weights, before)


@pytest.mark.parametrize("algorithm", ["a2c", "sac"])
def test_changed_weights_are_saved_exported_and_trained_on(trained, tmp_path, algorithm):
    policy = trained(BOX, BOX, algorithm=algorithm)
    rows = np.random.default_rng(3).standard_normal((20, 3), np.float32)
    saved, actions = policy.save(tmp_path / "new/mine.safetensors"), policy.act_batch(rows)
    np.testing.assert_equal(rlgraph.load(saved).act_batch(rows), actions)
    for source in (saved, policy):
        session = onnxruntime.InferenceSession(rlgraph.export(source, tmp_path / "policy.onnx"))
        assert session.run(["action"], {"obs": rows})[0] == pytest.approx(actions, abs=1e-4)
    spec = {"algorithm": algorithm, "train": {"steps": 1, "init_from": str(saved)}}
    run = rlgraph.train(
        spec, tmp_path / "on", {"evaluate": False}, env=Noise(BOX, BOX), curves=False
    )
    name = "network/actor/dense0/w"
    np.testing.assert_equal(run.policy().weights[name], policy.weights[name])
    with pytest.raises(rlgraph.UsageError, match="a run's own checkpoint"):
        policy.save(tmp_path / "run/last.safetensors")
