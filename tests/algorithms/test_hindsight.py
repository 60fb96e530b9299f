"""Hindsight replay, against the environment's own record of what was played."""

from collections import Counter
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlgraph
from rlgraph.errors import RunError, UsageError
from rlgraph.examples import examples
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers import goals, open_driver
from tests.algorithms.rig import Rig, eager, having, spec_of
from tests.fixtures.goal_envs import Line

ENVS = "tests.fixtures.goal_envs:"
GOAL, GAMMA = "obs.desired_goal", 0.5
REMEMBERING = {
    "memory": {"input": "observation", "layers": [{"gru": 2}]},
    "q": {"concat": ["memory", "desired_goal"], "layers": [{"dense": "auto"}]},
}


def line_spec(name="dqn", env=None, copies=1, sections=None, **keys):
    env = {"id": ENVS + "Line", "kwargs": {"continuous": name != "dqn"}, **(env or {})}
    algorithm = eager(name, **{"hindsight": 3, "gamma": GAMMA, "learning_rate": 1e-6} | keys)
    return spec_of(algorithm, env, copies, **sections or {})


def play(spec, steps):
    """The agent, and each copy's steps by its name."""
    rig = Rig(spec)
    rig.machine[rig.learner.last_step][...] = steps - 1
    with closing(open_driver(rig.experiment.environment, rig.machine, rig.ports)) as driver:
        driver.reset(range(rig.copies))
        while not driver.advance(1.0):
            pass
        return rig, [env.unwrapped.played for env in driver.envs]


def sampled(rig, count):
    def record():
        batch = rig.algorithm.replay.sample(count, rig.algorithm.n_steps)
        return {
            "step": batch.obs["obs.observation"],
            "last": batch.next_obs["obs.observation"][:, 1:] - 1,
            **{"goal": batch.obs[GOAL], "next_goal": batch.next_obs[GOAL]},
            **{"reward": batch.reward, "discount": batch.discount},
        }

    return np.hstack(list(rig.compute(record).values())).tolist()


def possible(played, time, n_steps, ends_at_goal):
    """Each (last step, goal, goal, return, discount) that a step may have, its own first."""
    end = next((t for t in range(time, len(played)) if played[t]["ended"]), None)

    def outcome(goal, stop, terminal):
        total = 0
        for i, step in enumerate(played[time : min(time + n_steps, stop + 1)]):
            total -= GAMMA**i * ((step["place"] != goal) + step["effort"])
            if terminated := terminal(step, goal):
                break
        return time + i, goal, goal, total, 0 if terminated else GAMMA ** (i + 1)

    def terminal(step, goal):
        failed = step["crashed"] and step["place"] != step["goal"]
        return failed or (ends_at_goal and step["place"] == goal)

    own = outcome(
        played[time]["goal"], len(played) if end is None else end, lambda x, _: x["terminated"]
    )
    later = [] if end is None else range(time, end + 1)
    return [own, *(outcome(played[t]["place"], t, terminal) for t in later)]


@pytest.mark.parametrize(
    ("env", "copies", "keys"),
    [
        ("Line", 1, {"buffer_size": 200}),
        ("Line", 1, {"buffer_size": 3, "n_steps": 2}),
        ("Line", 3, {"n_steps": 3, "prioritized_replay": True}),
        ("EndingLine", 2, {"n_steps": 4}),
        ("EndingLine", 2, {"n_steps": 2, "sequence_length": 4, "burn_in": 1}),
    ],
)
def test_every_sample_is_what_its_goal_would_have_given(env, copies, keys):
    sections = {"network": REMEMBERING} if "burn_in" in keys else {}
    rig, played = play(line_spec("dqn", {"id": ENVS + env}, copies, sections, **keys), 150)
    relabelled = 0
    for copy, time, *found in sampled(rig, 2000):
        options = possible(played[int(copy)], int(time), keys.get("n_steps", 1), env != "Line")
        assert tuple(found) in options
        relabelled += tuple(found) != options[0]
    assert relabelled > 300 or keys["buffer_size"] == 3


def test_goals_come_evenly_from_the_rest_of_the_episode():
    rig, (played,) = play(line_spec(env={"kwargs": {"crashes": 0}}, hindsight=100), 8)
    played = played[: 1 + [x["ended"] for x in played].index(True)]
    found = Counter(goal for _, time, _, goal, *_ in sampled(rig, 20_000) if time == 0)
    for place, count in Counter(x["place"] for x in played).items():
        assert found[place] / found.total() == pytest.approx(count / len(played), abs=0.12)


def test_one_sample_in_hindsight_plus_one_keeps_its_goal():
    rig, (played,) = play(line_spec(env={"time_limit": 2}), 40)  # too short to reach its own
    kept = [goal == played[int(time)]["goal"] for _, time, _, goal, *_ in sampled(rig, 4000)]
    assert np.mean(kept) == pytest.approx(1 / 4, abs=0.04)


def test_a_long_episode_is_labelled_in_parts(monkeypatch):
    monkeypatch.setattr(goals, "LONGEST", 2)
    rig, (played,) = play(line_spec(env={"kwargs": {"crashes": 0}}), 2)
    assert {row[3] for row in sampled(rig, 100)} >= {played[1]["place"], played[0]["goal"]}


def test_the_normaliser_knows_the_achieved_goals_too():
    preprocess = {"goal": {"input": "desired_goal", "layers": ["normalize"]}}
    rig, (played,) = play(line_spec(sections={"preprocess": preprocess}), 30)
    (mean,) = (x for name, x in rig.arrays.items() if name.endswith("normalize0/mean"))
    assert mean.item() == pytest.approx(np.mean([[x["goal"], x["place"]] for x in played]))


def trained(spec, folder, **options):
    spec = spec | {"train": {"steps": options.pop("steps", 60)}, "evaluate": False}
    rlgraph.train(spec, folder, **options)
    return Checkpoint.find(folder, "last").arrays(("network/", "replay/"))


@pytest.mark.parametrize("name", having("hindsight"))
def test_each_algorithm_labels_and_resumes(name, tmp_path):
    spec = line_spec(name, buffer_size=100)
    before = trained(spec, tmp_path, steps=40)["replay/hindsight"]
    after = trained(spec, tmp_path, steps=80, resume=True)["replay/hindsight"]
    np.testing.assert_array_equal(after[: len(before)], before)
    assert before[:, 1].mean() > 0.8 and after[len(before) :, 1].mean() > 0.8


def test_worker_processes_give_the_same_run(tmp_path):
    specs = [line_spec(env={"parallel": x}, copies=2, n_steps=2) for x in (False, True)]
    np.testing.assert_equal(*(trained(x, tmp_path / str(i)) for i, x in enumerate(specs)))


def test_a_reward_wrapper_applies_to_the_labels(tmp_path):
    spec = {"algorithm": eager("dqn", hindsight=3, learning_starts=50)}
    plain = trained(spec, tmp_path / "a", env=Line)["replay/hindsight"]
    scaled = trained(
        spec,
        tmp_path / "b",
        env=lambda: gymnasium.wrappers.TransformReward(Line(), lambda r: 2 * r),
    )["replay/hindsight"]
    assert plain[:12, 3].any()
    np.testing.assert_array_equal(scaled[:12, 3], 2 * plain[:12, 3])


class Bonus(gymnasium.Wrapper):
    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        return obs, reward + 1, *rest


class Broken(Line):
    def compute_reward(self, achieved_goal, desired_goal, info):
        raise KeyError("oops")


class Silent(Line):
    compute_reward = None


class Unequal(Line):
    def __init__(self):
        super().__init__()
        self.observation_space["desired_goal"] = spaces.Box(-9, 9, (2,))


@pytest.mark.parametrize(
    ("env", "network", "error", "message"),
    [
        (lambda: Bonus(Line()), {}, RunError, "needs a compute_reward of its own"),
        (Broken, {}, RunError, "(?s)compute_reward or compute_terminated failed.*oops"),
        (Silent, {}, UsageError, "hindsight: the environment needs a method compute_reward"),
        (Unequal, {}, UsageError, "desired_goal of one shape"),
        (lambda: gymnasium.wrappers.FlattenObservation(Line()), {}, UsageError, "needs a Dict"),
        (Line, {"input": "observation"}, UsageError, "does not read desired_goal"),
        (Line, {"memory": {"gru": 2}}, UsageError, "would remember the goal"),
    ],
)
def test_what_would_be_labelled_wrongly_is_refused(env, network, error, message, tmp_path):
    with pytest.raises(error, match=message):
        trained({"algorithm": eager("dqn", hindsight=2), "network": network}, tmp_path, env=env)


def test_the_shipped_dqn_learns_to_flip_bits(tmp_path):
    env = {"id": ENVS + "Bits", "kwargs": {"bits": 10}, "time_limit": 10}
    changes = {"env": env, "train.steps": 12_000, "evaluate": False, "algorithm.train_freq": 4}
    changes |= {"algorithm.target_update_interval": 300, "network.q.layers.2.dense": 11}
    changes |= {"network.q.concat.0": "achieved_goal"}
    run = rlgraph.train(examples()["bit_flipping_dqn"], tmp_path, changes)
    assert rlgraph.evaluate(run, 50).success_rate > 0.8


def test_the_shipped_sac_trains_on_another_goal_environment(tmp_path):
    env = {"id": ENVS + "Line", "kwargs": {"continuous": True}}
    changes = {"imports": [], "env": env, "train.steps": 1010, "evaluate": False}
    assert rlgraph.train(examples()["fetch_reach_sac"], tmp_path, changes).summary["updates"] == 10


def test_a_compute_reward_that_ignores_the_given_goal_stops_the_run(tmp_path):
    class OwnGoal(Line):
        def compute_reward(self, achieved_goal, desired_goal, info):
            return super().compute_reward(achieved_goal, [self.goal], info)

    spec = {"algorithm": {"type": "dqn", "hindsight": 1}, "train": {"steps": 600}}
    with pytest.raises(RunError, match="must work from its arguments"):
        rlgraph.train(spec | {"evaluate": False}, tmp_path, env=OwnGoal)
