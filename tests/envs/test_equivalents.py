import gymnasium
import numpy as np
import pytest
from scipy import stats

from rlgraph.envs import EQUIVALENTS, compiled_equivalent

each_equivalent = pytest.mark.parametrize("env_id", EQUIVALENTS)


@each_equivalent
def test_an_equivalent_has_the_same_spaces_and_no_time_limit(env_id):
    ours, theirs = compiled_equivalent(env_id), gymnasium.make(env_id)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert ours.time_limit is None


@each_equivalent
def test_an_equivalent_follows_gymnasium_step_for_step(env_id):
    """Chaos would part them in time, so every step starts from the same state."""
    ours, theirs = compiled_equivalent(env_id), gymnasium.make(env_id).unwrapped
    ours.action_space.seed(0)
    rng = np.random.default_rng(0)
    ends = 0
    for episode in range(6):
        obs, _ = ours.reset(seed=episode)
        theirs.reset(seed=episode)
        for _ in range(400):
            action = ours.action_space.sample()
            # Pushing along the motion reaches the walls, the speed limits and the goals.
            if episode % 2 and isinstance(action, np.ndarray):
                action = np.float32([np.copysign(rng.uniform(0, 3), obs[-1])])
            elif episode % 2:
                action = (ours.action_space.n - 1) * int(obs[-1] > 0)
            theirs.state = ours.state.copy()
            obs, reward, terminated, *_ = ours.step(action)
            expected = theirs.step(action)
            np.testing.assert_allclose(obs, expected[0], rtol=1e-6, atol=1e-6)
            np.testing.assert_allclose(ours.state, theirs.state, rtol=1e-6, atol=1e-6)
            assert (reward, terminated) == (pytest.approx(expected[1], rel=1e-6), expected[2])
            if terminated:
                ends += 1
                break
    assert ends > 0 or env_id == "Pendulum-v1"


@each_equivalent
def test_an_equivalent_starts_from_the_same_distribution(env_id):
    def starts(env):
        env.reset(seed=0)
        return np.array([env.reset()[0] for _ in range(3000)])

    ours, theirs = starts(compiled_equivalent(env_id)), starts(gymnasium.make(env_id).unwrapped)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.001


def test_other_environments_have_no_equivalent():
    assert compiled_equivalent("LunarLander-v3") is None


def test_wind_turns_only_the_pole_and_only_every_period():
    windy = gymnasium.make("rlgraph/WindyCartPole-v0", wind_power=0.03, wind_period=4).unwrapped
    calm = gymnasium.make("CartPole-v1").unwrapped
    obs, _ = windy.reset(seed=0)
    gusts, truncated = [], False
    while not truncated:
        calm.reset()
        calm.state = windy.state[:4].copy()
        action = int(obs @ [0.1, 0.3, 3, 1] > 0)
        obs, _, terminated, truncated, _ = windy.step(action)
        difference = obs - calm.step(action)[0]
        assert not terminated and abs(difference[0]) < 1e-6
        gusts.append(difference[2])
    gusts = np.reshape(gusts, (125, 4))
    assert np.abs(gusts[:, :3]).max() < 1e-6
    assert stats.kstest(gusts[:, 3], stats.uniform(-0.03, 0.06).cdf).pvalue > 0.001
