"""Runs that are broken on purpose get the right diagnosis, and runs that learn get none."""

import json
import os

import numpy as np
import pytest
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.compiler.experiment import compile_spec
from rlgraph.examples import examples
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.health.measure import kept_sample
from rlgraph.training.health.outcome import Outcome, outcome_of
from rlgraph.training.health.record import examine
from rlgraph.views.drawing import Role
from rlgraph.views.health import health_view

SEEDS = range(int(os.getenv("RLGRAPH_DIAGNOSIS_SEEDS", "1")))
CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"
CAR = {"id": "MountainCar-v0", "time_limit": 20}  # No policy reaches the flag, even by luck.
LARGE_COST = {"id": "gymnasium.wrappers:ClipReward", "kwargs": {"max_reward": -1e6}}
SMALL, AUTO = {"hidden": [32, 32]}, {"dense": "auto"}


def block(*layers, source="obs"):
    return {"input" if isinstance(source, str) else "concat": source, "layers": list(layers)}


def run_of(env, algorithm, steps, network=SMALL, **sections):
    return {"env": env, "algorithm": algorithm, "network": network, "steps": steps, **sections}


CRITIC = block({"dense": 16}, "tanh", {"dense": 1})
# Each run, and the first finding that it must get: its problem, node and key.
BROKEN = {
    "a rate that shows in the KL": (
        run_of(CARTPOLE, {"type": "ppo", "learning_rate": 1, "n_steps": 64, "n_epochs": 4}, 12_000),
        ("rate too high", None, "algorithm.learning_rate"),
    ),
    "a critic's rate that shows in the weights": (
        run_of(CAR, {"type": "a2c", "critic_learning_rate": 1}, 8000),
        ("rate too high", None, "algorithm.critic_learning_rate"),
    ),
    "a bias that switches a layer off": (
        run_of(
            CARTPOLE,
            {"type": "dqn", "batch_size": 32},
            6000,
            {"q": block({"dense": 16}, "relu", {"dense": 16}, {"linear": {"b": -5}}, "relu", AUTO)},
        ),
        ("dead layer", "q[4]", "network.q.layers"),
    ),
    "a steep tanh for the action": (
        run_of(
            PENDULUM,
            {"type": "ddpg", "batch_size": 32, "train_freq": 8},
            8000,
            {
                "actor": block({"dense": 16}, "tanh", AUTO, {"linear": {"b": 50}}, "tanh"),
                "critic": block({"dense": 16}, "relu", {"dense": 1}, source=["obs", "action"]),
            },
        ),
        ("saturated head", "actor", "algorithm.action_penalty"),
    ),
    "no discount, and no episode that terminates": (
        run_of(
            CAR,
            {"type": "dqn", "gamma": 1, "target_update_interval": 1, "train_freq": 1}
            | {"batch_size": 32, "learning_starts": 100},
            4000,
        ),
        ("diverging values", "q", "algorithm.gamma"),
    ),
    "a policy that starts sure": (
        run_of(
            CARTPOLE,
            "a2c",
            8000,
            {"actor": block(AUTO, {"linear": {"b": [12, 0]}}, "softmax"), "critic": CRITIC},
        ),
        ("collapsed entropy", "actor", "algorithm.ent_coef"),
    ),
    "a large entropy bonus": (
        run_of(
            PENDULUM,
            {"type": "ppo", "ent_coef": 1, "n_steps": 64, "batch_size": 32, "learning_rate": 2e-3},
            24_000,
            {"hidden": [8]},
        ),
        ("exploded deviation", "actor", "algorithm.ent_coef"),
    ),
    "no exploration": (
        run_of(PENDULUM, {"type": "a2c", "log_std_init": -9, "learning_rate": 1e-5}, 24_000),
        ("collapsed deviation", "actor", "algorithm.log_std_init"),
    ),
    "observations in tiny units": (
        run_of(CAR, "a2c", 8000, preprocess={"raw": block({"scale": 1e6})}),
        ("large inputs", "raw", "preprocess"),
    ),
    "rewards in tiny units": (
        run_of(
            CAR | {"wrappers": [LARGE_COST]},
            {"type": "a2c", "normalize_reward": False},
            4800,
        ),
        ("large rewards", None, "algorithm.normalize_reward"),
    ),
    "a steep hidden tanh": (
        run_of(
            CAR,
            "a2c",
            8000,
            {
                "actor": block({"dense": 8}, {"linear": 1e4}, "tanh", AUTO, "softmax"),
                "critic": CRITIC,
            },
        ),
        ("saturated layer", "actor[2]", "network.actor.layers"),
    ),
}


def train(folder, run, seed=0):
    spec = {key: value for key, value in run.items() if key != "steps"}
    rlgraph.train(spec | {"train": {"steps": run["steps"], "seed": seed}}, folder)
    return json.loads((folder / "summary.json").read_bytes())["diagnosis"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_run_gets_its_diagnosis_in_the_summary_and_the_view(tmp_path, name, seed):
    run, (problem, node, key) = BROKEN[name]
    found = train(tmp_path, run, seed)
    assert [(x["problem"], x["node"], x["key"]) for x in found[:1]] == [(problem, node, key)]
    assert key in found[0]["message"]
    assert ("with terminated" in found[0]["message"]) == ("no episode that terminates" in name)
    drawing = health_view(tmp_path)
    assert " ".join(drawing.heading.details) == " ".join(x["message"] for x in found)
    assert node is None or {box.title: box.role for box in drawing.boxes}[node] is Role.trouble


def test_a_run_that_learns_despite_a_dead_layer_gets_no_diagnosis(tmp_path):
    network = {
        "off": block({"dense": 8}, {"linear": {"b": -50}}, "relu"),
        "actor": block(AUTO, "softmax", source=["obs", "off"]),
        "critic": CRITIC,
    }
    algorithm = {"type": "ppo", "n_steps": 64, "learning_rate": 0.02}
    assert train(tmp_path, run_of(CARTPOLE, algorithm, 20_000, network)) == []
    drawing = health_view(tmp_path)
    off = next(box for box in drawing.boxes if box.title == "off")
    assert (drawing.heading.role, off.role, off.alerts) == (
        Role.fine,
        Role.warning,
        ("100 % dead",),
    )


@pytest.mark.parametrize("steps", [4000, 12_000])
@pytest.mark.parametrize(
    "name", ["cartpole_a2c", "cartpole_dqn", "mountain_car_dqn", "pendulum_ppo"]
)
def test_a_shipped_spec_that_is_cut_short_gets_no_diagnosis(tmp_path, name, steps):
    run = rlgraph.train(examples()[name], tmp_path, {"train.steps": steps})
    assert run.summary["diagnosis"] == []


def test_a_sound_run_that_has_found_no_reward_yet_gets_no_diagnosis(tmp_path):
    assert train(tmp_path, run_of(CAR, {"type": "dqn", "batch_size": 32}, 5000)) == []
    assert "no reason" in health_view(tmp_path).heading.details[0]


@pytest.mark.parametrize(("excess", "found"), [(0.45, False), (0.55, True)])
def test_values_are_held_against_the_scaled_rewards_with_a_margin(tmp_path, excess, found):
    train(tmp_path, run_of(PENDULUM, {"type": "td3", "gamma": 0.9, "learning_starts": 590}, 600))
    stored = Checkpoint.find(tmp_path, "last")
    arrays = stored.arrays()
    rewards = arrays["replay/reward"]
    low, high = ((x - rewards.mean()) / rewards.std() / 0.1 for x in (rewards.min(), rewards.max()))
    arrays["network/critic/dense2/w"][...] = 0
    arrays["network/critic/dense2/b"][...] = high + excess * (high - low)
    health = examine(
        stored.experiment(),
        arrays,
        sample=kept_sample(arrays),
        columns={},
        outcome=Outcome.failed,
        steps=600,
    )
    assert [x.key for x in health.findings] == ["algorithm.tau"] * found
    assert all(f"allow {low:.2g} to {high:.2g}." in x.message for x in health.findings)


def test_a_mistake_in_a_layers_trait_is_reported_and_the_run_ends_whole(tmp_path, caplog):
    code = "from rlgraph import nn\n@nn.layer(dead=lambda y: y.oops)\ndef faulty(x):\n    return x"
    (tmp_path / "faulty_trait.py").write_text(code)
    network, imports = {"hidden": [4], "activation": "faulty"}, [str(tmp_path / "faulty_trait.py")]
    assert train(tmp_path / "run", run_of(CAR, "a2c", 4800, network, imports=imports)) == []
    assert "faulty_trait.py:2: AttributeError" in caplog.text


def test_the_command_closes_with_the_diagnosis_and_draws_it(tmp_path):
    run, _ = BROKEN["a bias that switches a layer off"]
    spec = {key: run[key] for key in ("env", "algorithm", "network")} | {"train": {"steps": 4000}}
    (tmp_path / "dead.json").write_text(json.dumps(spec))
    folder = str(tmp_path / "run")
    closing = CliRunner().invoke(app, ["train", str(tmp_path / "dead.json"), "--out", folder])
    assert "Dead layer: 100 % of the units of q[4]" in closing.output
    assert "--view health" in closing.output
    chart = CliRunner().invoke(app, ["diagram", folder, "--view", "health"]).stdout
    assert "<b>100 #37; dead</b>" in chart


NOISE = np.random.default_rng(0).normal(size=40)
RISE = np.linspace(0, 1, 40)


@pytest.mark.parametrize(
    ("env", "returns", "evaluations", "outcome"),
    [
        (PENDULUM, -1200 + 50 * NOISE, [-1250], "failed"),
        (PENDULUM, -1200 + 50 * NOISE + 900 * RISE, [], "learned"),
        (PENDULUM, 1e4 + NOISE + 10 * RISE, [], "learned"),  # rewards with an offset
        (PENDULUM, [0.9, *[1.0] * 39], [], "learned"),  # all within the first row
        (PENDULUM, [-1200, -1250, -400, -200], [], "learned"),
        (PENDULUM, -1200 + 50 * NOISE, [-200], "learned"),  # It never stops exploring.
        (PENDULUM, -1200 + 50 * NOISE, [-200, -1150], "lost"),
        (PENDULUM, [-1200, -1300], [], "unknown"),
        (CARTPOLE, 20 + NOISE + 30 * RISE, [40], "little"),
        (CARTPOLE, [500] * 40, [500], "learned"),
        ({"id": CARTPOLE, "time_limit": 50}, 20 + NOISE + 30 * RISE, [50], "learned"),
    ],
)
def test_learning_is_judged_against_the_start_and_any_goal(env, returns, evaluations, outcome):
    experiment = compile_spec({"env": env, "algorithm": "a2c"})
    columns = {"return": returns, "eval_return": evaluations}
    assert outcome_of(experiment, columns) is Outcome[outcome]


def test_a_run_that_starts_from_a_good_policy_has_not_failed_by_staying_good():
    experiment = compile_spec({"env": PENDULUM, "algorithm": "a2c"})
    experiment.spec["train"]["init_from"] = "runs/good"
    assert outcome_of(experiment, {"return": -150 + 10 * NOISE}) is Outcome.unknown


def test_a_run_that_learned_before_its_first_episode_ended_has_learned():
    experiment = compile_spec({"env": "Pendulum-v1", "algorithm": "ppo"})
    returns = np.where(np.arange(1, 301) % 96, np.nan, 1.0)
    columns = {"return": returns, "reward_per_step": np.minimum(np.arange(10, 310), 20.0)}
    assert outcome_of(experiment, columns) is Outcome.learned
    assert outcome_of(experiment, columns | {"reward_per_step": np.ones(300)}) is Outcome.failed


def test_the_short_episodes_that_end_first_are_no_start_to_judge_by():
    experiment = compile_spec({"env": {"id": "Pendulum-v1", "copies": 16}, "algorithm": "ppo"})
    progress = np.linspace(0.05, 0.6, 300)
    columns = {
        "step": 1000.0 * np.arange(1, 301),
        "return": np.append(0.7, progress[1:]),
        "length": np.append(30.0, np.linspace(97, 45, 299)),
        "reward_per_step": progress / 50,
    }
    assert outcome_of(experiment, columns) is Outcome.learned
    assert outcome_of(experiment, columns | {"length": np.full(300, 30.0)}) is Outcome.failed
