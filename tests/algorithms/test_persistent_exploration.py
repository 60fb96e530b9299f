"""Exploration that lasts for many steps: pink noise, and runs of one random action."""

import numpy as np
import pytest
from gymnasium import spaces

from tests.algorithms.rig import ACTIONS, Rig, having, spec_of
from tests.algorithms.test_exploration import MASKED, fixed

PINK = {"type": "pink", "std": 0.1}
WIDE = 1000  # actions, so that two random ones seldom agree


def actions_of(rig, steps, first=0.0, observe=lambda: 0.0):
    """By time, copy and action. After the first step, `first` says whether episodes begin."""
    actions = []
    for _ in range(steps):
        actions.append(rig.act(observe()))
        rig.machine[rig.ports.first][...] = first
    return np.array(actions)


def pink_rig(name, noise=PINK):
    """Its policy always gives 0."""
    critic = {"concat": ["obs", "action"], "layers": [{"dense": 1}]}
    network = {"actor": fixed(0), "critic": critic}
    network |= {"std": fixed(-30, "softplus")} if name == "sac" else {}
    algorithm = {"type": name, "learning_starts": 0, "noise": noise}
    return Rig(spec_of(algorithm, None, 200, network=network), ACTIONS["box"])


@pytest.mark.parametrize("name", having("noise"))
def test_the_power_of_pink_noise_falls_as_one_over_frequency(name):
    noise = actions_of(pink_rig(name), 512)
    np.testing.assert_allclose(noise.std((1, 2))[[0, 1, 30, -1]], 0.1, rtol=0.12)
    assert abs(np.corrcoef(noise.reshape(-1, 2).T)[0, 1]) < 0.05
    power = np.square(np.abs(np.fft.rfft(noise, axis=0))).mean((1, 2))
    frequencies = 2 ** np.arange(8)
    slope, _ = np.polyfit(np.log(frequencies), np.log(power[frequencies]), 1)
    assert slope == pytest.approx(-1, abs=0.1)
    assert np.ptp(np.log(power[frequencies] * frequencies)) < 0.5


def test_pink_noise_starts_afresh_with_each_episode():
    noise = actions_of(pink_rig("td3"), 50, first=1.0)
    assert abs(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]) < 0.03


def test_mixed_noise_is_the_sum_of_its_parts():
    parts = [{"type": "mixed", "std": 0.05, "pink": 0.1}, {"type": "gaussian", "std": 0.05}, PINK]
    mixed, white, pink = (actions_of(pink_rig("ddpg", x), 5) for x in parts)
    np.testing.assert_allclose(mixed, white + pink, atol=1e-6)


def random_runs(actions, observations=None, env=None, epsilon=1):
    algorithm = {"type": "dqn", "learning_starts": 0, "epsilon": epsilon, "persistence": 8}
    spec = spec_of(algorithm, env, 100, network={"q": fixed(0)})
    return Rig(spec, spaces.Discrete(actions), observations or spaces.Box(0, 1))


def test_a_run_reaches_n_steps_with_probability_one_over_n():
    actions = actions_of(random_runs(WIDE), 300)[..., 0]
    lengths = np.concatenate([np.diff(np.flatnonzero(np.diff(x))) for x in actions.T])
    reached = [(lengths >= n).mean() for n in range(1, 10)]
    np.testing.assert_allclose(reached, [*(1 / np.arange(1, 9)), 0], atol=0.015)


def test_epsilon_is_still_the_share_of_random_steps():
    actions = actions_of(random_runs(WIDE, epsilon=0.3), 300)
    assert (actions != 0).mean() == pytest.approx(0.3, abs=0.015)


def test_a_run_ends_with_its_episode():
    actions = actions_of(random_runs(WIDE), 20, first=1.0)
    assert (actions[1:] == actions[:-1]).mean() < 0.01


def test_a_run_ends_once_its_action_is_forbidden():
    """Acting halts at a forbidden action, which fails `Rig.act`."""
    rig = random_runs(3, MASKED, {"action_mask": "legal"})
    rng = np.random.default_rng(0)
    actions = actions_of(rig, 50, observe=lambda: 1 - np.eye(4)[rng.integers(3, size=100)])
    assert (actions[1:] == actions[:-1]).mean() > 0.5  # Fresh draws would give a third.
