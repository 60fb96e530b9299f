from functools import cache, partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import NormalizeObservation, TimeLimit, vector

import rlgraph
from rlgraph.errors import UsageError

MODES = list(AutoresetMode)
GAMMA = 0.5


class Stairs(gymnasium.Env):
    """It earns 1 on the first two stairs and 3 on the top one, where it stays or ends."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def __init__(self, ends=False):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        self.stair = 0
        return 0, {"height": -100}

    def step(self, action):
        on_top, self.stair = self.stair == 2, min(self.stair + 1, 2)
        info = {"height": self.stair, "is_success": on_top}
        return self.stair, 3.0 if on_top else 1.0, on_top and self.ends, False, info


def stairs(mode, ends=False, wrap=lambda env: env):
    """The copies have different limits, so that one resets while the other steps."""
    makers = [lambda n=n: wrap(TimeLimit(Stairs(ends), n)) for n in (3, 4)]
    return SyncVectorEnv(makers, autoreset_mode=mode)


def train(env, folder, algorithm="ppo", **sections):
    spec = {"network": {"hidden": []}, "algorithm": algorithm, "train": {"steps": 600}} | sections
    return rlgraph.train(spec, folder, env=env)


LEARNERS = {
    "dqn": {
        "train_freq": 1,
        "learning_starts": 20,
        "batch_size": 16,
        "target_update_interval": 20,
        "n_steps": 2,
    },
    "a2c": {},
    "td_ac": {"optimizer": "sgd", "learning_rate": 0.1},
}


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("algorithm", LEARNERS)
def test_values_are_those_worked_out_by_hand(algorithm, mode, ends, tmp_path):
    """A time limit bootstraps from the last observation, and no reset is learned from."""
    rate = {"from": 0.05, "to": 0.001, "over": 4000}
    settings = {"type": algorithm, "gamma": GAMMA, "normalize_reward": False, "learning_rate": rate}
    options = {"train": {"steps": 4000}, "evaluate": False, "preprocess": {}}
    run = train(partial(stairs, mode, ends), tmp_path, settings | LEARNERS[algorithm], **options)
    policy, top = rlgraph.load(run, "last"), 3.0 if ends else 3 / (1 - GAMMA)
    values = [policy.outputs(x)["q" if algorithm == "dqn" else "critic"].mean() for x in range(3)]
    expected = [1 + GAMMA * (1 + GAMMA * top), 1 + GAMMA * top, top]
    np.testing.assert_allclose(values, expected, rtol=0.02)


@pytest.mark.parametrize("mode", MODES)
def test_episodes_are_counted_and_scored_without_their_resets(mode, tmp_path):
    env = partial(stairs, mode, ends=True)
    run = train(env, tmp_path, train={"steps": 600, "log_info": ["height"]})
    row = {name: column[-1] for name, column in rlgraph.metrics(run).items()}
    assert (row["return"], row["length"], row["success_rate"]) == (5, 3, 1)
    assert row["info.height"] == pytest.approx(5 / 3)
    assert run.summary["episodes"] == 600 // (4 if mode is AutoresetMode.NEXT_STEP else 3)
    assert rlgraph.evaluate(run, 3, env=env).mean == 5


def test_gymnasiums_own_vector_cartpole_trains_and_scores_from_a_spec(tmp_path):
    env = {"id": "gymnasium:make_vec", "kwargs": {"id": "CartPole-v1", "num_envs": 16}}
    run = rlgraph.train({"env": env, "algorithm": "ppo", "train": {"steps": 25_000}}, tmp_path)
    on_single = rlgraph.evaluate(run, 5, overrides={"env": "CartPole-v1"})
    assert min(on_single.mean, rlgraph.evaluate(run, 5).mean) > 100


def test_a_single_environment_can_do_the_scoring(tmp_path):
    env = {"id": "gymnasium:make_vec", "kwargs": {"id": "Pendulum-v1", "num_envs": 2}}
    evaluate = {"episodes": 1, "env": {"id": "Pendulum-v1", "time_limit": 7}}
    spec = {"env": env, "algorithm": "a2c", "train": {"steps": 50}, "evaluate": evaluate}
    run = rlgraph.train(spec, tmp_path)
    assert run.summary["score_length"] == rlgraph.evaluate(run, 1).lengths[0] == 7


def test_the_callers_own_instance_is_refused_and_left_open(tmp_path):
    own = stairs(MODES[0])
    with pytest.raises(UsageError, match=r"a new environment each time, but gives own$"):
        train(lambda: own, tmp_path)
    assert not own.closed


def test_many_copies_name_their_costs(tmp_path, caplog):
    many = partial(gymnasium.make_vec, "CartPole-v1", 100)
    train(many, tmp_path, evaluate={"episodes": 1})
    assert "Evaluation steps all 100 copies" in caplog.text
    assert "lower algorithm.n_steps: 100 copies need 25,600 steps" in caplog.text
    env = {"id": "gymnasium:make_vec", "kwargs": {"id": "CartPole-v1", "num_envs": 100}}
    with pytest.raises(UsageError, match=r"env\.kwargs\.num_envs: .* limit is 64 copies"):
        rlgraph.check({"env": env, "algorithm": "td_ac"})


@pytest.mark.parametrize(("high", "warns"), [(2, False), (3, True)])
def test_only_other_ranges_count_as_another_action_space(high, warns, tmp_path, caplog):
    def pendulum(high, dtype):
        env = gymnasium.make("Pendulum-v1")
        env.action_space = spaces.Box(-0.4, high, (1,), dtype)
        return env

    run = train(partial(pendulum, 2, np.float64), tmp_path, "a2c", evaluate=False)
    rlgraph.evaluate(run, 1, env=partial(pendulum, high, np.float32))
    assert ("The action space has changed" in caplog.text) == warns


class Masked(gymnasium.Wrapper):
    def action_masks(self):
        return [True, False]


PLAIN = partial(stairs, MODES[0])


@pytest.mark.parametrize(
    ("env", "keys", "problem"),
    [
        (PLAIN, {"copies": 3}, "the vector environment has 2"),
        (PLAIN, {"time_limit": 3}, "does this itself.*max_episode_steps"),
        (lambda: vector.DictInfoToList(PLAIN()), {}, "remove the wrapper DictInfoToList"),
        (cache(PLAIN), {}, "the same environment twice"),
        (PLAIN, {"action_mask": "info.mask"}, "a key of its observation"),
        (partial(PLAIN, wrap=Masked), {}, "a key of its observation"),
        (lambda: vector.NormalizeReward(PLAIN()), {}, "NormalizeReward learns statistics"),
        (
            lambda: gymnasium.make_vec("CartPole-v1", 2, "sync", wrappers=[NormalizeObservation]),
            {},
            "its copies learns statistics",
        ),
    ],
)
def test_refusals(env, keys, problem, tmp_path):
    with pytest.raises(UsageError, match=problem):
        rlgraph.train(
            {"algorithm": "ppo"}, tmp_path, {f"env.{k}": x for k, x in keys.items()}, env=env
        )
