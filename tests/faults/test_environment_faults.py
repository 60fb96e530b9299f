"""What crosses the boundary to an environment, in both directions."""

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import (
    CONTINUOUS,
    DISCRETE,
    OFF_POLICY,
    TOYS,
    all_finite,
    arrays,
    command,
    differing,
    every_algorithm,
    refusal,
    rows,
    toy_spec,
    train,
    weights,
    write_spec,
)
from tests.fixtures import toy_envs


@pytest.fixture(autouse=True)
def forget_actions():
    toy_envs.ACTIONS.clear()


@pytest.mark.parametrize("algorithm", DISCRETE)
def test_a_discrete_action_may_start_below_zero(algorithm, tmp_path):
    run = train(toy_spec(algorithm, obs="offset", act="offset"), tmp_path)
    assert set(toy_envs.ACTIONS) == {-1, 0, 1}
    assert {run.policy().act(seen) for seen in (-1, 0, 1)} <= {-1, 0, 1}
    assert len(rlgraph.evaluate(run, episodes=2).returns) == 2


@every_algorithm
def test_a_discrete_observation_is_one_hot_from_its_start(algorithm, tmp_path):
    blocks = {"preprocess": {"hot": {"input": "obs", "layers": []}}}
    spec = toy_spec(algorithm, obs="offset") | blocks | {"network": {"hidden": []}}
    run = train(spec, tmp_path)
    name = "q" if algorithm == "dqn" else "critic"
    kernel = next(
        x for x in arrays(run, f"network/{name}/dense0").values() if x.ndim == 2 and len(x) >= 3
    )
    policy, fixed = run.policy("last"), {} if algorithm == "dqn" else {"action": np.zeros(2)}
    values = np.array([policy.outputs(seen, **fixed)[name] for seen in (-1, 0, 1)])
    np.testing.assert_allclose(values - values[0], kernel[:3] - kernel[0], atol=1e-5)
    with pytest.raises(ValueError, match="obs is 2, outside Discrete"):
        policy.act(2)


@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_the_whole_of_an_uneven_box_is_reached(algorithm, tmp_path):
    run = train(toy_spec(algorithm, obs="uneven", act="uneven"), tmp_path, {"train.steps": 300})
    taken = np.array(toy_envs.ACTIONS)
    assert (taken.min(0) <= [0.1, -6, 2]).all()
    assert (taken.max(0) >= [0.9, 26, 2]).all()
    assert all_finite(run)


@pytest.mark.parametrize("algorithm", [x for x in OFF_POLICY if x in CONTINUOUS])
def test_replay_holds_actions_on_one_scale_during_and_after_the_warm_up(algorithm, tmp_path):
    run = train(toy_spec(algorithm, act="uneven") | {"evaluate": False}, tmp_path)
    expected = (np.array(toy_envs.ACTIONS)[:, :2] - [0.5, 10]) / [0.5, 20]
    np.testing.assert_allclose(arrays(run)["replay/action"][:, :2], expected, atol=1e-5)


@pytest.mark.parametrize("space", ["infinite", "float_max"])
@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_unbounded_actions_train_or_ask_for_bounds(algorithm, space, tmp_path):
    spec = toy_spec(algorithm, act=space)
    if algorithm in OFF_POLICY:
        assert "env.action_bounds" in refusal(spec)
        spec["env"]["action_bounds"] = [[5, -1], [6, 0]]
    assert all_finite(train(spec, tmp_path))
    taken = np.array(toy_envs.ACTIONS)
    low, high = spec["env"].get("action_bounds", [-100, 100])
    assert ((low <= taken) & (taken <= high)).all()


SHAPES = ["scalar", "matrix", "float64", "uint8", "multi_discrete", "multi_binary", "tuple"]
SHAPES += ["boxes", "nested"]
ONLY_BOXES = {"scalar", "matrix", "float64", "uint8", "boxes"}


@pytest.mark.parametrize("space", SHAPES)
@every_algorithm
def test_every_space_trains_with_fitting_actions_or_is_refused(algorithm, space, tmp_path):
    spec = toy_spec(algorithm, obs=space, act=space)
    unfit = algorithm not in CONTINUOUS or (algorithm not in DISCRETE and space not in ONLY_BOXES)
    if unfit:
        assert "algorithm.type" in refusal(spec)
        spec = toy_spec(algorithm, obs=space)
    run = train(spec, tmp_path, {"train.steps": 50})
    policy, env = run.policy(), toy_envs.Toy(**spec["env"]["kwargs"])
    assert run.summary["updates"] > 0
    assert (policy.observation_space, policy.action_space) == (
        env.observation_space,
        env.action_space,
    )
    toy_envs.require_member(env.action_space, policy.act(env.reset()[0]))


@pytest.mark.parametrize(
    ("spaces", "message"),
    [
        ({"obs": "text"}, "env.id: a Text space has no fixed size"),
        ({"obs": "ambiguous"}, "both called a.b"),
        ({"act": "hollow"}, "env.id: its action a holds no values"),
    ],
)
def test_a_space_that_cannot_be_laid_out_is_refused(spaces, message):
    assert message in refusal(toy_spec("a2c", **spaces))


@pytest.mark.parametrize(("toy", "obs"), [("Careless", "box"), ("Shuffled", "boxes")])
@every_algorithm
def test_reused_arrays_and_the_order_of_keys_change_nothing(algorithm, toy, obs, tmp_path):
    runs = [
        train(toy_spec(algorithm, name, obs=obs), tmp_path / name, {"env.copies": 2})
        for name in ("Toy", toy)
    ]
    assert not differing(*map(weights, runs))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("obs nan", "obs.b[1] is nan"),
        ("obs inf", "obs.b[1] is inf"),
        ("obs size", "obs.b does not fit its space: its shape is (3,), not (2,)"),
        ("reward nan", "the reward is nan"),
        ("reward inf", "the reward is inf"),
        ("reward size", "the reward is array([0, 0, 0]), not one number"),
        ("raise", 'raise OSError("the cable came loose")'),
    ],
)
@every_algorithm
def test_a_faulty_step_stops_the_run_and_is_named(algorithm, fault, message, tmp_path):
    spec = toy_spec(algorithm, "Faulty", fault=fault) | {"evaluate": False}
    with pytest.raises(rlgraph.RunError) as caught:
        train(spec, tmp_path)
    assert "at step 57" in str(caught.value)
    assert message in str(caught.value)
    assert all_finite(tmp_path)
    assert arrays(tmp_path)["clock/steps"] == 56


def test_a_run_goes_on_after_its_environment_failed(tmp_path):
    spec = write_spec(tmp_path / "a.yaml", toy_spec("dqn", "Faulty", fault="raise"))
    failed = command("train", spec, "--out", tmp_path / "run")
    assert failed.status == 1
    assert "toy_envs.py" in failed.err
    assert "drivers" not in failed.err
    assert "100 steps" in command("train", spec, "--out", tmp_path / "run", "--resume").out


def test_a_fault_in_evaluation_is_told_apart(tmp_path):
    spec = toy_spec("a2c", "Faulty", fault="obs nan", at=15)
    with pytest.raises(rlgraph.RunError, match=r"step 10: obs.b.*step 5 of an evaluation"):
        train(spec, tmp_path, {"train.steps": 10})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("fault", "message"), [("raise", "cable"), ("exit", "process died")])
def test_a_fault_in_a_worker_process_stops_the_run(fault, message, tmp_path):
    settings = {"env.parallel": True, "env.copies": 2, "train.steps": 200, "evaluate": False}
    with pytest.raises(rlgraph.RunError, match=f"(?s)step 113.*{message}"):
        train(toy_spec("a2c", "Faulty", fault=fault), tmp_path, settings)
    assert all_finite(tmp_path)


@every_algorithm
def test_evaluation_cuts_an_endless_episode_and_says_so(algorithm, tmp_path, caplog):
    run = train(toy_spec(algorithm, length=None), tmp_path, {"evaluate.max_steps": 25})
    assert "2 of 2 episodes were cut at 25 steps" in caplog.text
    assert run.summary["episodes_cut"] == 2
    assert (rows(run)[-1]["episodes"], rows(run)[-1]["return"]) == ("0", "")


def test_one_environment_cannot_serve_both_training_and_evaluation(tmp_path):
    spec = toy_spec("a2c") | {"env": {"id": f"{TOYS}:always_the_same", "copies": 1}}
    with pytest.raises(rlgraph.UsageError, match=r"env\.id: it gave the same environment twice"):
        train(spec, tmp_path)
