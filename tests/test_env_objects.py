"""`env=`: an environment that a program gives as a function or as an instance."""

import multiprocessing

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import rlgraph
from rlgraph import UsageError
from rlgraph.envs.chain import time_limit_of

SPEC = {
    "algorithm": "a2c",
    "network": {"hidden": [4]},
    "train": {"steps": 120},
    "evaluate": {"every": 50, "episodes": 2},
}


class Shift(gymnasium.Env):
    """It pays `wage` a step for `hours` steps, and notes how long each episode was let run."""

    observation_space = gymnasium.spaces.Box(0, 100, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, wage=1.0, hours=7):
        self.wage, self.hours, self.lengths, self.closed = wage, hours, [], False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lengths.append(0)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.lengths[-1] != self.hours, "it was stepped past an episode's end"
        self.lengths[-1] += 1
        hour = self.lengths[-1]
        return np.float32([hour % 100]), self.wage, hour == self.hours, False, {}

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        self.closed = True


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(env, out=None, overrides=None, **options):
    return rlgraph.train(SPEC, out, overrides, env=env, curves=False, **options)


def weights(run):
    return np.concatenate([x.ravel() for x in run.policy("last").weights.values()])


def test_a_function_trains_as_the_id_does():
    by_id = train("CartPole-v1", overrides={"env.compiled": False})
    by_function = train(lambda: gymnasium.make("CartPole-v1"))
    assert by_function.spec["env"]["id"] == "<CartPoleEnv>"
    assert (weights(by_id) == weights(by_function)).all()


def test_the_specs_keys_apply_on_top():
    changes = {
        "env": {"kwargs": {"wage": 5}, "time_limit": 3},
        "env.wrappers": [{"id": "ClipReward", "kwargs": {"max_reward": 4}}],
        "evaluate.env.kwargs.wage": 2,
    }
    run = train(Shift, overrides=changes)
    assert np.nanmax(rlgraph.metrics(run)["return"]) == 3 * 4
    assert run.summary["score"] == rlgraph.evaluate(run, 1).mean == 3 * 2
    assert rlgraph.evaluate(run, 1, env=Shift(wage=3)).mean == 3 * 3
    assert rlgraph.evaluate(run.folder, 1, env=lambda: Shift(wage=1)).mean == 3 * 1


def test_an_instance_is_scored_between_whole_episodes_and_stays_open():
    env = Shift()
    run = train(env)
    assert (run.spec["env"]["copies"], run.summary["score"], env.closed) == (1, 7, False)
    columns = rlgraph.metrics(run)
    assert columns["step"][columns["eval_return"] == 7].tolist() == [56, 105, 120]
    assert run.summary["episodes"] == 120 // 7
    assert [x for x in env.lengths if x not in (0, 7)] == [120 % 7]


def test_an_endless_instance_is_scored_on_time():
    columns = rlgraph.metrics(train(Shift(hours=None), overrides={"evaluate.max_steps": 4}))
    assert columns["step"][columns["eval_length"] == 4].tolist() == [50, 100, 120]


def test_an_instance_takes_each_time_limit_and_gets_its_own_back():
    env = TimeLimit(Shift(hours=None), 9)
    run = train(env, overrides={"env.time_limit": 3, "evaluate.env.time_limit": 5})
    assert np.nanmax(rlgraph.metrics(run)["length"]) == 3
    assert (run.summary["score"], time_limit_of(env)) == (5, 9)


def test_a_compiled_instance_keeps_its_speed():
    run = train(gymnasium.make("rlgraph/DCMotor-v0"), overrides={"evaluate.every": None})
    assert run.summary["compiled_environment"]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_lambda_reaches_parallel_workers(method):
    before, wage = multiprocessing.get_start_method(), np.float64(2)
    multiprocessing.set_start_method(method, force=True)
    try:
        run = train(lambda: Shift(wage), overrides={"env.copies": 2, "env.parallel": True})
    finally:
        multiprocessing.set_start_method(before, force=True)
    assert np.nanmax(rlgraph.metrics(run)["return"]) == 14


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        (Shift(), {"env.copies": 2}, "one copy"),
        (Shift(), {"env.parallel": True}, "one copy"),
        (Shift(), {"env.kwargs.wage": 2}, "takes no arguments"),
        (lambda: Shift(), {"evaluate.env.kwargs.wage": 2}, "takes no arguments"),
        (Shift, {"env.kwargs.wages": 2}, "did you mean 'wage'"),
        (Shift, {"env.id": "CartPole-v1"}, "keep one"),
        (lambda: None, {}, "must return a gymnasium.Env"),
        (3, {}, "not int"),
        (gymnasium.vector.SyncVectorEnv([Shift]), {}, "vector environment"),
    ],
)
def test_what_cannot_work_is_refused(env, overrides, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        train(env, overrides=overrides)
    assert not list(tmp_path.iterdir())


def test_a_function_that_gives_the_callers_instance_is_refused_and_closes_nothing():
    mine = Shift()
    with pytest.raises(UsageError, match="pass it itself: env=mine"):
        train(lambda: TimeLimit(mine, 5))
    assert not mine.closed


def test_resuming_needs_the_same_kind_of_environment_again():
    train(Shift(), "run")
    longer = {"train.steps": 200}
    with pytest.raises(UsageError, match="pass it again as env="):
        rlgraph.train("run/spec.yaml", "run", longer, resume=True)
    with pytest.raises(UsageError, match="the run to resume has <Shift>"):
        train(type("Other", (Shift,), {})(), "run", longer, resume=True)
    assert train(Shift(), "run", longer, resume=True).summary["steps"] == 200


def test_without_the_object_a_run_does_all_that_needs_no_environment(tmp_path, caplog):
    run = train(Shift, "run")
    for needs_it in (rlgraph.evaluate, lambda x: rlgraph.play(x, "a.gif")):
        with pytest.raises(UsageError, match="<Shift> was given to rlgraph as a Python object"):
            needs_it("run")
    assert rlgraph.load("run").act([0.0]) in (0, 1)
    assert rlgraph.export("run", "policy.py").exists()
    assert "#60;Shift#62;" in str(rlgraph.diagram("run", view="system"))
    curves_alone = len(rlgraph.plot("run").figure().axes)
    assert "Python object" in caplog.text
    assert len(rlgraph.plot(run).figure().axes) > curves_alone
    assert str(rlgraph.play("run", "a.gif", env=Shift(hours=2))) == "a.gif: return 2 in 2 steps"
    (tmp_path / "shift.py").write_text(f"from {__name__} import Shift\n")
    assert rlgraph.evaluate("run", 1, overrides={"env.id": "shift.py:Shift"}).mean == 7
