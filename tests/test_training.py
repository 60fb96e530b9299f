"""Budgets, evaluation, the run folder, and the ways to bring an environment."""

import json
import shutil

import numpy as np
import pytest

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from tests.faults.fault_support import (
    FIXTURES,
    TOYS,
    arrays,
    differing,
    every_algorithm,
    files,
    rows,
    small_spec,
    toy_spec,
    train,
    weights,
    write_spec,
)

WALK = FIXTURES / "compiled_walk.py"


def steps_with(run, column):
    return [int(row["step"]) for row in rows(run) if row[column]]


def test_the_run_folder(tmp_path):
    run = rlgraph.train(small_spec("dqn"), tmp_path)
    written = {name for name, content in files(run).items() if content}
    assert written == {
        *("spec.yaml", "metrics.csv", "summary.json", "diagram.mmd", "curves.png"),
        *("last.safetensors", "best.safetensors"),
    }
    assert json.loads((tmp_path / "summary.json").read_text()) == run.summary
    assert (run.summary["steps"], run.summary["updates"]) == (300, (300 - 30) // 3)
    assert steps_with(run, "step") == [130, 260, 300]
    assert steps_with(run, "eval_return") == [300]


@every_algorithm
def test_budgets_and_intervals_in_episodes(algorithm, tmp_path):
    settings = {"train.episodes": 7, "evaluate.every.episodes": 3, "train.log_every.episodes": 2}
    run = train(toy_spec(algorithm), tmp_path, settings)
    assert (run.summary["steps"], run.summary["episodes"]) == (70, 7)
    assert steps_with(run, "step") == [20, 30, 40, 60, 70]
    assert steps_with(run, "eval_return") == [30, 60, 70]


@pytest.mark.parametrize("copies", [1, 3, 4])
def test_evaluations_do_not_depend_on_the_copies(copies, tmp_path):
    run = train(small_spec("a2c", 1200), tmp_path, {"env.copies": copies, "evaluate.every": 100})
    assert [step // 100 for step in steps_with(run, "eval_return")] == list(range(1, 13))


@pytest.mark.parametrize("metric", ["return", "reward_per_step"])
def test_best_and_stop_at_follow_the_metric(metric, tmp_path):
    spec = toy_spec("a2c") | {"evaluate": {"every": 50, "episodes": 2, "metric": metric}}
    whole = train(spec, tmp_path / "whole", {"train.steps": 600})
    scores = {int(x["step"]): float(x[f"eval_{metric}"]) for x in rows(whole) if x["eval_return"]}
    assert whole.summary["best_score"] == pytest.approx(max(scores.values()))
    assert scores[whole.summary["best_steps"]] == max(scores.values())

    goal = {"train.steps": 600, "evaluate.stop_at": scores[200] - 1e-6}
    first = next(step for step, score in scores.items() if score >= scores[200])
    for _ in range(2):  # Resuming a solved run trains no further.
        stopped = train(spec, tmp_path / "stopped", goal, resume=True)
        assert (stopped.summary["steps"], stopped.summary["solved"]) == (first, True)
    assert not differing(weights(stopped), weights(stopped, "best"))


def test_the_best_checkpoint_holds_the_weights_of_its_step(tmp_path):
    run = train(small_spec("dqn", 900), tmp_path / "long", {"evaluate.every": 100})
    then = train(small_spec("dqn", run.summary["best_steps"]), tmp_path / "short")
    assert not differing(weights(run, "best"), weights(then))


def test_a_best_policy_is_scored_again_when_the_scoring_changes(tmp_path):
    spec = toy_spec("a2c", "Generous")
    assert train(spec, tmp_path).summary["best_score"] == 55_000
    more = {"train.steps": 200, "evaluate.metric": "reward_per_step"}
    summary = train(spec, tmp_path, more, resume=True).summary
    assert (summary["best_score"], summary["best_steps"]) == (5500, 200)


def test_without_evaluation_best_means_last(tmp_path):
    train(toy_spec("a2c"), tmp_path)
    run = train(toy_spec("a2c"), tmp_path, {"evaluate": False, "train.steps": 200}, resume=True)
    assert run.policy("best").act([0, 1]).tolist() == run.policy("last").act([0, 1]).tolist()
    assert (tmp_path / "best-until-100.safetensors").exists()


def test_a_continuing_task_is_scored_by_its_reward_per_step(tmp_path):
    settings = {"algorithm": {"type": "td_ac", "average_reward_rate": 0.1}, "evaluate.max_steps": 9}
    run = train(toy_spec("td_ac", "Generous", length=None), tmp_path, settings)
    assert (run.summary["metric"], run.summary["best_score"]) == ("reward_per_step", 5000)
    assert rows(run)[-1]["reward_per_step"] == "50500"


@every_algorithm
def test_worker_processes_give_the_same_run(algorithm, tmp_path):
    settings = {"env.copies": 2, "env.time_limit": 7, "train.log_info": ["age"]}
    here, there = (
        train(toy_spec(algorithm), tmp_path / str(x), settings | {"env.parallel": x})
        for x in (False, True)
    )
    assert not differing(arrays(here), arrays(there))


def test_copies_in_workers_end_their_episodes_apart(tmp_path):
    settings = {"env.compiled": False, "env.copies": 3}
    here, *elsewhere = (
        train(small_spec("dqn"), tmp_path / str(x), settings | {"env.parallel": x})
        for x in (False, 1, 2, 5)
    )
    assert not any(differing(arrays(here), arrays(there)) for there in elsewhere)


def test_wrappers_apply_innermost_first(tmp_path):
    add = {"id": f"{TOYS}:AddReward", "kwargs": {"amount": 2}}
    clip = {"id": "ClipReward", "kwargs": {"max_reward": 1}}
    for wrappers, score in (([add, clip], 10), ([clip, add], 30)):
        run = train(toy_spec("a2c", "Generous"), tmp_path / str(score), {"env.wrappers": wrappers})
        assert float(rows(run)[0]["return"]) == rlgraph.evaluate(run, 1).mean == score


@pytest.mark.parametrize(
    ("settings", "compiled"),
    [
        ({}, True),
        ({"env.compiled": False}, False),
        ({"env.kwargs.g": 1}, False),
        ({"env.wrappers": ["ClipAction"]}, False),
    ],
)
def test_a_compiled_equivalent_stands_in_only_where_it_cannot_differ(settings, compiled, tmp_path):
    run = train(small_spec("a2c"), tmp_path, settings)
    assert run.summary["compiled_environment"] == compiled
    assert rows(run)[0]["length"] == "37"


def test_a_file_is_found_beside_the_spec_and_from_the_run(tmp_path, monkeypatch):
    (folder := tmp_path / "my project").mkdir()
    shutil.copy(FIXTURES / "toy_envs.py", folder / "mine.py")
    write_spec(folder / "a.yaml", toy_spec("a2c") | {"env": "mine.py:Generous"})
    monkeypatch.chdir(tmp_path)
    train("my project/a.yaml", "run")
    monkeypatch.chdir(tmp_path / "run")
    assert rlgraph.evaluate(".", 1).mean == 55_000


def test_a_mistake_in_a_users_file_points_at_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("def make():\n    return 1 / 0\n")
    with pytest.raises(rlgraph.UsageError, match=r"(?s)a.yaml:1: env.id: ZeroD.*py., line 2"):
        compile_spec(write_spec(tmp_path / "a.yaml", "env: mine.py:make\nalgorithm: a2c"))


def test_a_users_compiled_environment_learns_as_its_plain_python_does(tmp_path):
    spec = small_spec("a2c", 40) | {"env": {"id": f"{WALK}:make", "copies": 1}}
    fast, plain = (
        train(spec, tmp_path / str(x), {"env.compiled": x, "train.steps": 28})
        for x in (True, False)
    )
    assert (fast.summary["compiled_environment"], plain.summary["compiled_environment"]) == (1, 0)
    for name, array in weights(fast).items():
        np.testing.assert_allclose(array, weights(plain)[name], atol=1e-5)


def test_an_error_inside_the_compiled_loop_points_at_the_users_line(tmp_path):
    env = {"id": f"{WALK}:make", "kwargs": {"fails_at": 4}, "copies": 1}
    with pytest.raises(rlgraph.RunError, match=r"(?s)step 4: .*compiled_walk.py.*# out of bounds"):
        train(small_spec("a2c") | {"env": env}, tmp_path)


@pytest.mark.parametrize("env", [f"{TOYS}:Toy", f"{WALK}:make"], ids=["python", "compiled"])
def test_info_keys_are_averaged_in_each_row(env, tmp_path):
    spec = toy_spec("a2c") | {"env": {"id": env, "copies": 2, "time_limit": 4}}
    run = train(
        spec, tmp_path, {"train.log_info": ["age"], "train.log_every": 4, "train.steps": 12}
    )
    assert [row["info.age"] for row in rows(run)] == ["1.5", "3.5", "1.5"]


def test_an_info_key_that_never_comes_is_warned_of(tmp_path, caplog):
    run = train(toy_spec("a2c"), tmp_path, {"train.log_info": ["speed"]})
    assert rows(run)[-1]["info.speed"] == ""
    assert "never held 'speed'" in caplog.text


def test_a_run_that_ends_in_its_warm_up_is_warned_of(tmp_path, caplog):
    train(small_spec("dqn", 20), tmp_path)
    assert "nothing was learned" in caplog.text


FROZEN = {"algorithm.learning_rate": 0, "train.seed": 1, "train.steps": 2}


@every_algorithm
def test_init_from_takes_weights_and_statistics_and_no_more(algorithm, tmp_path):
    origin = train(small_spec(algorithm), tmp_path / "origin")
    run = train(small_spec(algorithm), tmp_path / "run", FROZEN | {"train.init_from": origin})
    learned = arrays(run, ("network/", "twin/"))
    assert not differing(learned, arrays(origin, ("network/", "twin/"), "best"))
    assert arrays(run)["preprocess/recent/normalize0/count"] == 300  # held still at first
    assert run.summary["steps"] == 2
    for name, target in arrays(run, "target/").items():
        np.testing.assert_array_equal(target, learned[name.removeprefix("target/")])


def test_init_from_matches_blocks_by_name(tmp_path):
    def spec(algorithm, width, **heads):
        trunk = {"input": "obs", "layers": [{"dense": width}]}
        heads = {name: {"input": "trunk", "layers": layers} for name, layers in heads.items()}
        network = {"preprocess": {}, "network": {"trunk": trunk, **heads}}
        return toy_spec(algorithm, act="discrete") | network

    origin = train(spec("dqn", 4, q=[{"dense": 3}]), tmp_path / "origin")
    heads = {"actor": [{"dense": 3}, "softmax"], "critic": [{"dense": 1}]}
    settings = FROZEN | {"train.init_from": origin}
    run = train(spec("ppo", 4, **heads), tmp_path / "run", settings)
    assert not differing(arrays(run, "network/trunk"), arrays(origin, "network/trunk"))
    with pytest.raises(rlgraph.UsageError, match=r"\[2, 4\] there and \[2, 5\] here"):
        train(spec("ppo", 5, **heads), tmp_path / "wider", settings)
