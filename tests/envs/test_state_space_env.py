import gymnasium
import numpy as np
import pytest
from scipy import signal

LAG = {"A": -1, "B": 1, "C": 1, "sample_time": 0.1}


def make(**kwargs):
    return gymnasium.make("rlgraph/StateSpace-v0", **(LAG | kwargs)).unwrapped


def run(env, actions, seed=0):
    """Observations, rewards, and a column for each entry of info."""
    env.reset(seed=seed)
    steps = [env.step(np.atleast_1d(action)) for action in actions]
    info = {name: np.array([step[4][name] for step in steps]) for name in env.info}
    return np.array([step[0] for step in steps]), np.array([step[1] for step in steps]), info


def simulate(system, inputs, dt, start=None):
    """SciPy's states after each step, with the inputs held."""
    times = dt * np.arange(len(inputs) + 1)
    states = signal.lsim(system, np.vstack([inputs, inputs[-1]]), times, start, interp=False)[2]
    return states[1:].reshape(len(inputs), -1)


@pytest.mark.parametrize("seed", range(8))
def test_random_plants_follow_scipy(seed):
    rng = np.random.default_rng(seed)
    n, (m, p, q) = rng.integers(1, 5), rng.integers(2, 4, 3)
    shapes = {"A": (n, n), "B": (n, m), "C": (p, n), "D": (p, m), "E": (n, q), "F": (p, q)}
    matrices = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    a, b, c, d, e, f = matrices.values()
    start, loads, target = rng.normal(size=n), rng.normal(size=(3, q)), rng.normal(size=p)
    scale, effort = rng.random(p), rng.random(m)
    env = make(
        **{name: matrix.tolist() for name, matrix in matrices.items()},
        horizon=30,
        input_limits=[-0.5, 0.8],
        initial_state=start,
        disturbance={"steps": loads},
        target=target,
        reward_scale=scale,
        effort_cost=effort,
        observe_state=True,
    )
    actions = rng.uniform(-1, 1, (30, m))
    obs, rewards, info = run(env, actions)

    held = actions.clip(-0.5, 0.8)
    inputs, direct = np.hstack([held, loads.repeat(10, axis=0)]), np.hstack([d, f])
    states = simulate((a, np.hstack([b, e]), c, direct), inputs, 0.1, start)
    errors = target - states @ c.T - inputs @ direct.T
    expected = np.hstack([errors, np.tile(target, (30, 1)), states])
    np.testing.assert_allclose(obs, expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(rewards, -np.abs(errors) @ scale - held**2 @ effort)
    np.testing.assert_allclose(info["output_1"], target[1] - errors[:, 1])


def test_the_motor_at_50_ms():
    env = gymnasium.make("rlgraph/DCMotor-v0").unwrapped
    obs, rewards, info = run(env, [1.0] * 120 + [50.0] * 120)
    assert info["output"][[100, 200]] == pytest.approx([18.98, 18.98 * 43.83], rel=1e-3)
    assert info["target"].tolist() == np.repeat([10, 50, 100, 150, 200, 250, 300, 358], 30).tolist()
    assert rewards == pytest.approx(-0.95 * np.abs(info["target"] - info["output"]) / 358)
    assert obs[:-1, 1].tolist() == info["target"][1:].tolist()  # A target is seen before it counts.
    assert env.time_limit == 240
    assert env.action_space == gymnasium.spaces.Box(-50, 50, (1,))


def test_the_motor_at_1_ms_with_load_torque_follows_scipy():
    load = {"random": [0, 0.05], "every": 50}
    env = gymnasium.make("rlgraph/DCMotor-v0", sample_time=0.001, target=173, disturbance=load)
    volts = np.random.default_rng(0).uniform(0, 20, 200)
    _, _, info = run(env.unwrapped, volts)
    r, inductance, k, b, j = 1.93, 0.0062, 0.05247, 5.97e-6, 6.76e-6
    per_row = np.array([[inductance], [j]])
    system = [[-r, -k], [k, -b]] / per_row, [[1, 0], [0, -1]] / per_row, [[0, 1]], [[0, 0]]
    speeds = simulate(system, np.column_stack([volts, info["disturbance"]]), 0.001)[:, 1]
    np.testing.assert_allclose(info["error"], 173 - speeds)
    assert len(set(info["disturbance"])) == 4


def test_a_disturbance_without_its_own_matrix_adds_to_the_input():
    pushed = run(make(D=0.5, disturbance=0.25), [0.5] * 10)[2]["output"]
    assert pushed == pytest.approx(0.75 * (1.5 - np.exp(-0.1 * np.arange(1, 11))))


def test_random_targets_and_starts_follow_the_seed():
    env = make(target={"random": [2, 3], "every": 5}, initial_state={"random": [-1, 0]})
    first, again, other = (run(env, [0] * 200, seed)[2] for seed in (0, 0, 1))
    levels = first["target"].reshape(40, 5)
    assert (levels == levels[:, :1]).all() and len(np.unique(levels)) == 40
    assert 2 <= levels.min() < 2.2 and 2.8 < levels.max() <= 3
    assert first["error"].tolist() == again["error"].tolist()
    assert -1 < first["output"][0] != other["output"][0] < 0


def test_noise_reaches_only_the_observation():
    obs, rewards, _ = run(make(sensor_noise=0.2), [0] * 2000)
    assert set(rewards) == {-1}
    assert (obs[:, 0].mean(), obs[:, 0].std()) == pytest.approx((1, 0.2), abs=0.015)


def test_an_unstable_plant_ends_at_its_limit_and_pays_for_the_rest():
    doubling = np.log(2) / 0.1
    env = make(A=doubling, initial_state=1, state_limit=10, horizon=20, failure_cost=5)
    env.reset(seed=0)
    _, rewards, ended, _, infos = zip(*(env.step([0]) for _ in range(4)), strict=True)
    assert rewards == pytest.approx([-1, -3, -7, -9 * 17 - 5])
    assert ended == (False, False, False, True)
    assert infos[-1]["output"] == 10
    assert np.isfinite(run(make(A=500), [1] * 200)[0]).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("A", None),
        ("A", [[1, 2]]),
        ("A", [[1, 2], [3]]),
        ("A", []),
        ("A", [[[1]]]),
        ("A", "1e-3"),
        ("B", [[1], [2]]),
        ("B", float("nan")),
        ("C", [1, 2]),
        ("D", [1, 2]),
        ("E", [[1], [2]]),
        ("F", 1),
        ("sample_time", 0),
        ("horizon", 0.5),
        ("action_range", [1, -1]),
        ("action_range", 0),
        ("input_limits", [2, 3]),
        ("input_limits", [1]),
        ("target", [1, 2]),
        ("target", {"steps": []}),
        ("target", {"step": [1]}),
        ("target", {"steps": [1], "every": 0}),
        ("disturbance", {"random": [1, 0]}),
        ("sensor_noise", -1),
        ("initial_state", {"steps": [1]}),
        ("state_limit", 0),
        ("observe_state", "yes"),
        ("reward_scale", -1),
        ("effort_cost", True),
        ("failure_cost", float("inf")),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=rf"^{name}\b"):
        make(**{name: value})


def test_a_plant_that_overflows_within_one_step_is_refused():
    with pytest.raises(ValueError, match=r"^sample_time must be short"):
        make(A=1e5)
