"""`train.init_from` a clone: any algorithm begins as that policy, and leaves it slowly."""

import shutil

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import ALGORITHMS, arrays, differing, refusal, rows, train, weights
from tests.logs.log_support import ENV, INTEGRAL, spec_for, table

SMALL = {"n_steps": 4, "batch_size": 8}


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    """By environment. iql's have critics, which must not be taken."""
    folder, log = tmp_path_factory.mktemp("clones"), table().assign(setpoint=lambda x: x.r)
    plant = train(spec_for(folder, log, "iql", preprocess=INTEGRAL), folder / "plant")
    data = {"obs": ["error", "setpoint", "r", "error"], "action_bounds": None, "actions": 2}
    pole = train(spec_for(folder, log.assign(u=log.u > 0), data=data), folder / "pole")
    return {"plant": (ENV, plant.folder), "pole": ("CartPole-v1", pole.folder)}


def tuning(clone, name, steps=160, **fine_tune):
    keys = {key: value for key, value in SMALL.items() if hasattr(ALGORITHMS[name], key)}
    run = {"init_from": clone[1], "steps": steps, "fine_tune": fine_tune or None}
    return {"env": clone[0], "algorithm": {"type": name, **keys}, "train": run, "evaluate": False}


def actions(run):
    policy = rlgraph.load(run)
    observations = np.random.default_rng(0).normal(size=(30, *policy.observation_space.shape))
    return np.array([policy.act(x) for x in observations])


@pytest.mark.parametrize(
    ("name", "task"),
    [(x, "pole" if x == "dqn" else "plant") for x in ALGORITHMS] + [("ppo", "pole")],
)
def test_it_acts_as_the_clone_while_its_critic_learns(clones, tmp_path, name, task):
    run = train(tuning(clones[task], name), tmp_path)
    assert run.summary["updates"] and len(np.unique(actions(run))) > 1
    np.testing.assert_allclose(actions(run), actions(clones[task][1]), atol=1e-5)


def test_it_then_keeps_its_pace_of_each_update(clones, tmp_path):
    def moved(pace):
        run = train(tuning(clones["plant"], "a2c", 32, after=0, pace=pace), tmp_path / str(pace))
        name = "network/actor/dense0/w"
        return weights(run)[name] - weights(clones["plant"][1], "best")[name]

    whole = moved(1)
    assert np.abs(whole).max() > 1e-3
    np.testing.assert_allclose(moved(0.25), whole / 4, atol=1e-6)


def test_a_critic_draws_the_actions_only_as_far_as_its_reach(clones, tmp_path):
    def distance(reach):
        spec = tuning(clones["plant"], "ddpg", 1500, after=0, pace=1, reach=reach)
        run = train(spec, tmp_path / str(reach))
        return np.abs(actions(run) - actions(clones["plant"][1])).mean() / 2

    assert distance(0.01) < 0.05 and distance(100) > 0.2


@pytest.mark.parametrize(("name", "task"), [("sac", "plant"), ("dqn", "pole")])
def test_it_resumes_exactly_and_without_the_clone(clones, tmp_path, name, task):
    env, origin = clones[task]
    spec = tuning((env, shutil.copytree(origin, tmp_path / "clone")), name, after=50)
    whole = train(spec, tmp_path / "whole")
    train(spec, tmp_path / "parts", {"train.steps": 100})
    shutil.rmtree(tmp_path / "clone")
    parts = train(spec, tmp_path / "parts", resume=True)
    assert not differing(arrays(whole), arrays(parts)) and rows(whole) == rows(parts)
    assert rlgraph.check(parts.folder / "spec.yaml").spec["network"] == whole.spec["network"]


def test_what_would_be_another_policy_is_refused(clones, tmp_path):
    spec = tuning(clones["plant"], "ppo")
    with pytest.raises(rlgraph.UsageError, match="clone it with the same range"):
        train(spec, tmp_path, {"env.action_bounds": [-1, 1]})
    changed = INTEGRAL | {"integral": {"input": "obs", "layers": [{"select": [1]}, "integrate"]}}
    assert "preprocess.integral: the clone's differs" in refusal(spec, {"preprocess": changed})
    critic = {"critic": {"input": "all", "layers": [{"dense": 1}]}}
    assert list(rlgraph.check(spec | {"network": critic}).spec["network"]) == ["actor", "critic"]
    actor = {"actor": {"input": "all", "layers": [{"dense": 8}, "tanh", {"dense": "auto"}]}}
    assert "network.actor: the clone's differs" in refusal(spec | {"network": critic | actor})
    assert "no effect without" in refusal(spec, {"train.init_from": None, "train.fine_tune": True})


def test_no_output_replaces_the_log_of_the_clone(clones, tmp_path):
    run = train(tuning(clones["plant"], "a2c"), tmp_path)
    with pytest.raises(rlgraph.UsageError, match="is needed by"):
        rlgraph.export(run, clones["plant"][1].parent / "log.csv", format="c")
