"""Compiled equivalents of Gymnasium's two versions of Andrew Moore's mountain car (1990)."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.envs.canvas import BLUE, GREEN, GREY, INK, PALE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, clip, helper, uniform

LEFT, RIGHT, MAX_SPEED, GRAVITY = -1.2, 0.6, 0.07, 0.0025
X, SPEED = range(2)  # state
GOAL = 0  # params


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    obs[X] = state[X] = uniform(rng, -0.6, -0.4)
    obs[SPEED] = 0.0


@helper
def drive(state: Array, params: Array, push: float, obs: Array) -> bool:
    """Move the car, and say whether it has arrived."""
    speed = clip(state[SPEED] + (push - GRAVITY * math.cos(3 * state[X])), -MAX_SPEED, MAX_SPEED)
    obs[X] = state[X] = clip(state[X] + speed, LEFT, RIGHT)
    obs[SPEED] = state[SPEED] = max(speed, 0.0) if state[X] == LEFT else speed
    return state[X] >= params[GOAL] and speed >= 0


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    return -1.0, drive(state, params, 0.001 * (action[0] - 1), obs)


def continuous_step(
    state: Array, params: Array, rng: Array, action: Array, obs: Array
) -> tuple[float, bool]:
    arrived = drive(state, params, 0.0015 * clip(action[0], -1.0, 1.0), obs)
    return 100.0 * arrived - 0.1 * action[0] ** 2, arrived


def _road(x: Any) -> Array:
    return np.stack([x, 0.3 * np.sin(3 * x)], axis=-1)


def draw(state: Array, params: Array) -> Array:
    canvas = Canvas(LEFT - 0.1, RIGHT + 0.1, -0.45, 0.6, 600)
    road = _road(np.linspace(LEFT - 0.1, RIGHT + 0.1, 100))
    canvas.polygon([*road, (RIGHT + 0.1, -1), (LEFT - 0.1, -1)], PALE)
    canvas.line(road, GREY, 0.008)
    flag = _road(params[GOAL]) + np.array([[0, 0], [0, 0.18], [0.09, 0.15], [0, 0.12]])
    canvas.polygon(flag[1:], GREEN)
    canvas.line(flag[:2], INK, 0.008)
    back, front = _road(state[X] + np.array([-0.04, 0.04]))
    along = (front - back) / np.linalg.norm(front - back)
    up = np.array([-along[1], along[0]])
    canvas.rod(back + 0.055 * up, front + 0.055 * up, BLUE, 0.06)
    for wheel in (back, front):
        canvas.disc(wheel + 0.02 * up, 0.02, INK)
    return canvas.pixels()


def _shared() -> dict[str, Any]:
    low, high = np.array([[LEFT, -MAX_SPEED], [RIGHT, MAX_SPEED]], np.float32)
    return {"observation_space": spaces.Box(low, high), "state_size": 2, "draw": draw}


class MountainCar(CompiledEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        actions = spaces.Discrete(3)
        super().__init__(
            reset, step, action_space=actions, params=[0.5], render_mode=render_mode, **_shared()
        )


class MountainCarContinuous(CompiledEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(
            reset,
            continuous_step,
            action_space=spaces.Box(-1.0, 1.0, (1,)),
            params=[0.45],
            render_mode=render_mode,
            **_shared(),
        )
