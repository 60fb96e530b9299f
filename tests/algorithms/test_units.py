"""Two-line specs learn whatever the units of observations and rewards, and wherever they start."""

import numpy as np
import pytest

import rlgraph
from tests.algorithms.rig import PAIRS, Rig, having
from tests.faults.fault_support import arrays, train
from tools.small_runs import ALGORITHMS

KIND = dict(reversed(PAIRS))  # discrete where it can be, as that is learned sooner
PROBES = "tests.algorithms.probes"
STEPS = {"ppo": 12_000, "a2c": 40_000, "td_ac": 10_000, "dqn": 7000}
GRID = np.linspace(-0.9, 0.9, 19)


def tracking(name, kind=None, **kwargs):
    env = {"id": f"{PROBES}:Tracking", "kwargs": {"kind": kind or KIND[name], **kwargs}}
    return {"env": env, "algorithm": name}


def error_of(act, kind, scale=(1, 1), shift=(0, 0)):
    """The mean squared distance from the target. A constant action gets 0.3 at best."""
    actions = act(np.column_stack([GRID, 0 * GRID]) * scale + shift).ravel()
    return np.mean(np.square((actions / 4 - 1 if kind == "discrete" else actions) - GRID))


@pytest.mark.parametrize("draw", range(3))
@pytest.mark.parametrize("name", ALGORITHMS)
def test_any_scale_and_offset(name, draw):
    rng = np.random.default_rng([draw, list(ALGORITHMS).index(name)])
    scale, shift = 10 ** rng.uniform(-6, 6, (2, 3))
    if draw == 0:  # The corner where the signal is in the last digits.
        scale, shift = np.array([1e-6, 1e6, 1e-6]), np.array([1e6, 1e6, 1e6])
    shift *= rng.choice([-1, 1], 3)
    spec = tracking(name, scale=scale, shift=shift, length=int(rng.choice([1, 10])))
    rig = Rig(spec).train(STEPS.get(name, 3500))
    assert error_of(lambda x: rig.outputs(x)["action"], KIND[name], scale[:2], shift[:2]) < 0.1


@pytest.mark.parametrize("name", ["dqn", "sac"])
def test_the_probe_defeats_raw_values(name):
    spec = tracking(name, scale=[1, 1e3, 1], shift=[0, 5e4, 0]) | {"preprocess": {}}
    rig = Rig(spec).train(STEPS.get(name, 3500))
    assert error_of(lambda x: rig.outputs(x)["action"], KIND[name], (1, 1e3), (0, 5e4)) > 0.2


@pytest.mark.parametrize("bonus", [1.0, -1.0])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_offset_counts_where_an_episode_can_be_ended(name, bonus):
    """Staying pays the bonus and some noise; centring the rewards would hide which is right."""
    env = {"id": f"{PROBES}:StayOrGo", "kwargs": {"kind": KIND[name], "bonus": 1000 * bonus}}
    rig = Rig({"env": env, "algorithm": name}).train(STEPS.get(name, 2500))
    action = rig.outputs([[0.0]])["action"].item()
    assert np.sign(2 * action - 1 if KIND[name] == "discrete" else action) == bonus


@pytest.mark.parametrize("name", having("log_std_init"))
def test_a_mean_far_outside_the_box_comes_back(name):
    spec = tracking(name, "box", length=1) | {"algorithm": {"type": name, "log_std_init": -1}}
    rig = Rig(spec)
    rig.arrays["network/actor/dense2/b"][...] = 5.0  # Every sample is clipped to the same action.
    rig.train(2 * STEPS[name])
    assert error_of(lambda x: rig.outputs(x)["action"], "box") < 0.15


@pytest.mark.parametrize("name", ["ddpg", "td3"])
def test_an_actor_without_tanh_stays_in_the_box_and_learns(name):
    network = {
        "actor": {"input": "obs", "layers": [{"dense": 32}, "relu", {"dense": "auto"}]},
        "critic": {"concat": ["obs", "action"], "layers": [{"dense": 64}, "relu", {"dense": 1}]},
    }
    rig = Rig(tracking(name) | {"network": network})
    rig.arrays["network/actor/dense1/b"][...] = -3.5
    assert (rig.outputs([[0.0, 0.0]])["action"] == -1).all()
    assert error_of(lambda x: rig.train(5000).outputs(x)["action"], "box") < 0.06


def policy_error(run, name, **units):
    policy = rlgraph.load(run, "last")
    return error_of(lambda rows: np.array([policy.act(x) for x in rows]), KIND[name], **units)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_warm_start_follows_a_change_of_units(name, tmp_path):
    """After a fraction of the steps that a fresh start needs, it is as good as before."""
    steps = STEPS.get(name, 3500)
    quiet = {"evaluate": False}
    first = train(tracking(name) | quiet, tmp_path / "first", {"train.steps": steps})
    spec = tracking(name, scale=[1, 1e-4, 1], shift=[20, 0, 0]) | quiet
    changes = {"train.steps": 2100 if name == "ppo" else 900, "train.init_from": first.folder}
    second = train(spec, tmp_path / "second", changes)
    assert policy_error(second, name, scale=(1, 1e-4), shift=(20, 0)) < 0.08


def test_a_warm_start_keeps_statistics_that_fit(tmp_path):
    spec = tracking("a2c") | {"evaluate": False}
    first = train(spec, tmp_path / "first", {"train.steps": 2000})
    second = train(spec, tmp_path / "second", {"train.steps": 600, "train.init_from": first.folder})
    assert arrays(second)["preprocess/normalized/normalize0/count"] == 2000 + 600 - 512


@pytest.mark.parametrize("name", having("log_std_init"))
def test_log_std_init_applies_to_a_warm_start_only_if_given(name, tmp_path):
    spec = tracking(name, "box") | {"evaluate": False, "train": {"steps": 8}}
    spec["algorithm"] = {"type": name, "learning_rate": 0}
    first = train(spec, tmp_path / "first", {"algorithm.log_std_init": -2})
    for given, expected in (({}, -2), ({"algorithm.log_std_init": 0}, 0)):
        run = train(spec, tmp_path / str(expected), {"train.init_from": first.folder, **given})
        assert arrays(run)["network/actor/constant/log_std"].item() == expected


def test_td_ac_learns_with_batch_norm_in_its_actor(tmp_path):
    hidden = [{"dense": 64}, "batch_norm", "relu"]
    network = {
        "actor": {"input": "obs", "layers": [*hidden, {"dense": "auto"}, "softmax"]},
        "critic": {"input": "obs", "layers": [{"dense": 64}, "layer_norm", "relu", {"dense": 1}]},
    }
    spec = {"env": "CartPole-v1", "network": network, "algorithm": "td_ac"}
    changes = {"train.steps": 100_000, "evaluate": {"every": 10_000, "episodes": 5, "stop_at": 475}}
    assert train(spec, tmp_path, changes).summary["best_score"] >= 475


@pytest.mark.parametrize("name", having("log_std_init"))
def test_a_mean_comes_back_although_every_step_pays_the_same(name):
    spec = {"env": {"id": f"{PROBES}:OneStep", "kwargs": {"kind": "box"}}}
    rig = Rig(spec | {"algorithm": {"type": name, "log_std_init": -3, "ent_coef": 0}})
    rig.arrays["network/actor/dense2/b"][...] = 3.0
    rig.train({"td_ac": 2000}.get(name, 50_000))
    assert abs(rig.outputs([[1.0]])["action"].item()) < 1.3
