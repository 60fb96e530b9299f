"""Equivalent to Gymnasium's Pendulum-v1: swing a rod of unit mass and length upright."""

import math

import numpy as np
from gymnasium import spaces

from rlgraph.envs.canvas import INK, ORANGE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, clip, helper, uniform, wrap

GRAVITY, DT, MAX_SPIN, MAX_TORQUE = 10.0, 0.05, 8.0, 2.0
ANGLE, SPIN = range(2)  # state; the angle is 0 upright


@helper
def observe(state: Array, obs: Array) -> None:
    obs[0], obs[1], obs[2] = math.cos(state[ANGLE]), math.sin(state[ANGLE]), state[SPIN]


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    state[ANGLE] = uniform(rng, -math.pi, math.pi)
    state[SPIN] = uniform(rng, -1.0, 1.0)
    observe(state, obs)


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    angle, spin = state[ANGLE], state[SPIN]
    torque = clip(action[0], -MAX_TORQUE, MAX_TORQUE)
    turn = 1.5 * GRAVITY * math.sin(angle) + 3 * torque
    state[SPIN] = clip(spin + DT * turn, -MAX_SPIN, MAX_SPIN)
    state[ANGLE] = angle + DT * state[SPIN]
    observe(state, obs)
    return -(wrap(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2), False


def draw(state: Array, params: Array) -> Array:
    canvas = Canvas(-1.3, 1.3, -1.3, 1.3, 400)
    canvas.rod((0, 0), (-math.sin(state[ANGLE]), math.cos(state[ANGLE])), ORANGE, 0.14)
    canvas.disc((0, 0), 0.04, INK)
    return canvas.pixels()


class Pendulum(CompiledEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        high = np.array([1, 1, MAX_SPIN], np.float32)
        super().__init__(
            reset,
            step,
            observation_space=spaces.Box(-high, high),
            action_space=spaces.Box(-MAX_TORQUE, MAX_TORQUE, (1,)),
            state_size=2,
            draw=draw,
            render_mode=render_mode,
            render_fps=1 / DT,
        )
