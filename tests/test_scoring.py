"""What a score says, and what it costs."""

import json
import math
from unittest import mock

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import (
    arrays,
    command,
    differing,
    every_algorithm,
    refusal,
    rewrite,
    rows,
    small_spec,
    train,
    write_spec,
)
from tests.fixtures import scored_envs
from tools.small_runs import is_discrete_only

ENVS = scored_envs.__name__


def spec_on(name, algorithm="a2c", steps=200, evaluate=None, **kwargs):
    if algorithm not in ("a2c", "ppo") and not is_discrete_only(algorithm):
        kwargs["act"] = "box"
    return {
        "env": {"id": f"{ENVS}:{name}", "kwargs": kwargs, "copies": 1},
        "network": {"hidden": [4]},
        "algorithm": algorithm,
        "train": {"steps": steps},
        "evaluate": evaluate or {},
    }


def prefer_action_1(spec, folder, by):
    """A run whose policy has that much more logit for action 1, as its only weight."""

    def biased(stored):
        weights = {k: np.zeros_like(x) for k, x in stored.items() if k.startswith("network/")}
        weights["network/actor/dense1/b"][..., 1] = by
        return stored | weights

    train(spec, folder, {"train.steps": 1, "evaluate.every": 1})
    rewrite(folder / "best.safetensors", biased)


def column(run, name):
    return [float(row[name]) for row in rows(run) if row[name]]


def evaluated_at(run):
    return [int(row["step"]) for row in rows(run) if row["eval_return"]]


def test_the_closing_score_comes_from_episodes_that_chose_nothing(tmp_path):
    scored_envs.SEEDS.clear()
    spec = spec_on("Lottery", steps=30, evaluate={"every": 10, "episodes": 40})
    result = command("train", write_spec(tmp_path / "a.yaml", spec), "--out", tmp_path / "run")
    seeds = [seed for seed in scored_envs.SEEDS if seed is not None]
    fresh = seeds[-40:]
    assert len(set(fresh) - set(seeds[:-40])) == 40
    draws = [np.random.default_rng(seed).choice([-1.0, 1.0]) for seed in fresh]
    mean, error = np.mean(draws), np.std(draws, ddof=1) / math.sqrt(40)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["score"], summary["score_stderr"]) == pytest.approx((mean, error))
    assert f"return: {mean:.5g} ± {error:.2g} (standard error) over 40 fresh episodes" in result.out


def test_the_closing_score_is_the_best_policys_and_not_the_last_ones(tmp_path):
    evaluate = {"every": 4, "episodes": 2, "metric": "info.is_success"}
    spec = spec_on("Bribe", steps=200, evaluate=evaluate)
    prefer_action_1(spec, tmp_path / "origin", by=-0.1)  # It then learns to take the bribe.
    settings = {"algorithm.learning_rate": 0.01, "train.init_from": tmp_path / "origin"}
    run = train(spec, tmp_path / "run", settings)
    assert (run.summary["score"], run.summary["final_score"]) == (1, 0)
    assert run.policy().act([0.0]) == 0 != run.policy("last").act([0.0])


def test_blackjack_is_scored_within_its_error(tmp_path):
    spec = {"env": "Blackjack-v1", "algorithm": "ppo", "train": {"steps": 2000}}
    run = train(spec, tmp_path)
    truth = rlgraph.evaluate(run, 1000)
    assert run.summary["score_stderr"] < 0.04
    assert run.summary["score"] == pytest.approx(truth.mean, abs=0.13)


def test_luck_does_not_reach_the_goal(tmp_path):
    lucky = 0
    for seed in range(3):
        spec = spec_on("Lottery", steps=2, evaluate={"stop_at": 0.08})
        run = train(spec, tmp_path / str(seed), {"train.seed": seed})
        assert not run.summary["solved"]
        lucky += column(run, "eval_episodes")[0] > 100
    assert lucky


def test_a_goal_is_confirmed_on_twenty_episodes_however_long(tmp_path):
    spec = spec_on("Scripted", steps=10**6, evaluate={"stop_at": 1}, length=1100, prize=1.0)
    run = train(spec, tmp_path, {"env.copies": 20})
    assert (run.summary["steps"], run.summary["solved"]) == (10_000, True)
    assert column(run, "eval_episodes") == [20]


@pytest.mark.parametrize("says", ["always", "at_the_end", "on_success"])
@every_algorithm
def test_success_is_a_share_of_episodes(algorithm, says, tmp_path):
    spec = spec_on("EveryFourth", algorithm, 80, {"episodes": 8}, says=says)
    run = train(spec, tmp_path, {"train.log_every": 40, "train.log_info": ["is_success"]})
    assert column(run, "success_rate") == column(run, "info.is_success") == [0.25, 0.25]
    assert column(run, "terminated") == [2, 2]
    last = rows(run)[-1]
    scored = [last[f"eval_{x}"] for x in ("success_rate", "terminated", "episodes", "length")]
    assert scored == ["0.25", "2", "8", "5"]
    assert (run.summary["success_rate"], run.summary["score_terminated"]) == (0.25, 2)


def test_success_columns_appear_with_their_first_value(tmp_path):
    spec = spec_on("EveryFourth", steps=40, evaluate={"episodes": 4}, says="on_success")
    run = train(spec, tmp_path / "late", {"train.log_every": 10})
    assert [row["success_rate"] for row in rows(run)] == ["", "0.5", "0", "0.5"]
    never = train(spec_on("Scripted", evaluate={"episodes": 1}), tmp_path / "never")
    assert not any("success" in name for name in rows(never)[0])
    assert "success_rate" not in command("eval", never.folder, "--json").out


def test_eval_gives_the_error_the_terminations_and_the_successes(tmp_path):
    train(spec_on("EveryFourth", evaluate={"episodes": 1}), tmp_path)
    line = ("eval", tmp_path, "--episodes", 8, "--set", "evaluate.metric=info.is_success")
    result = json.loads(command(*line, "--json").out)
    assert (result["mean"], result["success_rate"], result["terminated"]) == (0.25, 0.25, 2)
    assert result["stderr"] == pytest.approx(np.std([1, 1, *[0] * 6], ddof=1) / math.sqrt(8))
    assert "mean length 5, 2 terminated, 25.0% succeeded" in command(*line).out
    assert json.loads(command("eval", tmp_path, "--episodes", 1, "--json").out)["stderr"] is None


def test_a_metric_from_info_is_read_at_the_last_step(tmp_path):
    run = train(spec_on("Scripted", evaluate={"episodes": 2, "metric": "info.age"}), tmp_path)
    assert (run.summary["metric"], run.summary["score"]) == ("info.age", 5)
    assert column(run, "eval_info.age") == [5]
    with pytest.raises(rlgraph.RunError, match=r"info\.Age is missing"):
        rlgraph.evaluate(run, overrides={"evaluate.metric": "info.Age"})
    with pytest.raises(rlgraph.UsageError, match=r"evaluate\.metric: its info has no key 'age'"):
        train(small_spec("a2c"), tmp_path / "compiled", {"evaluate.metric": "info.age"})
    assert "info.KEY" in refusal(small_spec("a2c"), {"evaluate.metric": "info."})


@pytest.mark.parametrize(
    ("kwargs", "warned"),
    [
        ({"limit": 100}, True),  # Even an untrained policy gets there.
        ({"limit": 17}, False),  # Nothing tells this from hurrying to a goal.
        ({"limit": 17, "effort": 0.2}, True),
        ({"limit": 17, "success": False}, True),
        ({"limit": 100, "success": True}, False),
    ],
)
def test_a_best_policy_that_fails_soonest_is_pointed_out(kwargs, warned, tmp_path, caplog):
    spec = spec_on("Corridor", steps=1000, evaluate={"episodes": 2}, needed=10, **kwargs)
    prefer_action_1(spec, tmp_path / "origin", by=0.01)
    frozen = {"algorithm.learning_rate": 0, "train.init_from": tmp_path / "origin"}
    run = train(spec, tmp_path / "run", frozen)
    assert (run.summary["score_length"], run.summary["score_terminated"]) == (10, 2)
    assert ("fail soonest" in caplog.text) == warned


def test_long_episodes_are_scored_whole(tmp_path, caplog):
    run = train(spec_on("Scripted", length=11_000, prize=3.0), tmp_path)
    assert (run.summary["metric"], run.summary["score"]) == ("return", 3)
    assert run.summary["score_episodes"] == 2
    assert rlgraph.evaluate(run, 1).lengths == [11_000]
    longer = rlgraph.evaluate(run, 2, overrides={"env.kwargs.length": 25_000})
    assert (longer.lengths, longer.cut) == ([25_000, 25_000], 0)
    assert "cut" not in caplog.text


def test_an_endless_task_is_scored_by_step_with_one_hint(tmp_path, caplog):
    spec = spec_on("Scripted", evaluate={"every": 100, "episodes": 2}, length=None, wage=-2.0)
    run = train(spec, tmp_path)
    assert (run.summary["metric"], run.summary["score"]) == ("reward_per_step", -2)
    assert caplog.text.count("env.time_limit") == 1
    result = command("eval", tmp_path, "--episodes", 3, "--json")
    assert (json.loads(result.out)["mean"], json.loads(result.out)["cut"]) == (-2, 3)
    assert "env.time_limit" in result.err


def test_a_goal_keeps_its_unit_on_an_endless_task(tmp_path):
    spec = spec_on("Scripted", evaluate={"stop_at": -50, "episodes": 1}, length=None, wage=-2.0)
    summary = train(spec, tmp_path).summary
    assert (summary["score"], summary["solved"]) == (-20_000, False)


@mock.patch("rlgraph.training.horizon.STRETCH", 10)
@mock.patch("rlgraph.training.selection.FIRST_PATIENCE", 20)
def test_once_an_episode_ends_the_best_is_scored_by_its_return_too(tmp_path):
    """By step it had -1, which no return of -150 could beat."""
    evaluate = {"every": 100, "episodes": 1}
    run = train(spec_on("Scripted", evaluate=evaluate, length=150, wage=-1.0), tmp_path)
    assert column(run, "eval_length") == [10, 150]
    assert (run.summary["best_score"], run.summary["best_steps"]) == (-150, 200)


@pytest.mark.parametrize("length", [200, 1600, 12_000, None])
def test_by_default_evaluation_takes_about_a_fifth_of_the_steps(length, tmp_path):
    """On a compiled plant, which is quick, so the rows do the counting."""
    spec = {"env": {"id": "Pendulum-v1", "time_limit": length}, "algorithm": "a2c"}
    if length is None:
        spec = spec_on("Scripted", length=None)
    settings = {"train.steps": 200_000, "env.copies": 50, "network.hidden": [4]}
    scored_envs.STEPS[0] = 0
    run = train(spec, tmp_path, settings)
    played = np.dot(column(run, "eval_length"), column(run, "eval_episodes"))
    played += run.summary["score_length"] * run.summary["score_episodes"]
    played = played if length else scored_envs.STEPS[0] - 200_000
    assert 0.15 < played / (played + 200_000) < 0.27
    assert len(evaluated_at(run)) >= 4


def test_the_default_rule_resumes_exactly(tmp_path):
    spec = {"env": {"id": "Pendulum-v1", "time_limit": 450}, "algorithm": "a2c"}
    whole = train(spec, tmp_path / "whole", {"train.steps": 100_000})
    for steps in (10_000, 35_000, 60_000, 100_000):
        parts = train(spec, tmp_path / "parts", {"train.steps": steps}, resume=True)
    assert evaluated_at(whole) == [10_000, 40_000, 70_000, 90_000, 100_000]
    assert rows(parts) == rows(whole)
    assert not differing(arrays(parts), arrays(whole))


@pytest.mark.parametrize(
    ("evaluate", "steps", "episodes"),
    [
        ({"every": 10_000, "episodes": 30}, [10_000, 20_000, 30_000], 30),
        ({"every": 10_000}, [10_000, 20_000, 30_000], 20),
        ({"episodes": 30}, [10_000, 30_000], 30),
    ],
)
def test_what_the_spec_says_is_obeyed(evaluate, steps, episodes, tmp_path):
    spec = {"env": "Pendulum-v1", "algorithm": "a2c", "evaluate": evaluate}
    run = train(spec, tmp_path, {"train.steps": 30_000})
    assert evaluated_at(run) == steps
    assert set(column(run, "eval_episodes")) == {episodes} == {run.summary["score_episodes"]}


@every_algorithm
def test_evaluate_env_changes_only_the_scoring(algorithm, tmp_path):
    evaluate = {"episodes": 1, "env": {"kwargs": {"prize": 100.0}}}
    run = train(spec_on("Scripted", algorithm, 20, evaluate, wage=1.0), tmp_path)
    assert (column(run, "return"), column(run, "eval_return")) == ([5], [105])
    assert run.summary["score"] == rlgraph.evaluate(run, 1).mean == 105


def test_eval_applies_its_settings_over_evaluate_env(tmp_path):
    evaluate = {"episodes": 1, "env": {"kwargs": {"prize": 100.0}}}
    run = train(spec_on("Scripted", evaluate=evaluate, wage=1.0), tmp_path / "run")
    for overrides, score in (
        ({"env.kwargs.prize": 7.0}, 12),
        ({"env.kwargs.wage": 2.0}, 110),
        ({"evaluate.env": None}, 5),
        ({"evaluate.env.time_limit": 3}, 3),
    ):
        assert rlgraph.evaluate(run, 1, overrides=overrides).mean == score
    again = train(run.folder / "spec.yaml", tmp_path / "again")
    assert again.spec == run.spec


def test_evaluate_env_may_be_another_id_with_its_own_time_limit(tmp_path):
    spec = spec_on("Scripted", evaluate={"episodes": 1, "env": "test.py:make"})
    (tmp_path / "test.py").write_text(
        f"import gymnasium, {ENVS} as envs\n"
        "def make(): return gymnasium.wrappers.TimeLimit(envs.Scripted(length=9, wage=1.0), 7)"
    )
    run = train(write_spec(tmp_path / "a.yaml", spec), tmp_path / "run")
    assert run.summary["score"] == rlgraph.evaluate(run, 1).mean == 7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("{kwargs: {gravity: 1}}", "evaluate.env.kwargs"),
        ("CartPole-v1", "evaluate.env: this environment's spaces do not fit"),
        ("{copies: 2}", "evaluate.env.copies: unknown key; only id"),
        ("[1]", "evaluate.env.id: expected a name"),
    ],
)
def test_a_bad_evaluate_env_is_refused_with_its_line(changes, message, tmp_path):
    text = f"env: Pendulum-v1\nalgorithm: a2c\nevaluate:\n  env: {changes}\n"
    result = command("train", write_spec(tmp_path / "a.yaml", text), "--out", tmp_path / "run")
    assert result.status == 2
    assert f"a.yaml:4: {message}" in result.err
    assert not (tmp_path / "run").exists()
