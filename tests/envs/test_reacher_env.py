import gymnasium
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

LENGTHS = (7, 6)
UP = np.array([0, 0, 1.0])


def make(**kwargs):
    return gymnasium.make("rlgraph/Reacher-v0", **kwargs).unwrapped


def links(obs):
    """For each link: centre, quaternion, angular velocity and velocity."""
    return [np.split(link, [3, 7, 10]) for link in obs[:26].astype(float).reshape(2, 13)]


def energy(obs):
    return sum(
        9.81 * centre[2] + velocity @ velocity / 2 + length**2 / 12 * spin @ spin / 2
        for length, (centre, _, spin, velocity) in zip(LENGTHS, links(obs), strict=True)
    )


def vertical_momentum(obs):
    return sum(
        np.cross(centre, velocity)[2] + length**2 / 12 * spin[2]
        for length, (centre, _, spin, velocity) in zip(LENGTHS, links(obs), strict=True)
    )


def stirred(env, seed):
    env.reset(seed=seed)
    for action in np.random.default_rng(seed).uniform(-0.25, 0.25, (4, 4)).repeat(10, axis=0):
        obs = env.step(action)[0]
    return obs


def score(policy, seed):
    env = make()
    obs, _ = env.reset(seed=seed)
    rewards, truncated = [], False
    while not truncated:
        obs, reward, _, truncated, _ = env.step(policy(obs))
        rewards.append(reward)
    assert len(rewards) == 1000
    return sum(rewards)


@pytest.mark.parametrize("seed", range(3))
def test_the_undriven_and_undamped_arm_keeps_its_energy_and_momentum(seed):
    env = make(drag=0)  # These swings stay under the speed cap.
    start = stirred(env, seed)
    swing = energy(start) - energy(make().reset()[0])
    assert swing > 10
    for _ in range(250):
        obs = env.step(np.zeros(4))[0]
        assert energy(obs) == pytest.approx(energy(start), abs=1e-3 * swing)
        assert vertical_momentum(obs) == pytest.approx(vertical_momentum(start), abs=0.02)


def test_drag_drains_energy_and_speeds_are_capped():
    env = make()
    start = stirred(env, 0)
    assert energy([env.step(np.zeros(4))[0] for _ in range(200)][-1]) < energy(start) - 5
    spins = [links(env.step(np.ones(4))[0])[1][2] for _ in range(100)]
    assert np.linalg.norm(spins, axis=1).max() == pytest.approx(7)


def test_steady_torques_hold_the_links_where_gravity_balances_them():
    env = make(drag=3)
    env.reset(seed=0)
    for _ in range(600):
        obs = env.step([0.3, 0, 0.1, 0])[0]
    upper, lower = 0.3 * 150 / (9.81 * (3.5 + 7)), 0.1 * 150 / (9.81 * 3)  # sines of the angles
    assert obs[[1, 30]] == pytest.approx([3.5 * upper, 7 * upper + 6 * lower], abs=1e-3)


def test_the_observations_describe_one_arm_and_a_circling_goal():
    env = make()
    obs = stirred(env, 1)
    joint = np.zeros(3)
    for length, (centre, quaternion, _, _) in zip(LENGTHS, links(obs), strict=True):
        link = Rotation.from_quat(quaternion).apply(-length * UP)
        assert centre == pytest.approx(joint + link / 2, abs=1e-5)
        joint += link
    assert obs[29:32] == pytest.approx(joint, abs=1e-5)
    assert (np.hypot(*obs[26:28]), obs[28]) == pytest.approx((8, -1))
    expected = Rotation.from_euler("z", 4 * obs[32], degrees=True).apply(obs[26:29])
    assert env.step(np.zeros(4))[0][26:29] == pytest.approx(expected, abs=1e-5)


def test_random_and_zero_torques_score_under_3():
    rng = np.random.default_rng(0)
    assert np.mean([score(lambda obs: rng.uniform(-1, 1, 4), seed) for seed in range(10)]) < 3
    assert score(lambda obs: np.zeros(4), 0) < 3


def follow_the_goal(obs):
    """Proportional and derivative control towards a pose that reaches it, plus the weights."""
    (upper, _, upper_spin, _), (lower, _, lower_spin, _) = links(obs)
    outwards = obs[26:29] * [1, 1, 0] / 8
    turning = np.radians(obs[32]) / 0.02 * UP
    torques = []
    for direction, spin, rise, weight, gain in (
        (upper / 3.5, upper_spin, np.radians(-53), 103, 300),
        ((lower - 2 * upper) / 3, lower_spin, np.radians(45), 29.4, 100),
    ):
        wanted = np.cos(rise) * outwards + np.sin(rise) * UP
        rate = np.cross(turning, wanted) - np.cross(spin, direction)
        force = weight * UP + gain * (wanted - direction + 0.5 * rate)
        torques += [*np.cross(direction, force)[:2]]
    return np.array(torques) / 150


def test_a_simple_controller_scores_over_30():
    assert min(score(follow_the_goal, seed) for seed in range(4)) > 30
