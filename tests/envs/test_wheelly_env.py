import math

import gymnasium
import numpy as np
import pytest

import rlgraph
from rlgraph.envs.wheelly import robot as w

FORWARD, BACKWARD, HALT, SPIN_RIGHT = 24, 20, 22, 32


def arena(label=(-4, -4), obstacles=(), robot=(0, 0), heading=0, objective="find_label"):
    """A blank map, with the obstacles that a test does not place stacked in a corner."""
    env = gymnasium.make("rlgraph/Wheelly-v0", objective=objective).unwrapped
    env.reset(seed=0)
    for box, centre in enumerate([label, *obstacles, *[(-4, -4)] * (10 - len(obstacles))]):
        w.place(env.state, box, *centre, 0.1)
    env.state[[w.X, w.Y, w.HEADING, w.ECHO]] = *robot, math.radians(heading), w.NO_ECHO
    env.state[w.KINDS :] = 0
    return env


def act(env, move=HALT, sonar=3, times=1):
    for _ in range(times):
        obs, reward, _, _, info = env.step({"move": move, "sensorAction": sonar})
    return obs, reward, info


@pytest.mark.parametrize(
    ("setting", "sonar", "echo"),
    [
        ({"obstacles": [(0, 2)]}, 3, 1.9),
        ({"obstacles": [(0, 2), (0, 1)]}, 3, 0.9),
        ({"obstacles": [(2, 0)]}, 6, 1.9),
        ({"obstacles": [(2, 0)], "heading": 180}, 0, 1.9),
        ({"obstacles": [(0.4, 2)]}, 3, math.hypot(0.3, 1.9)),
        ({"obstacles": [(0.64, 2)]}, 3, 0.54 / math.sin(math.radians(15))),
        ({"robot": (0, 3)}, 3, 2),
        ({"robot": (0, 4)}, 5, math.sqrt(2)),
        ({"obstacles": [(0.8, 2), (0, -1), (0, 3.2)]}, 3, w.NO_ECHO),
    ],
)
def test_the_sonar_hears_the_nearest_point_in_its_cone(setting, sonar, echo):
    env = arena(**setting)
    echoes = []
    for _ in range(400):
        act(env, sonar=sonar)
        echoes.append(env.state[w.ECHO])
    assert np.mean(echoes) == pytest.approx(echo, abs=0.01)
    assert np.std(echoes) == pytest.approx(0.05 * (echo < 3), abs=0.007)


def test_sectors_run_clockwise_from_the_heading():
    env = arena(label=(2, 0), obstacles=[(0, 1)])
    for sonar in (0, 3, 6):
        obs, _, _ = act(env, sonar=sonar)
    assert obs["sectorStates"][[0, 6, 12, 18]].tolist() == [2, 3, 0, 1]
    assert obs["sectorDistances"][[0, 6, 12, 18]] == pytest.approx([0.9, 1.9, 0, 0], abs=0.11)


def test_sector_comparisons_equal_the_arctangent():
    for ahead, right in np.random.default_rng(0).normal(size=(2000, 2)):
        assert w.sector_of(ahead, right) == round(math.degrees(math.atan2(right, ahead)) / 15) % 24


def test_the_map_forgets_after_300_seconds():
    env = arena(obstacles=[(2, 0)])
    act(env, sonar=6)
    assert act(env, sonar=0, times=999)[0]["sectorStates"][6] == 2
    assert act(env, sonar=0)[0]["sectorStates"][6] == 0


@pytest.mark.parametrize(
    ("move", "north", "turned"),
    [(24, 0.948, 0), (23, 0.474, 0), (22, 0, 0), (20, -0.948, 0), (29, 0, 66), (12, 0, -66)],
)
def test_three_seconds_of_motion(move, north, turned):
    env = arena()
    act(env, move, times=10)
    assert env.state[:3] == pytest.approx([0, north, math.radians(turned)])


@pytest.mark.parametrize(
    ("obstacles", "sonar", "code"),
    [
        ([], 3, 3),
        ([(0, -0.255)], 3, 2),
        ([(0, 0.255)], 0, 1),
        ([(0, 0.255), (0, -0.255)], 0, 0),
        ([(0, 0.265)], 3, 5),
        ([(0, 0.265), (0, -0.255)], 3, 4),
    ],
)
def test_can_move_states(obstacles, sonar, code):
    env = arena(obstacles=obstacles, objective="halt")
    steps = [act(env, sonar=sonar) for _ in range(50)]
    assert np.median([obs["canMoveStates"] for obs, _, _ in steps]) == code
    for obs, reward, info in steps:
        assert (reward, info["blocked"]) == ((1, 0) if obs["canMoveStates"] == 3 else (-1, 1))


def test_the_robot_stops_at_an_obstacle_and_can_back_away():
    env = arena(obstacles=[(0, 1)], objective="halt")
    obs, _, _ = act(env, FORWARD, sonar=0, times=20)
    assert 0.74 <= env.state[w.Y] <= 0.75
    assert (obs["canMoveStates"], obs["sectorStates"][0]) == (1, 2)
    obs, reward, _ = act(env, BACKWARD, sonar=0)
    assert (obs["canMoveStates"], reward) == (3, 0)


def test_a_near_echo_blocks_forward_motion():
    env = arena()
    env.state[w.ECHO] = 0.19
    act(env, FORWARD)
    assert env.state[w.Y] == 0


@pytest.mark.parametrize(
    ("setting", "move", "sonar", "earned"),
    [
        ({"label": (0, 1)}, HALT, 3, True),
        ({"label": (0, 0.88)}, HALT, 3, False),
        ({"label": (0, 1.12)}, HALT, 3, False),
        ({"label": (1, 0)}, HALT, 6, False),
        ({"label": (0, 1)}, SPIN_RIGHT, 3, False),
        ({"obstacles": [(0, 1)]}, HALT, 3, False),
        ({"label": (0, 1), "obstacles": [(0, 0.6)]}, HALT, 3, False),
    ],
)
def test_the_labels_reward(setting, move, sonar, earned):
    env = arena(**setting)
    env.state[w.EXPIRIES :] = 1000  # All is known, so exploring pays nothing.
    _, reward, info = act(env, move, sonar)
    assert (reward, info["label"]) == ((1, 1) if earned else (-0.1, 0))


def test_only_new_cells_pay_for_exploring():
    env = arena()
    assert [act(env, sonar=sonar)[1] for sonar in (3, 3, 5, 3)] == [1, -0.1, 1, -0.1]


def test_arenas_are_fresh_and_the_robot_never_enters_a_box():
    env = gymnasium.make("rlgraph/Wheelly-v0").unwrapped
    rng = np.random.default_rng(0)
    labels, blocked = set(), 0
    for seed in range(4):
        env.reset(seed=seed)
        boxes = env.state[w.BOXES : w.KINDS].reshape(-1, 3)
        assert len(np.unique(boxes[:11], axis=0)) == 11
        assert np.hypot(*boxes[:11, :2].T).max() <= 3
        labels.add(tuple(boxes[0]))
        for move in rng.choice([FORWARD, FORWARD, BACKWARD, SPIN_RIGHT], 100).repeat(20):
            *_, truncated, info = env.step({"move": move, "sensorAction": rng.integers(7)})
            gaps = np.maximum(np.abs(boxes[:, :2] - env.state[:2]) - boxes[:, 2:], 0)
            assert np.hypot(*gaps.T).min() >= 0.15
            blocked += info["blocked"]
        assert truncated
    assert len(labels) == 4 and blocked > 0


# One step turns by 6.6° or drives 0.0948 m, and either is a progress of 1.
@pytest.mark.parametrize(
    ("setting", "move", "sonar", "reward"),
    [
        ({"label": (0, 1)}, HALT, 3, 1),
        ({"label": (0, 1.05)}, HALT, 3, 0.8),
        ({"label": (0, 0.88)}, HALT, 3, 0.1),
        ({"label": (0, 0.7)}, BACKWARD, 3, 0.4),
        ({"label": (0, 2)}, FORWARD, 3, 0.4),
        ({"label": (0, 2)}, BACKWARD, 3, -0.2),
        ({"label": (2, 0)}, SPIN_RIGHT, 6, 0.4),
        ({"label": (-2, 0), "heading": 360}, SPIN_RIGHT, 0, -0.2),
        ({"label": (0, 4)}, HALT, 3, -0.3),
        ({"label": (0, 4)}, FORWARD, 3, 0),
        ({"label": (0, -4)}, FORWARD, 3, -0.3),
        ({"label": (0, 1), "obstacles": [(0, -0.255)]}, HALT, 3, -1),
    ],
)
def test_the_graded_reward(setting, move, sonar, reward):
    env = arena(**setting, objective="approach_label")
    env.state[w.KINDS : w.EXPIRIES], env.state[w.EXPIRIES :] = w.EMPTY, 1000
    assert act(env, move, sonar)[1] == pytest.approx(reward)


def test_the_graded_reward_pays_for_new_cells_and_for_a_label_that_is_only_remembered():
    env = arena(label=(0, 2), objective="approach_label")
    rewards = [act(env, HALT, sonar)[1] for sonar in (0, 0, 3, 0)]
    assert rewards == pytest.approx([-0.15, -0.3, 0.1, 0])


def test_the_graded_objective_changes_only_the_reward_and_pays_most_for_the_labels():
    rng, earned = np.random.default_rng(0), {0: [], 1: []}
    plain, graded = (arena(label=(0, 1), objective=x) for x in ("find_label", "approach_label"))
    for _ in range(1000):
        move = rng.choice([HALT, HALT, FORWARD, BACKWARD, 17, 27])
        sonar = rng.choice([3, rng.integers(7)])
        act(plain, move, sonar)
        _, reward, info = act(graded, move, sonar)
        assert np.array_equal(plain.state, graded.state)
        earned[info["label"]].append(reward)
    assert min(earned[1]) > max(earned[0])


def test_the_picture_shows_this_episodes_trail_and_rewards():
    def pixels(picture, colour):
        return (np.abs(picture - np.array(colour)).max(-1) < 12).sum()

    env = gymnasium.make("rlgraph/Wheelly-v0", objective="halt", render_mode="rgb_array")
    env.reset(seed=0)
    first, green, trail = env.render(), (58, 157, 106), (123, 163, 204)
    act(env, FORWARD, times=8)
    driven = env.render()
    act(env, HALT, times=20)
    chart = np.s_[first.shape[1] :]
    assert pixels(driven, trail) > pixels(first, trail) + 10
    assert pixels(env.render()[chart], green) > 500 > pixels(driven[chart], green)
    env.reset(seed=0)
    assert np.array_equal(env.render(), first)


def test_it_trains_in_the_compiled_loop(tmp_path):
    spec = {"env": "rlgraph/Wheelly-v0", "algorithm": "td_ac", "train": {"steps": 2}}
    assert rlgraph.train(spec, tmp_path, {"evaluate": False}).summary["compiled_environment"]
