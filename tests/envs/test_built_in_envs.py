import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

from rlgraph.envs import BUILT_IN, EQUIVALENTS, FMU_ID

PLANT = {"A": -1, "B": 1, "C": 1, "sample_time": 0.1, "sensor_noise": 0.1}
each_env = pytest.mark.parametrize("env_id", [x for x in BUILT_IN | EQUIVALENTS if x != FMU_ID])


def make(env_id, **kwargs):
    spec = EnvSpec(env_id, EQUIVALENTS[env_id].compiled) if env_id in EQUIVALENTS else env_id
    return gymnasium.make(spec, **kwargs, **(PLANT if "StateSpace" in env_id else {})).unwrapped


@each_env
@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
def test_gymnasiums_checker_passes(env_id):
    check_env(make(env_id, render_mode="rgb_array"))


@each_env
def test_random_play_stays_in_the_space_and_changes_the_picture(env_id):
    env = make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    env.action_space.seed(0)
    first = env.render()
    for _ in range(600):
        obs, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        assert obs in env.observation_space
        assert np.isfinite([reward, *env.state[:100]]).all()
        if terminated or truncated:
            break
    assert env.render().shape == first.shape
    assert not np.array_equal(env.render(), first)


@each_env
def test_state_and_rng_are_all_that_a_resume_needs(env_id):
    env, resumed = make(env_id), make(env_id)
    env.reset(seed=1)
    resumed.reset(seed=2)
    env.action_space.seed(0)
    env.step(env.action_space.sample())
    resumed.state[:], resumed.rng[:] = env.state, env.rng
    clone = copy.deepcopy(env)
    for _ in range(25):
        action = env.action_space.sample()
        expected = env.step(action)
        assert data_equivalence(resumed.step(action), expected, exact=True)
        assert data_equivalence(clone.step(action), expected, exact=True)


def test_importing_the_package_registers_ids_without_heavy_libraries():
    code = (
        "import sys, gymnasium, rlgraph; gymnasium.spec('rlgraph/Wheelly-v0');"
        "print([name for name in ('numba', 'scipy', 'PIL') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("env_id", "name", "value"),
    [
        ("rlgraph/WindyCartPole-v0", "wind_power", -1),
        ("rlgraph/WindyCartPole-v0", "wind_period", 2.5),
        ("rlgraph/Reacher-v0", "max_speed", 0),
        ("rlgraph/Wheelly-v0", "objective", "dance"),
    ],
)
def test_a_bad_argument_is_named(env_id, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        make(env_id, **{name: value})
