"""The health view: its numbers against NumPy, and each kind of run that it must draw."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from safetensors.numpy import load_file

import rlgraph
from rlgraph.errors import RunError, UsageError
from rlgraph.nn.base import PERIOD
from rlgraph.training.health.stored import health_of
from rlgraph.views.drawing import Role
from rlgraph.views.figures import render
from rlgraph.views.health import health_view
from rlgraph.views.mermaid import flowchart
from rlgraph.views.picture import picture
from tools.small_runs import ALGORITHMS

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"
CHECKER = Path(__file__).parents[1] / "tools" / "mermaid"
BUILT_IN = ["a2c", "ppo", "td_ac", "dqn", "ddpg", "td3", "sac"]


def train(folder, env, algorithm, steps, **sections):
    spec = {"env": env, "algorithm": algorithm, "train": {"steps": steps}, "evaluate": False}
    rlgraph.train(spec | sections, folder)
    return load_file(folder / "last.safetensors")


def nodes_of(run):
    return health_of(run, {})[1].nodes


def rms(*arrays):
    return pytest.approx(np.sqrt(np.mean(np.concatenate([np.ravel(x) for x in arrays]) ** 2)), 1e-4)


def dense(arrays, key, x):
    return x @ arrays[f"network/{key}/w"].astype(float) + arrays[f"network/{key}/b"]


def test_the_numbers_of_a_discrete_policy_equal_numpy(tmp_path):
    hidden = [{"dense": 16}, {"linear": {"b": -0.3}}, "relu", {"dense": 8}, {"linear": 20}, "tanh"]
    network = {
        "actor": {"input": "obs", "layers": [*hidden, {"dense": "auto"}, {"softmax": 0.2}]},
        "critic": {
            "input": "obs",
            "layers": [{"dense": 8}, {"linear": 9}, "sigmoid", {"dense": 1}],
        },
    }
    arrays = train(
        tmp_path, "CartPole-v1", {"type": "a2c", "learning_rate": 1e-5}, 1600, network=network
    )
    obs, nodes = arrays["sample/obs/obs"].astype(float), nodes_of(tmp_path)
    first = dense(arrays, "actor/dense0", obs)
    relu = np.maximum(first - 0.3, 0)
    tanh = np.tanh(20 * dense(arrays, "actor/dense1", relu))
    odds = np.exp(dense(arrays, "actor/dense2", tanh) / 0.2)
    softmax = odds / odds.sum(1, keepdims=True)
    sigmoid = 1 / (1 + np.exp(-9 * dense(arrays, "critic/dense0", obs)))
    outputs = {"obs": obs, "actor[0]": first, "actor[2]": relu, "actor[5]": tanh, "actor": softmax}
    for name, output in (outputs | {"critic[2]": sigmoid}).items():
        assert nodes[name].output == rms(output), name
    shares = [
        (nodes["actor[2]"].dead, np.mean(relu.max(0) == 0)),
        (nodes["actor[5]"].saturated, np.mean(abs(tanh) > 0.99)),
        (nodes["actor"].saturated, np.mean(softmax.max(1) > 0.99)),
        (nodes["critic[2]"].saturated, np.mean((sigmoid < 0.005) | (sigmoid > 0.995))),
    ]
    for found, expected in shares:
        assert 0 < expected < 1
        assert found == pytest.approx(expected, abs=1e-3)
    weights = [arrays[f"network/actor/dense1/{x}"] for x in "wb"]
    assert nodes["actor[3]"].weights == rms(*weights)
    assert nodes["critic"].value == pytest.approx(
        np.median(dense(arrays, "critic/dense1", sigmoid)), 1e-4
    )


def test_a_critic_values_the_actions_taken_and_a_head_counts_those_at_a_limit(tmp_path):
    network = {
        "actor": {"input": "obs", "layers": [{"dense": "auto"}, {"linear": 3}]},
        "critic": {"concat": ["obs", "action"], "layers": [{"dense": 1}]},
    }
    algorithm = {"type": "ddpg", "learning_starts": 290}
    arrays = train(tmp_path, "Pendulum-v1", algorithm, 300, network=network)
    obs, nodes = arrays["sample/obs/obs"], nodes_of(tmp_path)
    values = dense(arrays, "critic/dense0", np.hstack([obs, arrays["sample/action"]]))
    at_limit = np.mean(abs(3 * dense(arrays, "actor/dense0", obs)) > 0.99)
    assert nodes["critic"].output == rms(values)
    assert 0 < nodes["actor"].at_limit == at_limit < 1


@pytest.mark.parametrize("algorithm", ["a2c", "td_ac", "ddpg"])
def test_a_gradient_is_what_plain_descent_moved_the_weights_by(tmp_path, algorithm):
    keys, before = {
        "a2c": ({"max_grad_norm": None}, 4),
        "td_ac": ({"normalize_reward": False}, PERIOD),
        "ddpg": ({"learning_starts": 10}, 10),
    }[algorithm]
    keys = {"type": algorithm, "optimizer": "sgd", "learning_rate": 0.01, **keys}
    env, network = {"id": "Pendulum-v1", "copies": 1}, {"hidden": [8]}
    old, new = (
        train(tmp_path / str(n), env, keys, n, network=network) for n in (before, before + 1)
    )
    nodes = nodes_of(tmp_path / str(before + 1))
    for block in ("actor", "critic"):
        names = [f"network/{block}/dense0/{x}" for x in "wb"]
        own = next(x for name, x in nodes.items() if name.startswith(block) and x.weights)
        moved = np.concatenate([(new[x].astype(float) - old[x]).ravel() / 0.01 for x in names])
        assert 0 < own.gradient == pytest.approx(np.sqrt(np.mean(moved**2)), 0.01)


def test_growth_is_measured_from_the_weights_that_the_run_began_with(tmp_path):
    keys = {"type": "dqn", "learning_rate": 2, "learning_starts": 100, "batch_size": 8}
    old, new = (train(tmp_path / str(n), "CartPole-v1", keys, n) for n in (50, 200))
    before, after = (
        np.concatenate([x[f"network/q/dense0/{k}"].ravel() for k in "wb"]) for x in (old, new)
    )
    growth = np.linalg.norm(after) / np.linalg.norm(before)
    box = next(x for x in health_view(tmp_path / "200").boxes if x.title == "q[0]")
    assert f"weights grew {growth:.2g}×" in box.alerts


class Counter(gymnasium.Env):
    """Its observation is the number of its step."""

    observation_space = gymnasium.spaces.Box(0, np.inf, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    count = 0

    def reset(self, *, seed=None, options=None):
        return np.float32([self.count]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), float(action + 2 * self.count), False, False, {}


@pytest.fixture
def counter():
    gymnasium.register("Counter-v0", Counter, max_episode_steps=50)
    yield {"id": "Counter-v0", "copies": 1}
    gymnasium.registry.pop("Counter-v0", None)


def test_the_sample_is_of_real_steps_from_the_last_quarter_and_needs_no_environment(
    tmp_path, counter
):
    arrays = train(tmp_path, counter, "td_ac", 6000, network={"hidden": [4]})
    steps, actions, rewards = (arrays[f"sample/{x}"] for x in ("obs/obs", "action", "reward"))
    assert np.array_equal(rewards, actions + 2 * (steps + 1))
    assert len(np.unique(steps)) == 256
    assert 4200 < steps.min() < 4800 and steps.max() > 5980
    del gymnasium.registry["Counter-v0"]
    assert all(x.output is not None for x in nodes_of(tmp_path).values())


@pytest.mark.parametrize("algorithm", BUILT_IN)
def test_every_algorithm_has_all_its_numbers_and_the_view_changes_no_file(tmp_path, algorithm):
    env = {"id": "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1", "copies": 2}
    keys = {"learning_starts": 60} if hasattr(ALGORITHMS[algorithm], "learning_starts") else {}
    keys |= {"n_steps": 16} if algorithm == "ppo" else {}
    train(tmp_path, env, {"type": algorithm, **keys}, 80, network={"hidden": [8]})
    files = {x: x.read_bytes() for x in tmp_path.iterdir()}
    for name, node in nodes_of(tmp_path).items():
        assert node.output > 0, name
        assert (node.gradient is None) == (node.weights is None), name
    assert health_view(tmp_path).heading.title.startswith("At step 80, the scores do not show")
    assert files == {x: x.read_bytes() for x in tmp_path.iterdir()}


class Spot(Counter):
    """A black picture, but for its corner."""

    observation_space = gymnasium.spaces.Box(0, 255, (4, 4, 2), np.uint8)

    def reset(self, *, seed=None, options=None):
        picture = np.zeros((4, 4, 2), np.uint8)
        picture[0, 0] = self.np_random.integers(0, 9, 2)
        return picture, {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


def test_the_units_of_a_picture_are_its_channels(tmp_path):
    layers = [{"conv2d": {"filters": 32, "size": 1}}, "relu", {"dense": "auto"}]
    spec = {"algorithm": "dqn", "network": {"q": {"input": "obs", "layers": layers}}}
    rlgraph.train(spec | {"train": {"steps": 50}, "evaluate": False}, tmp_path, env=Spot)
    arrays = load_file(tmp_path / "last.safetensors")
    w, b = (arrays[f"network/q/conv2d0/{x}"] for x in "wb")
    relu = np.maximum(arrays["sample/obs/obs"][:50].reshape(50, 16, 2) @ w.reshape(2, 32) + b, 0)
    node = nodes_of(tmp_path)["q[1]"]
    assert node.output == rms(relu)
    assert 0 < node.dead == np.mean(relu.max((0, 1)) == 0) < np.mean(relu.max(0) == 0)


OWN_CODE = """
from rlgraph import nn

@nn.layer(dead=lambda y: y.reshape(len(y), 2, 4).max(2) == 0, saturated=lambda y: y == 1)
def gated_pairs(x):
    return nn.clip(x * 0.0 + nn.concat([x[:, :4] * 0.0, x[:, 4:] * 0.0 + 1.0]), 0.0, 1.0)

@nn.algorithm
class GreedyValues(nn.Algorithm):
    def outputs(self):
        return {"score": nn.Output(2)}

    def decide(self, forward, stream=None):
        return nn.argmax(forward["score"] + self.parameter("bias", (1, 2)))

    def make_experience(self):
        return nn.LatestStep(self.context)

    def update(self):
        step = self.experience.read()
        error = nn.pick(self.forward(step.obs)["score"], step.action) - step.reward
        self.minimize(nn.square(error).mean(), self.group("score"))
        self.clock.count_update()
"""


def test_a_users_layer_says_what_is_dead_in_a_users_algorithm(tmp_path):
    (tmp_path / "own_health.py").write_text(OWN_CODE)
    imports, network = (
        [str(tmp_path / "own_health.py")],
        {"hidden": [8], "activation": "gated_pairs"},
    )
    train(tmp_path / "run", "CartPole-v1", "greedy_values", 50, imports=imports, network=network)
    boxes = {box.title: box for box in health_view(tmp_path / "run").boxes}
    assert boxes["score[1]"].details[0] == "gated_pairs [8], 50 % dead, 50 % saturated"
    assert (boxes["score[0]"].role, boxes["score[0]"].alerts) == (Role.warning, ("no gradient",))


def test_format_1_is_read_from_its_replay_and_its_optimizer():
    run = FORMAT_1 / "trained" / "ddpg"
    arrays, (_, health) = load_file(run / "last.safetensors"), health_of(run, {})
    rows = arrays["replay/rows"][:: -(-len(arrays["replay/rows"]) // 256)]
    assert health.nodes["obs"].output == rms(rows[:, :3])
    assert health.nodes["action"].output == rms(rows[:, 6])
    squares = [arrays[f"optimizer/actor/square/network/actor/dense0/{x}"] for x in "wb"]
    unbiased = 1 - arrays["optimizer/actor/beta2_power"]
    assert health.nodes["actor[0]"].gradient == rms(*(np.sqrt(x / unbiased) for x in squares))


@pytest.mark.parametrize("name", ["a2c", "td_ac", "dqn_stack", "sac/best.safetensors"])
def test_a_checkpoint_with_no_sample_has_outputs_all_the_same(name):
    nodes = nodes_of(FORMAT_1 / "trained" / name)
    if name == "dqn_stack":  # Only the stack is stored.
        assert nodes.pop("obs").output is None
    assert all(x.output > 0 for x in nodes.values())


def test_with_no_steps_and_no_environment_the_weights_are_still_drawn(monkeypatch, caplog):
    monkeypatch.delitem(gymnasium.registry, "CartPole-v1")
    drawing = health_view(FORMAT_1 / "trained" / "a2c")
    assert "holds no steps" in drawing.heading.details[-1]
    assert "none could be played" in caplog.text
    assert any(box.details[-1].startswith("weights ") for box in drawing.boxes)


def test_a_run_that_is_going_on_is_judged_as_far_as_its_checkpoint(tmp_path):
    train(tmp_path, "CartPole-v1", "a2c", 80, network={"hidden": [4]})
    with (tmp_path / "metrics.csv").open("r+") as file:
        blanks = "," * (file.readline().count(",") - 3)
        file.read()
        file.writelines(f"{n}000,{n},{n},{n}00{blanks}\n" for n in range(1, 6))
    assert "do not show" in health_view(tmp_path).heading.title


@pytest.fixture(scope="module")
def diverged(tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("diverged"), '<b>"end" $x$'
    network = {
        name: {"input": "obs", "layers": [{"dense": 8}, "leaky_relu", {"dense": 8}]},
        "q": {"input": name, "layers": [{"dense": "auto"}]},
    }
    algorithm = {"type": "dqn", "optimizer": "sgd", "learning_rate": 50, "max_grad_norm": None}
    with pytest.raises(RunError, match=r"Rate too high.*algorithm\.learning_rate: 0\.001"):
        train(folder, "CartPole-v1", algorithm, 3000, network=network)
    return folder


def test_a_run_that_diverged_is_drawn_as_it_was_then_until_it_is_resumed(diverged, tmp_path):
    drawing = health_view(diverged)
    assert drawing.heading.title.startswith("At step 1,0") and "diverged" in drawing.heading.title
    assert drawing.boxes[-1].role is Role.trouble
    assert b"algorithm.learning_rate" in render(picture(drawing), "svg")

    run = shutil.copytree(diverged, tmp_path / "run")
    (run / "diverged.json").write_text("[]")
    with pytest.raises(UsageError, match=r"diverged\.json"):
        health_view(run)
    rlgraph.train(run / "spec.yaml", run, {"train.steps": 500}, resume=True)
    assert health_view(run).heading.title.startswith("At step 500")


def test_mermaid_draws_every_line_as_text(diverged):
    if not (shutil.which("node") and (CHECKER / "node_modules").exists()):
        stop = pytest.fail if os.getenv("RLGRAPH_REQUIRE_MERMAID") else pytest.skip
        stop("needs Node, and: npm install --no-package-lock --prefix tools/mermaid")
    drawing = health_view(diverged)
    charts = json.dumps({"health": flowchart(drawing)}).encode()
    found = json.loads(subprocess.check_output(["node", CHECKER / "parse.js"], input=charts))
    boxes = {f"n{i}": box for i, box in enumerate(drawing.boxes)}
    boxes |= {"heading": drawing.heading, "legend": drawing.legend}
    assert found["health"]["labels"] == {k: [x for x, _ in box.lines] for k, box in boxes.items()}
