"""What plants have beyond fixed matrices, against SciPy on a grid that holds every jump."""

from functools import reduce

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import rlgraph
from rlgraph.examples import examples

OVEN = {"num": [2], "den": [[30, 1], [5, 1]], "sample_time": 2, "action_range": [0, 1]}
LAG = {"A": -1, "B": 1, "C": 1, "sample_time": 0.1}


def make(base=LAG, **kwargs):
    return gymnasium.make("rlgraph/StateSpace-v0", **(base | kwargs)).unwrapped


def varied(nominal, vary=0.3, **name):
    return {"nominal": nominal, "vary": vary, **name}


def play(env, actions, signal="output", seed=0):
    env.reset(seed=seed)
    values = []
    for action in actions:
        env.step(np.atleast_1d(action))
        values.append(env.state[env.signal(signal)].copy())
    return np.squeeze(values)


def fine_response(system, fine_input, sample_time, ticks):
    """SciPy's output just before the end of each step, for an input held over each tick."""
    system = signal.lti(*system).to_ss()
    u = np.reshape(fine_input, (len(fine_input), -1))
    times = np.arange(len(u) + 1) * sample_time / ticks
    x = signal.lsim(system, np.vstack([u, u[-1:]]), times, interp=False)[2].reshape(len(times), -1)
    return np.squeeze(x[ticks::ticks] @ system.C.T + u[ticks - 1 :: ticks] @ system.D.T)


def late(fine_input, ticks):
    return np.concatenate([np.zeros(ticks), fine_input])[: len(fine_input)]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    lags=st.lists(st.floats(0.01, 50), min_size=1, max_size=4),
    leads=st.lists(st.floats(0.1, 3) | st.floats(-3, -0.1), max_size=2),
    delay=st.integers(0, 45),
    sample_time=st.sampled_from([0.1, 0.3, 2.0]),
)
def test_a_transfer_function_with_any_delay_equals_scipy(lags, leads, delay, sample_time):
    num, den = [[2], *([x, 1] for x in leads[: len(lags)])], [[x, 1] for x in lags]
    env = make({}, num=num, den=den, sample_time=sample_time, delay=delay * sample_time / 10)
    actions = np.random.default_rng(0).uniform(-1, 1, 20)
    system = reduce(np.convolve, num), reduce(np.convolve, den)
    expected = fine_response(system, late(actions.repeat(10), delay), sample_time, 10)
    assert play(env, actions) == pytest.approx(expected, abs=1e-8, rel=1e-8)


@pytest.mark.parametrize(("period", "delay"), [(2, 0), (2, 8.3), (0.5, 0.7), (5, 1)])
def test_pwm_switches_within_steps_and_holds_its_duty_for_a_period(period, delay):
    duties = np.random.default_rng(0).integers(0, 6, 30) / 5
    ticks, width = np.arange(30 * 20), round(period * 10)  # of 0.1 s
    on = ticks % width < np.round(duties[ticks // width * width // 20] * width)
    expected = fine_response(([2], [150, 35, 1]), late(on, round(delay * 10)), 2, 20)
    env = make(OVEN, pwm_period=period, delay=delay)
    assert play(env, duties) == pytest.approx(expected, abs=1e-9)
    assert play(env, duties, "input") == pytest.approx(duties)


def test_each_input_has_its_own_delay():
    a, b, d = [[-1, 2], [-3, -0.5]], [[1, 0.5], [0, 2]], [[0, 0.1], [0.2, 0]]
    env = make(A=a, B=b, C=np.eye(2), D=d, delay=[0.03, 0.25])
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    fine = np.column_stack([late(u.repeat(10), n) for u, n in zip(actions.T, (3, 25), strict=True)])
    expected = fine_response((a, b, np.eye(2), d), fine, 0.1, 10)
    assert play(env, actions) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("fast", [5, 1e-6])
def test_a_drawn_plant_is_one_of_its_range(fast):
    """The draw of the gain is read from the settled output; the lag and the delay share it."""
    gain, lag, delay = (varied(x, name="all") for x in (2, 30, 8))
    env = make(OVEN, num=[gain], den=[[lag, 1], [fast, 1]], delay=delay)
    for seed in range(3):
        drawn = play(env, [1] * 700, seed=seed)
        point = (drawn[-1] / 2 - 1) / 0.3
        assert 0 < abs(point) < 1
        assert drawn == pytest.approx(play(env.at(point), [1] * 700), abs=1e-8)


def test_numbers_are_drawn_uniformly_and_apart():
    env = make(A=-1e3 * np.eye(2), B=[varied(1e3), varied(-2e3, 0.1)], C=np.eye(2))
    assert [x.name for x in env.varied] == ["B[0]", "B[1]"]
    gains = np.array([play(env, [1], seed=seed) for seed in range(400)])
    quartiles = np.array([[0.7, 0.85, 1, 1.15, 1.3], [-2.2, -2.1, -2, -1.9, -1.8]])
    assert pytest.approx(quartiles, abs=0.04) == np.quantile(gains, np.linspace(0, 1, 5), 0).T
    assert abs(np.corrcoef(gains.T)[0, 1]) < 0.15
    assert play(env.at([1, -1]), [1]) == pytest.approx([1.3, -1.8])
    assert env.model.b.ravel().tolist() == [1e3, -2e3]


def test_a_share_of_episodes_is_at_the_corners():
    env = make(A=-1e3 * np.eye(2), B=[varied(1e3), varied(1e3)], C=np.eye(2), corner_share=0.25)
    gains = np.array([play(env, [1], seed=seed) for seed in range(400)]).round(9)
    at_end = np.isin(gains, (0.7, 1.3))
    assert (at_end[:, 0] == at_end[:, 1]).all() and at_end.mean() == pytest.approx(0.25, abs=0.06)
    assert len(np.unique(gains[at_end[:, 0]], axis=0)) == 4


def test_the_rate_limit_and_the_costs_follow_the_applied_input():
    costs = {"reward_scale": 0, "rate_cost": 10, "travel_cost": 1, "effort_cost": 100}
    env = make(rate_limit=3, input_limits=[-1, 0.8], observe_input=True, **costs)
    assert play(env, [1, 1, 1, -1, 0.4], "input") == pytest.approx([0.3, 0.6, 0.8, 0.5, 0.4])
    obs, reward, *_ = env.step([-1])
    assert obs[env.layout.inputs] == pytest.approx([0.1])
    assert reward == pytest.approx(-(10 * 0.3**2 + 0.3 + 100 * 0.1**2))


def test_relative_costs_do_not_depend_on_units():
    def rewards(volts, metres):
        target = {"random": [metres, 3 * metres], "every": 2}
        costs = {"effort_cost": 1, "rate_cost": 2, "travel_cost": 3, "relative_costs": True}
        env = make(B=metres / volts, action_range=volts, target=target, **costs)
        env.reset(seed=0)
        return [env.step([volts * u])[1] for u in (0.5, -1, 0.2, 0.9)]

    assert rewards(1, 1) == pytest.approx(rewards(230, 0.001))


def test_sensors_round_what_is_observed_but_not_what_is_scored():
    kwargs = {"initial_state": 0.37, "observe_state": True, "observe_input": True}
    obs, info = make(sensor_resolution=0.25, **kwargs).reset(seed=0)
    assert obs == pytest.approx([0.75, 1, 0.37, 0]) and info["output"] == 0.37
    names = {"inputs": "heater", "outputs": ["heat"]}
    env = make(sensor_resolution=[0.25, 0.1], dict_observation=True, names=names, **kwargs)
    obs = {key: np.round(x.tolist(), 6).tolist() for key, x in env.reset(seed=0)[0].items()}
    assert obs == {"error": [0.75], "input": [0], "sensors": [0.25, 0.4], "target": [1]}
    assert env.observation_names == ("heat error", "last heater", "heat", "state", "heat target")


def test_a_transfer_functions_limit_is_on_its_output():
    env = make({}, num=1e8, den=[1, 10, 1e8], sample_time=1e-5, state_limit=1.5)
    env.reset(seed=0)
    steps = [env.step([1]) for _ in range(21)]
    assert [x[2] for x in steps] == [False] * 20 + [True]  # 1 − cos(ωt) is 1.5 at 0.209 ms


@pytest.mark.parametrize(
    ("start", "kwargs"),
    [
        ("num has degree 3 and den only 2, so .* improper", {"num": [[1, 1], [1, 2, 3]]}),
        ("num is missing", {"num": None}),
        ("num must", {"num": [0]}),
        ("num must", {"num": "2s + 1"}),
        ("den must", {"den": [0, 3]}),
        ("den must", {"den": []}),
        ("den must", {"den": [[[1, 1]]]}),
        ("den must", {"den": [[1, 1]] * 31}),
        ("A cannot", {"A": -1}),
        ("observe_state needs", {"observe_state": True}),
        ("initial_state needs", {"initial_state": {"random": 1}}),
        ("delay must", {"delay": -1}),
        ("delay must", {"delay": [1, 2]}),
        ("delay must", {"delay": 1e12}),
        ("delay must", {"delay": {"nominal": 1}}),
        ("delay.vary must", {"delay": varied(1, 30)}),
        (r"num\[0\].nominal must", {"num": [varied([1, 2])]}),
        ("sample_time cannot vary", {"sample_time": varied(1)}),
        ("corner_share must", {"corner_share": 2}),
        ("rate_limit must", {"rate_limit": 0}),
        ("pwm_period must", {"pwm_period": 1e-5}),
        ("sensor_resolution must", {"sensor_resolution": [1, 2]}),
        ("names must", {"names": {"input": ["u"]}}),
        ("names.inputs must", {"names": {"inputs": ["u", "v"]}}),
        ("names.outputs must", {"names": {"outputs": [1]}}),
    ],
)
def test_a_bad_argument_is_named(start, kwargs):
    with pytest.raises(ValueError, match=f"^{start}"):
        make(OVEN, **kwargs)


def test_the_recipes_policy_rests_only_where_the_error_is_zero(tmp_path):
    brief = {"train.steps": 20_000, "algorithm.learning_rate": 0.01, "evaluate": False}
    policy = rlgraph.load(rlgraph.train(examples()["plant"], tmp_path, brief, curves=False))
    steady = {"input": [0.3], "sensors": [0.8]}
    at_target = [policy.act(steady | {"error": [0], "target": [0.8]}) for _ in range(3)]
    assert np.ravel(at_target) == pytest.approx(0.3, abs=1e-6)
    assert abs(policy.act(steady | {"error": [0.2], "target": [1]}) - 0.3) > 1e-4
