import inspect
import random
from random import gauss

import gymnasium
import numba
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy import stats

from rlgraph.envs import CompiledEnv, compiled_equivalent, helper, normal, uniform
from rlgraph.envs.loop import call_step
from rlgraph.envs.signatures import RESET, STEP
from rlgraph.errors import RunError, UsageError
from rlgraph.jit import address_of

SETTINGS = {"gain": 2}


def reset(state, params, rng, obs):
    state[0] += uniform(rng, -1, 1)
    obs[0] = state[0]


@helper
def nudge(rng, size):
    return size * normal(rng)


def step(state, params, rng, action, obs):
    state[0] += action[0] + nudge(rng, params[0])
    obs[0] = state[0]
    return 1, np.abs(state[0]) > 5


def make(reset=reset, step=step, **changes):
    settings = {
        "observation_space": spaces.Box(-9, 9, (1,)),
        "action_space": spaces.Discrete(3, start=-1),
        "state_size": 1,
        "params": [0.1],
    }
    return CompiledEnv(reset, step, **(settings | changes))


def test_the_stream_is_splitmix64():
    rng = np.array([1234567], np.uint64)
    known = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [uniform(rng, 0, 2**53) for _ in known] == [bits >> 11 for bits in known]


@pytest.mark.filterwarnings("error")
def test_draws_have_their_distributions_and_are_the_same_compiled():
    def draws(rng):
        return [(uniform(rng, -2, 3), normal(rng)) for _ in range(5000)]

    plain, compiled = (np.array(f(np.zeros(1, np.uint64))) for f in (draws, numba.njit(draws)))
    np.testing.assert_allclose(plain, compiled, rtol=1e-14)
    assert stats.kstest(plain[:, 0], stats.uniform(-2, 5).cdf).pvalue > 0.001
    assert stats.kstest(plain[:, 1], stats.norm.cdf).pvalue > 0.001


def test_a_users_environment_is_the_same_plain_and_compiled():
    compiled, plain = (make(time_limit=3, info={"place": 0}) for _ in range(2))
    plain.plain = True
    check_env(compiled, skip_render_check=True)
    assert data_equivalence(compiled.reset(seed=3), plain.reset(seed=3))
    for last in (False, False, True):
        obs, reward, terminated, truncated, info = result = compiled.step(-1)
        assert data_equivalence(result, plain.step(-1))
        assert (reward, terminated, truncated) == (1.0, False, last)
        assert info == {"place": pytest.approx(obs[0])}


def test_compiled_functions_are_called_by_address_and_compile_once():
    @numba.njit
    def reward(step, state, rng):
        return call_step(step, (state, np.zeros(1), rng, np.ones(1), np.zeros(4)))[0]

    assert make().compile() == make().compile()
    for env in (make(), compiled_equivalent("CartPole-v1")):
        assert [f.signatures for f in env.compile()] == [[RESET.args], [STEP.args]]
        assert reward(address_of(env.compile()[1]), env.state, env.rng) == 1


def test_nested_spaces_are_flat_in_sorted_order():
    def echo(state, params, rng, action, obs):
        obs[:] = action
        return action[0], False

    space = spaces.Dict([("z", spaces.Box(0, 9, (2,))), ("a", spaces.Discrete(2, start=5))])
    env = make(step=echo, observation_space=space, action_space=space)
    env.plain = True
    env.reset()
    obs, reward, *_ = env.step({"z": [1, 2], "a": 6})
    assert (obs["a"], obs["z"].tolist(), reward) == (6, [1, 2], 6)


def undecorated(x):
    return x


@helper
def misspelt(state):
    return state.summ()  # fault


@helper
def noisy():
    return gauss(0, 1)  # fault


@helper
def past_the_end(state):
    return state[7]  # fault


def calls_python(state, params, rng, action, obs):
    return undecorated(1.0), False  # fault


def reads_a_dict(state, params, rng, action, obs):
    return SETTINGS["gain"], False  # fault


def names_nothing(state, params, rng, action, obs):
    return speed, False  # fault  # noqa: F821


def float_index(state, params, rng, action, obs):
    return state[action[0]], False  # fault


def returns_too_much(state, params, rng, action, obs):
    return obs, 1.0, False  # fault


def imports(state, params, rng, action, obs):
    import math  # fault

    return math.pi, False


def takes_too_little(state, action):  # fault
    return 1.0, False


def numpy_noise(state, params, rng, action, obs):
    return np.random.rand(), False  # fault


def python_noise(state, params, rng, action, obs):
    return random.random(), False  # fault


def divides(state, params, rng, action, obs):
    state[0] = state[0] + 1 if action[0] else 0.0
    return 1 / state[0], False  # fault


def overruns(state, params, rng, action, obs):
    obs[1] = 0  # fault
    return 1.0, False


def calling(function):
    def with_state(state, params, rng, action, obs):
        return function(state), False

    def without(state, params, rng, action, obs):
        return function(), False

    return with_state if function.__code__.co_argcount else without


def fault_in(function):
    lines, first = inspect.getsourcelines(function)
    return next((n, line.strip()) for n, line in enumerate(lines, first) if "# fault" in line)


HELPERS = (misspelt, noisy, past_the_end)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (calls_python, "decorate it with rlgraph.envs.helper"),
        (reads_a_dict, "SETTINGS is a dict"),
        (names_nothing, "'speed' is not defined"),
        (float_index, "getitem(array(float64, 1d, C), float64)"),
        (returns_too_much, "must return (reward, terminated)"),
        (imports, "IMPORT_NAME"),
        (takes_too_little, "(state, params, rng, action, obs)"),
        (misspelt, "Unknown attribute 'summ'"),
        (numpy_noise, "uniform(rng"),
        (python_noise, "uniform(rng"),
        (noisy, "normal(rng)"),
    ],
)
def test_a_compile_error_gives_the_line_and_the_cause(function, cause):
    env = make(step=calling(function) if function in HELPERS else function)
    with pytest.raises(UsageError) as caught:
        env.compile()
    headline, source = str(caught.value).splitlines()
    number, line = fault_in(function)
    assert f"test_compiled_env.py:{number}: " in headline and cause in headline
    assert source.strip() == line


@pytest.mark.parametrize("function", [divides, overruns, past_the_end])
def test_a_run_time_error_gives_the_line(function):
    env = make(step=calling(function) if function in HELPERS else function)
    env.reset(seed=0)
    with pytest.raises(RunError) as caught:
        env.step(0)
    number, line = fault_in(function)
    assert f'test_compiled_env.py", line {number}' in str(caught.value)
    assert line in str(caught.value)


def test_plain_mode_runs_what_numba_cannot():
    env = make(step=reads_a_dict)
    env.plain = True
    env.reset()
    assert env.step(0)[1] == 2


@pytest.mark.parametrize("action", [2, 0.5, float("nan"), [0, 0], "left", None])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = make()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    obs, _ = env.reset(seed=0)
    with pytest.raises(ValueError, match="does not fit Discrete"):
        env.step(action)
    assert env.state == pytest.approx(obs)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("step", print),
        ("state_size", -1),
        ("params", {"gain": 1}),
        ("time_limit", 0),
        ("info", {"place": 1}),
        ("render_mode", "rgb_array"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        make(**{name: value})
