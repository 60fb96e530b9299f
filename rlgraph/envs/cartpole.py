"""The cart-pole of Barto, Sutton and Anderson (1983), as Gymnasium has it, and with wind."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.envs import arguments
from rlgraph.envs.canvas import BLUE, GREY, INK, ORANGE, RED, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, helper, uniform

GRAVITY, FORCE, DT = 9.8, 10.0, 0.02
POLE_MASS, MASS, HALF_POLE = 0.1, 1.1, 0.5
MAX_X, MAX_ANGLE = 2.4, math.radians(12)

X, SPEED, ANGLE, SPIN, CALM_STEPS = range(5)  # state
WIND_POWER, WIND_PERIOD = range(2)  # params


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    for i in range(4):
        obs[i] = state[i] = uniform(rng, -0.05, 0.05)


@helper
def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    x, speed, angle, spin = state[X], state[SPEED], state[ANGLE], state[SPIN]
    sin, cos = math.sin(angle), math.cos(angle)
    force = FORCE if action[0] == 1 else -FORCE
    push = (force + POLE_MASS * HALF_POLE * spin**2 * sin) / MASS
    turn = (GRAVITY * sin - cos * push) / (HALF_POLE * (4 / 3 - POLE_MASS * cos**2 / MASS))
    obs[X] = state[X] = x + DT * speed
    obs[SPEED] = state[SPEED] = speed + DT * (push - POLE_MASS * HALF_POLE * turn * cos / MASS)
    obs[ANGLE] = state[ANGLE] = angle + DT * spin
    obs[SPIN] = state[SPIN] = spin + DT * turn
    return 1.0, abs(state[X]) > MAX_X or abs(state[ANGLE]) > MAX_ANGLE


def windy_step(
    state: Array, params: Array, rng: Array, action: Array, obs: Array
) -> tuple[float, bool]:
    state[CALM_STEPS] += 1
    if state[CALM_STEPS] >= params[WIND_PERIOD]:
        state[CALM_STEPS] = 0
        state[ANGLE] += uniform(rng, -params[WIND_POWER], params[WIND_POWER])
    return step(state, params, rng, action, obs)


def draw(state: Array, params: Array) -> Array:
    canvas = Canvas(-2.8, 2.8, -0.6, 1.8, 600)
    canvas.line([(-MAX_X, -0.22), (MAX_X, -0.22)], GREY, 0.03)
    x, angle = state[X], state[ANGLE]
    canvas.box((x, 0), 0.56, 0.24, BLUE)
    for side in (-1, 1):
        canvas.line([(side * MAX_X, -0.3), (side * MAX_X, -0.05)], RED, 0.03)
        canvas.disc((x + side * 0.17, -0.13), 0.08, INK)
    tip = x + 2 * HALF_POLE * math.sin(angle), 0.1 + 2 * HALF_POLE * math.cos(angle)
    canvas.rod((x, 0.1), tip, ORANGE, 0.08)
    canvas.disc((x, 0.1), 0.03, INK)
    return canvas.pixels()


def _shared(wind_power: float) -> dict[str, Any]:
    high = np.array([2 * MAX_X, np.inf, 2 * MAX_ANGLE + wind_power, np.inf], np.float32)
    return {
        "observation_space": spaces.Box(-high, high),
        "action_space": spaces.Discrete(2),
        "draw": draw,
        "render_fps": 1 / DT,
    }


class CartPole(CompiledEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(reset, step, state_size=4, render_mode=render_mode, **_shared(0.0))


class WindyCartPole(CompiledEnv):
    """Every `wind_period` steps, a gust turns the pole by up to `wind_power` radians."""

    def __init__(
        self, wind_power: float = 0.05, wind_period: int = 20, render_mode: str | None = None
    ) -> None:
        wind_power = arguments.number("wind_power", wind_power)
        super().__init__(
            reset,
            windy_step,
            state_size=5,
            params=(wind_power, arguments.whole("wind_period", wind_period)),
            time_limit=500,
            render_mode=render_mode,
            **_shared(wind_power),
        )
