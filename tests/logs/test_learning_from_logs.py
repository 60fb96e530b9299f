"""From a log to a replay, and from there to a policy."""

import shutil

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import rlgraph
from rlgraph.compiler import feed
from tests.faults.fault_support import arrays, differing, refusal, rows, train
from tests.logs.log_support import ENV, INTEGRAL, fed, logged, spec_for, table


def test_the_replay_holds_the_logs_steps_with_their_memories(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "CHUNK", 100)
    log = table()
    network = {"hidden": [4], "input": ["all", "previous_action"]}
    spec = spec_for(tmp_path, log, "iql", preprocess=INTEGRAL, network=network, evaluate=False)
    steps, variables = fed(spec)
    known = log.run == log.run.shift(-1)  # An episode's last row only shows what came next.
    integral, by_run = log.groupby("run").error.cumsum(), log.groupby("run")
    wanted = {
        "obs": log[["error", "setpoint"]],
        "next obs": log[["error", "setpoint"]].shift(-1),
        "action": log.u / 2,
        "reward": log.r,
        "memory/integral/integrate0": integral,
        "next memory/integral/integrate0": integral.shift(-1),
        "memory/previous_action": by_run.u.shift(fill_value=0) / 2,
        "first": by_run.cumcount() == 0,
    }
    for name, column in wanted.items():
        np.testing.assert_allclose(
            steps[name], pd.DataFrame(column)[known].astype(float), atol=1e-5
        )
    assert steps["alive"].all() and variables["clock/steps"] == 0
    mean = variables["preprocess/all/normalize0/mean"]
    assert mean[0, 1] == pytest.approx(log.setpoint[known].mean())


@pytest.mark.parametrize("copies", [1, 4, 9])
def test_a_log_fills_an_off_policy_replay_in_whole_episodes(tmp_path, copies):
    log, algorithm = table(), {"type": "td3", "buffer_size": 500}
    spec = spec_for(tmp_path, log, algorithm, env=ENV | {"copies": copies}, train={"steps": 36})
    steps, _ = fed(spec)
    pairs = np.column_stack([log.error, log.error.shift(-1)])[log.run == log.run.shift(-1)]
    stored = np.column_stack([steps["obs"][:, 0], steps["next obs"][:, 0]])
    assert set(map(tuple, stored)) == set(map(tuple, pairs.astype(np.float32)))
    assert steps["first"][:copies].all()
    run = train(spec, tmp_path / "run")
    assert (run.summary["steps"], run.summary["updates"]) == (36, 36)
    assert arrays(run)["replay/size"] == len(stored) + 36


def test_held_out_steps_are_whole_episodes_or_the_end_of_a_long_one(tmp_path):
    log = table(30, 10)
    found = logged(spec_for(tmp_path, log))
    assert log.run[found.steps[-found.held_out :]].value_counts().tolist() == [10] * 3
    assert sorted(found.steps) == list(range(300))
    found = logged(spec_for(tmp_path, log, data={"episode": None}))
    assert found.held_out == 30 and found.steps.tolist() == list(range(300))


@pytest.mark.parametrize("network", [{"hidden": [8]}, {"hidden": [8], "memory": {"gru": 4}}])
def test_the_fit_is_the_policys_error_on_held_out_episodes(tmp_path, network):
    log = table(20, 20)
    spec = spec_for(tmp_path, log, {"type": "bc", "batch_size": 32}, network=network)
    spec["data"]["action_bounds"] = [-20, 20]  # so wide that clipping plays no part
    run, found = train(spec, tmp_path / "run"), logged(spec)
    policy, errors = run.policy(), []
    for _, episode in log.iloc[found.steps[-found.held_out :]].groupby("run"):
        policy.reset()
        actions = [policy.act(x)[0] for x in episode[["error", "setpoint"]].to_numpy()]
        errors.append(np.square((actions - episode.u) / 20).mean())
    assert run.summary["score"] == pytest.approx(-np.mean(errors), rel=1e-4)
    assert rlgraph.evaluate(run).mean == pytest.approx(run.summary["score"], rel=1e-4)


def test_held_out_episodes_choose_a_policy_from_before_it_overfits(tmp_path):
    noise = table(20, 5).assign(u=np.random.default_rng(1).uniform(-2, 2, 100))
    sections = {"network": {"hidden": [64, 64]}, "train": {"updates": 600}}
    spec = spec_for(tmp_path, noise, {"type": "bc", "batch_size": 32}, **sections)
    summary = train(spec, tmp_path / "run", {"evaluate.every": 50}).summary
    assert summary["best_steps"] <= 200 and summary["best_score"] > 0.8 * summary["final_score"]


def test_bc_clones_a_controller_with_an_integral_and_saturation(tmp_path):
    sections = {"preprocess": INTEGRAL, "network": {"hidden": [32]}, "train": {"updates": 2000}}
    spec = spec_for(tmp_path, table(100), {"type": "bc", "batch_size": 64}, **sections)
    policy, unseen = train(spec, tmp_path / "run").policy(), table(1, seed=1)
    actions = [policy.act(x)[0] for x in unseen[["error", "setpoint"]].to_numpy()]
    np.testing.assert_allclose(actions, unseen.u, atol=0.1)


def test_bc_recovers_a_noisy_policy_from_its_clipped_actions(tmp_path):
    """The mean of these actions is only 0.61."""
    log = table(50, 100).assign(u=np.random.default_rng(1).normal(0.8, 0.7, 5000).clip(-1, 1))
    spec = spec_for(tmp_path, log, data={"action_bounds": [-1, 1]}, evaluate=False)
    policy = train(spec, tmp_path / "run", {"train.updates": 1500}).policy()
    assert policy.act([0, 1500])[0] == pytest.approx(0.8, abs=0.07)
    samples = policy.act_batch(np.tile([0, 1500], (2000, 1)), sample=True)
    assert (samples.mean(), samples.std()) == pytest.approx((log.u.mean(), log.u.std()), abs=0.05)


@pytest.mark.parametrize("discrete", [False, True])
def test_iql_finds_the_first_step_of_a_better_path_and_bc_does_not(tmp_path, discrete):
    """The rarer first action costs 1, and leads to a state that pays 3."""
    rare = np.random.default_rng(0).random(400) < 0.3
    log = pd.DataFrame(
        {
            "obs": np.column_stack([0 * rare, 1 + rare]).ravel(),
            "action": np.column_stack([rare, 0 * rare]).ravel(),
            "reward": np.column_stack([-1 * rare, 3 * rare]).ravel(),
            "terminated": np.tile([0, 1], 400),
        }
    )
    log.to_csv(tmp_path / "log.csv", index=False)
    data = {"path": tmp_path / "log.csv"} | (
        {"actions": 2} if discrete else {"action_bounds": [-1, 2]}
    )
    spec = {"data": data, "network": {"hidden": [16]}, "train": {"updates": 1000}}
    for name, best in {"bc": 0 if discrete else rare.mean(), "iql": 1}.items():
        run = train(spec | {"algorithm": {"type": name, "batch_size": 64}}, tmp_path / name)
        assert np.ravel(run.policy().act([0.0]))[0] == pytest.approx(best, abs=0.12)


@pytest.mark.parametrize(
    "sections",
    [
        {"algorithm": {"type": "bc", "batch_size": 16}, "env": ENV},
        {"algorithm": {"type": "iql", "batch_size": 16, "n_steps": 3}, "preprocess": INTEGRAL},
        {"algorithm": {"type": "iql", "batch_size": 64}, "network": {"memory": {"gru": 3}}},
    ],
    ids=["env", "held out", "recurrent"],
)
def test_a_run_resumes_exactly_without_holding_the_log(tmp_path, sections):
    spec = spec_for(tmp_path, table(3, 100), evaluate={"every": 20}, **sections)
    whole = train(spec, tmp_path / "whole")
    train(spec, tmp_path / "parts", {"train.updates": 40})
    parts = train(spec, tmp_path / "parts", resume=True)
    for which in ("last", "best"):
        assert not differing(arrays(whole, which=which), arrays(parts, which=which))
    assert rows(whole) == rows(parts)
    assert not arrays(whole, ("replay/obs/obs", "replay/action"))


def test_resuming_needs_the_logs_values_and_not_its_file(tmp_path):
    run = train(spec_for(tmp_path), tmp_path / "run")
    longer = {"train.updates": 80}
    with pytest.raises(rlgraph.UsageError, match="the log has changed"):
        train(spec_for(tmp_path, table(7)), run, longer, resume=True)
    (tmp_path / "log.csv").unlink()
    assert rlgraph.load(run).action_space == spaces.Box(-2, 2, (1,))
    assert rlgraph.evaluate(run, 2, overrides={"env": ENV}).lengths == [20, 20]
    (other := tmp_path / "other").mkdir()
    spec = spec_for(other, table().to_csv(sep=";", decimal=","))
    assert train(spec, run, longer, resume=True).summary["updates"] == 80


def test_a_project_moves_with_its_log(tmp_path):
    (project := tmp_path / "project").mkdir()
    train(spec_for(project), project / "run")
    moved = shutil.move(project, tmp_path / "moved") / "run"
    assert rlgraph.evaluate(moved).metric == "fit"
    assert (
        train(moved / "spec.yaml", moved, {"train.updates": 70}, resume=True).summary["steps"] == 70
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "td3"}, "env: missing; give a name; only bc and iql learn from data alone"),
        ({"algorithm": "ppo", "env": ENV}, "clone the log with bc"),
        ({"algorithm": "td3", "env": ENV}, "train.updates: not for this algorithm"),
        ({"data": None, "env": ENV}, "data: missing"),
        ({"train": {"episodes": 3}}, "train.episodes: not for this algorithm"),
        ({"evaluate": {"episodes": 3}}, "evaluate.episodes: it needs env"),
    ],
)
def test_a_spec_must_have_what_its_algorithm_learns_from(tmp_path, changes, message):
    assert message in refusal(spec_for(tmp_path) | changes)


def test_a_log_must_fit_its_environment_and_its_replay(tmp_path):
    def problem(**sections):
        with pytest.raises(rlgraph.UsageError) as caught:
            rlgraph.check(spec_for(tmp_path, **{"env": ENV, "train": {}} | sections))
        return str(caught.value)

    assert "needs 3 columns, not these 2" in problem(env="Pendulum-v1")
    assert "data.action_bounds: the actions are Box" in problem(data={"action_bounds": [-3, 3]})
    assert "the log has 114 steps" in problem(algorithm={"type": "sac", "buffer_size": 100})


def test_a_clone_is_told_how_to_ignore_a_plants_further_keys(tmp_path):
    run = train(spec_for(tmp_path, data={"obs": {"error": "error"}}), tmp_path / "run")
    env = ENV | {"kwargs": ENV["kwargs"] | {"dict_observation": True}}
    with pytest.raises(rlgraph.UsageError, match=r"leave out .*target with the wrapper FilterObs"):
        rlgraph.evaluate(run, 1, overrides={"env": env})
    env["wrappers"] = [{"id": "FilterObservation", "kwargs": {"filter_keys": ["error"]}}]
    assert rlgraph.evaluate(run, 1, overrides={"env": env}).lengths == [20]
