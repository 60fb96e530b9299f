"""Environments as people write them: they train where the meaning is clear, or are explained."""

import multiprocessing
import os
import random
from contextlib import closing
from dataclasses import replace
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.envs import conformance
from rlgraph.training.evaluation import Evaluator
from rlgraph.views.episode import Episode
from tests.faults.fault_support import (
    CONTINUOUS,
    DISCRETE,
    FIXTURES,
    command,
    differing,
    every_algorithm,
    finish,
    python,
    refusal,
    rows,
    train,
    weights,
    write_spec,
)
from tests.fixtures import habits
from tools.small_runs import is_discrete_only, small_spec

HABITS = "tests.fixtures.habits"


@pytest.fixture(autouse=True)
def forget():
    habits.SEEN.clear()


def on(env, algorithm="a2c", **settings):
    return small_spec(algorithm) | {"env": {"id": env, **settings}, "train": {"steps": 100}}


def habit(name, algorithm="a2c", /, **kwargs):
    kwargs |= {"discrete": True} if algorithm == "dqn" else {}
    return on(f"{HABITS}:{name}", algorithm, kwargs=kwargs, copies=1)


def played(run, **options):
    episode = Episode(run, **options)
    with closing(episode.experiment.environment.make()) as env:
        return list(episode.steps(env))


# Global generators.


@every_algorithm
def test_global_generators_give_one_result_however_often_it_is_evaluated(algorithm, tmp_path):
    runs = []
    for n, evaluate in enumerate([False, {"every": 10, "episodes": 2}]):
        np.random.seed(n), random.seed(n)
        np.random.randn()  # It keeps a second number in reserve.
        runs.append(train(habit("Dice", algorithm) | {"evaluate": evaluate}, tmp_path / str(n)))
        untouched = np.random.RandomState(n)
        assert np.random.randn(2).tolist() == untouched.randn(3)[1:].tolist()
        assert random.random() == random.Random(n).random()
    assert not differing(*map(weights, runs))


def test_eval_and_play_repeat_with_global_generators(tmp_path):
    run = train(habit("Dice"), tmp_path)
    returns = rlgraph.evaluate(run, episodes=3).returns
    assert len(set(returns)) == 3
    assert rlgraph.evaluate(run, episodes=2, seed=1).returns == returns[1:]
    assert sum(step.reward for step in played(run, seed=2)) == pytest.approx(returns[2])


@pytest.mark.parametrize("parallel", [False, True])
def test_copies_draw_differently_and_runs_alike(parallel, tmp_path):
    logs = []
    for name in "ab":
        (folder := tmp_path / f"log_{name}").mkdir()
        settings = {"env.copies": 3, "env.parallel": parallel, "evaluate": False}
        train(habit("Dice", log=str(folder)), tmp_path / name, settings)
        logs.append(sorted(file.read_text() for file in folder.iterdir()))
    assert logs[0] == logs[1]
    first_draws = np.array([text.splitlines()[0].split() for text in logs[0]])
    assert [len(set(source)) for source in first_draws.T] == [3] * 5


# Masks.


@pytest.mark.parametrize("algorithm", DISCRETE)
def test_a_mask_method_is_used_and_the_policy_asks_for_the_mask(algorithm, tmp_path):
    run = train(on(f"{HABITS}:wrapped_shelf", algorithm), tmp_path)
    rlgraph.evaluate(run, episodes=2), played(run)
    assert habits.SEEN and all(habits.SEEN)
    policy = rlgraph.load(run)
    assert [policy.act([0], mask=habits.only(6, i)) for i in range(6)] == list(range(6))
    with pytest.raises(ValueError, match="mask="):
        policy.act([0])


def test_a_mask_method_can_be_ignored(tmp_path):
    run = train(habit("Shelf"), tmp_path, {"env.action_mask": False})
    assert not all(habits.SEEN)
    assert rlgraph.load(run).act([0]) in range(6)
    assert len(rlgraph.evaluate(run, episodes=1).returns) == 1
    assert "has no action_masks" in refusal(on("CartPole-v1", action_mask=True))


@pytest.mark.parametrize("source", [None, "info.legal"])
@pytest.mark.parametrize("form", habits.MASKED)
def test_a_nested_mask_allows_what_it_does_in_gymnasium(form, source, tmp_path):
    space, mask = habits.MASKED[form]
    run = train(habit("Nested", form=form), tmp_path, {"env.action_mask": source})
    allowed = gymnasium.spaces.flatten(space, space.sample(mask))
    for action in [*habits.SEEN, rlgraph.load(run).act([0], mask=mask)]:
        assert data_equivalence(gymnasium.spaces.flatten(space, action), allowed)


def test_an_observation_may_hold_a_dict_of_masks(tmp_path):
    train(habit("ObservedMasks"), tmp_path, {"env.action_mask": "legal"})
    assert habits.SEEN and all(habits.SEEN)


# Wrappers.


@pytest.mark.parametrize(
    ("wrapper", "instead"),
    [("NormalizeObservation", "`normalize`"), ("NormalizeReward", "normalize_reward")],
)
def test_a_wrapper_with_statistics_is_refused_wherever_it_is(wrapper, instead):
    hidden = refusal(habit("normalized", wrapper=wrapper))
    listed = refusal(on("Pendulum-v1", wrappers=[wrapper, "ClipAction"]))
    assert f"env.id: the wrapper {wrapper}" in hidden and instead in hidden
    assert f"env.wrappers.0: the wrapper {wrapper}" in listed and instead in listed
    compile_spec(habit("normalized", wrapper=wrapper, frozen=True))


def test_a_run_that_has_such_a_wrapper_still_loads_and_exports(tmp_path):
    with mock.patch.dict(conformance.STATISTICS, clear=True):
        run = train(habit("normalized"), tmp_path / "run")
    assert rlgraph.load(run).act([0.0]).shape == (1,)
    assert command("export", run.folder, "-o", tmp_path / "policy.py").status == 0


def test_gymnasiums_wrappers_get_tuples_and_arrays_for_lists():
    wrappers = [
        {"id": "RescaleAction", "kwargs": {"min_action": [0], "max_action": [5]}},
        {"id": "ReshapeObservation", "kwargs": {"shape": [3, 1]}},
    ]
    interface = compile_spec(on("Pendulum-v1", wrappers=wrappers)).interface
    assert (interface.observation_space.shape, interface.action_space.high) == ((3, 1), 5)


@pytest.mark.parametrize(
    ("env", "own"),
    [("rlgraph/WindyCartPole-v0", 500), (f"{FIXTURES / 'compiled_walk.py'}:make", 30)],
    ids=["built in", "own"],
)
def test_a_wrapper_sees_a_compiled_environments_time_limit(env, own):
    for limit in (None, 700):
        spec = on(env, wrappers=["TimeAwareObservation"], time_limit=limit)
        assert compile_spec(spec).interface.observation_space.high[-1] == (limit or own)
    made = gymnasium.make("rlgraph/DCMotor-v0")
    assert gymnasium.wrappers.TimeAwareObservation(made).max_timesteps == 240


# Registrations and time limits.


@pytest.mark.parametrize(
    "edit",
    [
        {"kwargs": {"g": 1.0}},
        {"entry_point": lambda: gymnasium.envs.classic_control.PendulumEnv(g=1.0)},
        {"max_episode_steps": 7},
    ],
    ids=["kwargs", "entry point", "limit"],
)
def test_an_edited_registration_gives_what_gymnasium_makes(edit, monkeypatch):
    monkeypatch.setitem(
        gymnasium.registry, "Pendulum-v1", replace(gymnasium.spec("Pendulum-v1"), **edit)
    )
    with closing(Evaluator(compile_spec(on("Pendulum-v1")), sample=False)) as evaluator:
        if "max_episode_steps" in edit:
            assert evaluator.run([0]).lengths == [7]
        else:
            assert [env.unwrapped.g for env in evaluator.driver.envs] == [1.0]


@pytest.mark.parametrize("env", ["Pendulum-v1", "rlgraph/DCMotor-v0"])
def test_max_episode_steps_applies_in_training_and_in_eval(env, tmp_path):
    run = train(on(env, kwargs={"max_episode_steps": 10}, copies=1), tmp_path)
    assert run.summary["episodes"] == 10
    for limit in (4, 300):
        scores = rlgraph.evaluate(run, 1, overrides={"env.kwargs.max_episode_steps": limit})
        assert scores.lengths == [limit]


@pytest.mark.parametrize("algorithm", ["a2c", "dqn", "sac"])
def test_plain_python_repeats_the_compiled_run(algorithm, tmp_path):
    kwargs = {"discrete": is_discrete_only(algorithm)}
    spec = on(f"{FIXTURES / 'compiled_walk.py'}:make", algorithm, kwargs=kwargs, copies=2)
    runs = [
        train(spec, tmp_path / str(x), {"env.compiled": x, "train.steps": 300})
        for x in (True, False)
    ]
    assert runs[0].summary["episodes"] >= 8
    assert not differing(*map(weights, runs))


# Observations and actions.


@every_algorithm
def test_the_last_observation_may_be_none(algorithm, tmp_path):
    run = train(habit("Vanishing", algorithm), tmp_path)
    assert rlgraph.evaluate(run, episodes=1).lengths == [len(played(run))] == [5]


def test_no_other_observation_may_be_none(tmp_path):
    with pytest.raises(rlgraph.RunError, match="step 3: the observation is None"):
        train(habit("Vanishing", at=3), tmp_path)


@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_a_box_of_integers_gets_every_integer(algorithm, tmp_path):
    run = train(habit("Orders", algorithm), tmp_path, {"train.steps": 300})
    assert {tuple(x) for x in habits.SEEN} == {(-1, 10), (0, 10), (1, 10), (2, 10)}
    assert habits.Orders().action_space.contains(rlgraph.load(run).act([0]))


def test_text_is_left_unread_and_keys_may_be_of_any_kind(tmp_path):
    spec = habit("Keyed")
    run, env = train(spec, tmp_path), habits.Keyed()
    action = rlgraph.load(run).act(env.reset()[0])
    assert action.keys() == {np.int64(7), "RED", habits.Side.LEFT, habits.Word.UP}
    assert len(played(run)) == 5
    assert train(spec, tmp_path, {"train.steps": 200}, resume=True).summary["steps"] == 200


@pytest.mark.parametrize("name", ["Keyed", "Narrow"])
def test_eval_gives_no_false_warning(name, tmp_path):
    result = command("eval", train(habit(name), tmp_path).folder, "--episodes", 1)
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize("parallel", [False, True])
def test_success_is_read_at_an_episodes_end_only(parallel, tmp_path):
    spec = habit("Succeeding") | {"evaluate": False}
    run = train(spec, tmp_path, {"env.copies": 2, "env.parallel": parallel})
    assert float(rows(run)[-1]["success_rate"]) == 1


def test_play_leaves_the_environment_as_its_episode_ended(tmp_path):
    episode = Episode(train(habit("Counter"), tmp_path))
    env = episode.experiment.environment.make()
    assert [env.age for _ in episode.steps(env)] == [1, 2, 3, 4, 5]


# Refusals.


def test_check_neither_resets_nor_steps(tmp_path):
    spec = write_spec(tmp_path / "a.yaml", habit("Untouchable", discrete=True))
    assert command("check", spec).status == 0


@pytest.mark.parametrize("limit", [None, 9])
@pytest.mark.parametrize("name", ["Unseeded", "WithoutInfo", "FourValues"])
def test_the_old_api_gets_one_message_with_the_whole_mend(name, limit, tmp_path):
    expected = rlgraph.UsageError if name == "Unseeded" else rlgraph.RunError
    with pytest.raises(expected, match=r"old Gym API.*seed=None.*terminated, truncated"):
        train(habit(name), tmp_path, {"env.time_limit": limit})


@pytest.mark.parametrize(
    ("base", "named"),
    [("gym.core", "old package gym"), ("pettingzoo.utils.env", "PettingZoo game")],
)
def test_another_librarys_environment_is_named(base, named, monkeypatch):
    game = type("Game", (type("Env", (), {"__module__": base}),), {})
    monkeypatch.setattr(habits, "Game", game, raising=False)
    monkeypatch.setitem(gymnasium.registry, "Game-v0", EnvSpec("Game-v0", game))
    assert named in refusal(habit("Game"))
    assert named in refusal(on("Game-v0"))


@pytest.mark.parametrize(
    "settings",
    [{}, {"env.copies": 2, "evaluate": False}, {"env.copies": 2, "env.parallel": True}],
    ids=["evaluator", "copy", "worker"],
)
def test_a_second_instance_that_cannot_be_made_is_explained(settings, tmp_path):
    spec = habit("Exclusive", lock=str(tmp_path / "port"))
    with pytest.raises(rlgraph.UsageError, match=r"(?s)second.*env.copies: 1 and evaluate: false"):
        train(spec, tmp_path / "run", settings)
    assert train(spec, tmp_path / "run", {"evaluate": False}).summary["steps"] == 100


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": "Gridmaze-Small-v0"}, "write gridmaze:Gridmaze-Small-v0"),
        ({"id": "Elsewhere/Small-v0"}, "write PACKAGE:Elsewhere/Small-v0"),
        ({"id": f"{HABITS}.Counter"}, f"write {HABITS}:Counter"),
        ({"id": "CartPole-v1", "wrappers": ["my.wrappers.Noisy"]}, "write my.wrappers:Noisy"),
        (
            {"id": "Pendulum-v1", "kwargs": {"mass": 1}},
            "env.kwargs.mass: no such argument; choose from render_mode, g",
        ),
        ({"id": f"{HABITS}:Dice", "kwargs": {"discreet": 1}}, "did you mean 'discrete'?"),
        (
            {"id": "Pendulum-v1", "wrappers": [{"id": "ClipReward", "kwargs": {"low": 0}}]},
            "env.wrappers.0.kwargs.low: no such argument; choose from min_reward, max_reward",
        ),
    ],
)
def test_a_wrong_name_gets_the_form_that_works(env, message, tmp_path, monkeypatch):
    (tmp_path / "gridmaze.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    assert message in refusal({"env": env, "algorithm": "a2c"})


def test_a_data_file_beside_the_spec_is_pointed_out(tmp_path):
    (tmp_path / "prices.txt").write_text("1")
    spec = write_spec(tmp_path / "a.yaml", habit("reading", name="prices.txt"))
    message = refusal(spec)
    assert f"the file is {tmp_path / 'prices.txt'}" in message
    assert "np.loadtxt(name)" in message and "_npyio" not in message


@pytest.mark.parametrize("in_worker", [False, True])
def test_a_constructors_error_has_its_traceback(in_worker, tmp_path):
    spec = habit("Fragile", parent=os.getpid() if in_worker else None)
    with pytest.raises(rlgraph.UsageError, match=r"(?s)self.connect\(\).*raise OSError") as caught:
        train(spec, tmp_path, {"env.copies": 2, "env.parallel": True})
    assert "factory.py" not in str(caught.value)


# Workers that start as a new Python.

SCRIPT = """
import multiprocessing, sys, gymnasium, rlgraph
from tests.faults.fault_support import differing, train, weights
from tests.faults.test_environment_habits import on

def main():
    gymnasium.register("Mine-v0", "gymnasium.envs.classic_control:PendulumEnv", kwargs={"g": 1.0})
    spec = on("Mine-v0", copies=2, time_limit=9) | {"evaluate": False}
    runs = [train(spec, f"run{x}", {"env.parallel": x}, overwrite=True) for x in (True, False)]
    print(not differing(*map(weights, runs)))

multiprocessing.set_start_method(sys.argv[1], force=True)
"""


@pytest.mark.parametrize("method", sorted({*multiprocessing.get_all_start_methods()} - {"fork"}))
def test_new_processes_make_the_same_environment(method, tmp_path):
    (tmp_path / "script.py").write_text(f"{SCRIPT}if __name__ == '__main__':\n    main()\n")
    result = finish(python("script.py", method, cwd=tmp_path))
    assert result.out == "True\n", result.err


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    (tmp_path / "script.py").write_text(f"{SCRIPT}main()\n")
    result = finish(python("script.py", "spawn", cwd=tmp_path))
    assert result.status == 1
    assert result.err.strip().endswith('under `if __name__ == "__main__":`')
