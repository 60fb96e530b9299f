"""How actions are drawn while training: distributions, noise, schedules and masks."""

from contextlib import closing

import numpy as np
import pytest
from gymnasium import spaces

from rlgraph.errors import RunError
from rlgraph.training.evaluation import Evaluator
from tests.algorithms.by_hand import Draws
from tests.algorithms.rig import ACTIONS, DISCRETE, Rig, eager, having, spec_of

MASKED = spaces.Dict(legal=spaces.MultiBinary(3), x=spaces.Box(-1, 1))


def fixed(values, *after):
    """A block that starts out giving these values, whatever it reads."""
    zero = {"dense": {"units": "auto", "init": "zeros"}}
    return {"input": "obs", "layers": [zero, {"linear": {"b": values}}, *after]}


def draws_of(rig, obs=0.0):
    return np.concatenate([rig.act(obs) for _ in range(20_000 // rig.copies)])


def shares(actions):
    return np.bincount(actions.ravel().astype(int), minlength=3) / actions.size


def masked_rig(algorithm, network):
    spec = spec_of(algorithm, {"action_mask": "legal"}, 50, network=network)
    return Rig(spec, ACTIONS["discrete"], MASKED)


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


@pytest.mark.parametrize(
    ("settings", "legal", "expected"),
    [
        ({"epsilon": 0.3}, [1, 1, 1], [0.1, 0.8, 0.1]),
        ({"epsilon": 0.3}, [1, 0, 1], [0.15, 0, 0.85]),
        ({"temperature": 2}, [1, 1, 1], softmax(np.array([0, 3, 1]) / 2)),
        ({"temperature": 2}, [1, 0, 1], softmax(np.array([0, -np.inf, 1]) / 2)),
        ({"temperature": 0}, [1, 0, 1], [0, 0, 1]),
        ({"epsilon": 0, "learning_starts": 10}, [0, 1, 1], [0, 0.5, 0.5]),
        ({"temperature": 0.1, "learning_starts": 10}, [1, 1, 0], [0.5, 0.5, 0]),
    ],
)
def test_dqn_explores_by_its_rule(settings, legal, expected):
    rig = masked_rig({"type": "dqn", "learning_starts": 0, **settings}, {"q": fixed([0, 3, 1])})
    found = shares(draws_of(rig, [*legal, 0]))
    np.testing.assert_allclose(found, expected, atol=0.012)
    np.testing.assert_array_equal(found == 0, np.equal(expected, 0))


@pytest.mark.parametrize("legal", [[1, 1, 1], [1, 0, 1]])
@pytest.mark.parametrize("name", having("log_std_init"))
def test_a_categorical_actor_samples_its_allowed_probabilities(name, legal):
    rig = masked_rig(name, {"actor": fixed([0, 2, 1], "softmax"), "critic": fixed(0)})
    weights = np.exp([0, 2, 1]) * legal
    np.testing.assert_allclose(
        shares(draws_of(rig, [*legal, 0])), weights / weights.sum(), atol=0.012
    )


@pytest.mark.parametrize("name", having("log_std_init"))
def test_a_gaussian_actor_samples_around_its_mean_and_the_environment_gets_it_clipped(name):
    network = {"actor": fixed([0.5, -0.2]), "critic": fixed(0)}
    spec = spec_of({"type": name, "log_std_init": -0.5}, None, 50, network=network)
    rig = Rig(spec, spaces.Box(0, 10, (2,)))
    actions = draws_of(rig)
    np.testing.assert_allclose(actions.mean(0), [0.5, -0.2], atol=0.015)
    np.testing.assert_allclose(np.cov(actions.T), np.exp(-1) * np.eye(2), atol=0.015)
    np.testing.assert_allclose(
        rig.arrays["port/action"], 5 + 5 * actions[-50:].clip(-1, 1), atol=1e-5
    )


@pytest.mark.parametrize("name", [x for x in having("learning_starts") if x not in DISCRETE])
def test_the_warm_up_covers_the_box_evenly(name):
    actions = draws_of(Rig(spec_of(name, None, 50), ACTIONS["box"]))
    quartiles = np.quantile(actions, [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [-1, -0.5, 0, 0.5, 1], atol=0.02)


@pytest.mark.parametrize("noise", [{"type": "gaussian"}, {"type": "ou", "theta": 0.3}])
@pytest.mark.parametrize("name", ["ddpg", "td3"])
def test_action_noise(name, noise):
    algorithm = eager(name, learning_starts=0, learning_rate=0)
    algorithm["noise"] = noise | {"std": {"from": 0.5, "to": 0.1, "over": 40}}
    critic = {"concat": ["obs", "action"], "layers": [{"dense": 1}]}
    network = {"actor": fixed([0.8, -0.1]), "critic": critic}
    rig = Rig(spec_of(algorithm, None, 2, network=network), ACTIONS["box"])
    draws, drift = Draws(rig, "exploration"), np.zeros((2, 2))
    for t, step in enumerate(rig.play(30)):
        std = np.interp(2 * t, [0, 40], [0.5, 0.1])
        drift = drift * (1 - noise.get("theta", 1)) + std * draws.normal(2, 2)
        draws.uniform(2, 2)  # for the warm-up
        expected = np.clip(np.add([0.8, -0.1], drift), -1, 1)
        np.testing.assert_allclose([x.action for x in step], expected, atol=1e-5)
        drift[[x.ended for x in step]] = 0


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"from": 1, "to": 0.2, "over": 40}, 0.8),
        ({"from": 0.2, "to": 1, "over": 5}, 1),
        ({"from": 1, "to": 0.2, "over": {"episodes": 4}}, 0.4),
        ({"from": 1, "to": 0.2, "over": {"episodes": 4, "steps": 40}}, 0.4),
        ({"from": 1, "to": 0.2, "over": {"episodes": 30, "steps": 40}}, 0.8),
        ({"from": 0.5, "decay": 0.9, "per": "step"}, 0.5 * 0.9**10),
        ({"from": 1, "decay": 0.5, "per": "episode"}, 0.125),
        ({"from": 1, "decay": 0.5, "per": "episode", "to": 0.3}, 0.3),
    ],
)
def test_a_schedule_after_ten_steps_and_three_episodes(schedule, expected):
    rig = Rig(
        spec_of({"type": "dqn", "epsilon": schedule, "learning_starts": 0}), ACTIONS["discrete"]
    )
    for t in range(1, 11):
        rig.act(0.0)
        rig.learn(0.0, 0.0, terminated=t % 3 == 0)
    rig.arrays["report/epsilon"][...] = 0
    rig.act(0.0)
    assert rig.arrays["report/epsilon"].tolist() == pytest.approx([expected, 1])


@pytest.mark.parametrize(
    ("learning_starts", "train_freq", "expected"),
    [
        (4, 3, [6, 9, 12]),
        (6, {"episodes": 1}, [8, 12]),
        ({"episodes": 2}, 3, [9, 12]),
        ({"episodes": 1}, {"episodes": 1}, [8, 12]),
    ],
)
def test_when_updates_come_with_episodes_of_four_steps(learning_starts, train_freq, expected):
    algorithm = eager("dqn", learning_starts=learning_starts, train_freq=train_freq)
    rig, counts = Rig(spec_of(algorithm), ACTIONS["discrete"]), [0]
    for t in range(1, 13):
        rig.act(0.0)
        rig.learn(0.0, 0.0, truncated=t % 4 == 0)
        counts.append(int(rig.arrays["clock/updates"]))
    assert np.repeat(np.arange(1, 13), np.diff(counts)).tolist() == expected


MASK_CASES = [(name, {}, [4]) for name in DISCRETE] + [("dqn", {"temperature": 1}, [4])]
MASK_CASES += [(name, {}, [4, 3]) for name in having("log_std_init")]


@pytest.mark.parametrize("source", ["legal", "info.legal"])
@pytest.mark.parametrize(("name", "settings", "nvec"), MASK_CASES)
def test_no_masked_action_is_ever_taken(name, settings, nvec, source):
    """The environment raises at one, in the warm-up, in training and in evaluation."""
    env = {"id": "tests.algorithms.probes:Masked", "kwargs": {"nvec": nvec}, "action_mask": source}
    rig = Rig(spec_of(eager(name, learning_starts=100, **settings), env, 2)).train(400)
    assert rig.arrays["clock/updates"] > 10
    for sample in {False, rig.algorithm.stochastic}:
        with closing(Evaluator(rig.experiment, sample, rig.machine)) as evaluator:
            assert sum(evaluator.run(range(8)).lengths) > 20


@pytest.mark.parametrize("name", DISCRETE)
def test_without_the_mask_the_environment_objects(name):
    with pytest.raises(RunError, match="is forbidden"):
        Rig(spec_of(eager(name), {"id": "tests.algorithms.probes:Masked"})).train(100)


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize(
    ("legal", "ended", "target"), [([1, 0, 1], False, 1.5), ([0, 0, 0], True, 1)]
)
def test_dqns_target_values_only_allowed_actions(double, legal, ended, target):
    algorithm = eager("dqn", learning_starts=0, gamma=0.5, double=double, optimizer="sgd")
    algorithm |= {"learning_rate": 0.5, "loss": "mse"}
    spec = spec_of(algorithm, {"action_mask": "legal"}, network={"q": fixed([0, 3, 1])})
    rig = Rig(spec, ACTIONS["discrete"], MASKED)
    rig.act([1, 0, 0, 0])
    rig.learn([*legal, 0], 1.0, terminated=ended)
    assert rig.arrays["network/q/dense0/b"].tolist() == [target, 0, 0]


@pytest.mark.parametrize("name", having("log_std_init"))
def test_a_masked_action_gets_no_gradient_and_adds_no_entropy(name):
    algorithm = eager(name, ent_coef=0.5, learning_rate=1e-4, optimizer="sgd")
    rig = masked_rig(algorithm, {"actor": fixed([0, 5, 0], "softmax"), "critic": fixed(0)})
    rig.run(4, lambda rng, shape: np.broadcast_to([1, 0, 1, 0], shape))
    bias = np.abs(rig.arrays["network/actor/dense0/b"])
    assert bias[1] < 1e-4 * bias[0]
    ((names, sums),) = (x for x in rig.learner.context.reports.items() if "entropy" in x[0])
    entropy = rig.machine[sums][names.index("entropy")] / rig.machine[sums][-1]
    assert entropy == pytest.approx(np.log(2), abs=1e-4)


def test_prioritised_replay_samples_in_proportion():
    replay = {"alpha": 1, "beta": 0.5}
    algorithm = eager("dqn", prioritized_replay=replay, gamma=0, learning_rate=0, loss="mse")
    rig = Rig(spec_of(algorithm | {"batch_size": 64}, network={"q": fixed(0)}), ACTIONS["discrete"])
    rewards = np.array([1, -2, 4, 8, 1])  # With Q at 0, they are the TD errors.
    for reward in rewards:
        rig.act(0.0)
        rig.learn(0.0, reward)

    def record():
        batch = rig.algorithm.replay.sample(1600)
        return {"rows": batch.rows, "weights": batch.weight}

    rows, weights = rig.compute(record).values()
    np.testing.assert_allclose(np.bincount(rows.ravel().astype(int)), 100 * np.abs(rewards), atol=1)
    np.testing.assert_allclose(weights, np.abs(rewards)[rows.astype(int)] ** -0.5, rtol=1e-5)
