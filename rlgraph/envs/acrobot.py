"""Equivalent to Gymnasium's Acrobot-v1, with the equations of Sutton and Barto's book."""

import math

import numpy as np
from gymnasium import spaces

from rlgraph.envs.canvas import BLUE, GREEN, INK, ORANGE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, clip, helper, uniform, wrap

GRAVITY, DT, GOAL_HEIGHT = 9.8, 0.2, 1.0
MAX_SPINS = 4 * math.pi, 9 * math.pi

Motion = tuple[float, float, float, float]  # the angles of shoulder and elbow, then their rates


@helper
def rates(motion: Motion, torque: float) -> Motion:
    """Each link has unit mass, length and inertia, and its centre of mass half way along."""
    shoulder, elbow, shoulder_spin, elbow_spin = motion
    sin, cos = math.sin(elbow), math.cos(elbow)
    whole, coupling, lower = 3.5 + cos, 1.25 + 0.5 * cos, 1.25  # the mass matrix
    lower_weight = 0.5 * GRAVITY * math.sin(shoulder + elbow)
    weight = 1.5 * GRAVITY * math.sin(shoulder) + lower_weight
    on_shoulder = sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin) - weight
    on_elbow = torque - 0.5 * sin * shoulder_spin**2 - lower_weight
    determinant = whole * lower - coupling**2
    return (
        shoulder_spin,
        elbow_spin,
        (lower * on_shoulder - coupling * on_elbow) / determinant,
        (whole * on_elbow - coupling * on_shoulder) / determinant,
    )


@helper
def moved(m: Motion, rate: Motion, time: float) -> Motion:
    return (
        m[0] + time * rate[0],
        m[1] + time * rate[1],
        m[2] + time * rate[2],
        m[3] + time * rate[3],
    )


@helper
def observe(state: Array, obs: Array) -> None:
    for joint in range(2):
        obs[2 * joint], obs[2 * joint + 1] = math.cos(state[joint]), math.sin(state[joint])
        obs[4 + joint] = state[2 + joint]


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    for i in range(4):
        state[i] = uniform(rng, -0.1, 0.1)
    observe(state, obs)


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    motion, torque = (state[0], state[1], state[2], state[3]), action[0] - 1
    k1 = rates(motion, torque)
    k2 = rates(moved(motion, k1, DT / 2), torque)
    k3 = rates(moved(motion, k2, DT / 2), torque)
    k4 = rates(moved(motion, k3, DT), torque)
    for i in range(4):
        state[i] += DT / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i])
    for joint in range(2):
        state[joint] = wrap(state[joint])
        state[2 + joint] = clip(state[2 + joint], -MAX_SPINS[joint], MAX_SPINS[joint])
    observe(state, obs)
    arrived = -math.cos(state[0]) - math.cos(state[0] + state[1]) > GOAL_HEIGHT
    return 0.0 if arrived else -1.0, arrived


def draw(state: Array, params: Array) -> Array:
    canvas = Canvas(-2.2, 2.2, -2.2, 2.2, 400)
    canvas.line([(-2.2, GOAL_HEIGHT), (2.2, GOAL_HEIGHT)], GREEN, 0.02)
    angles = np.cumsum(state[:2])
    elbow, hand = np.cumsum(np.column_stack([np.sin(angles), -np.cos(angles)]), axis=0)
    for start, end, colour in (((0, 0), elbow, BLUE), (elbow, hand, ORANGE)):
        canvas.rod(start, end, colour, 0.18)
        canvas.disc(start, 0.05, INK)
    return canvas.pixels()


class Acrobot(CompiledEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        high = np.array([1, 1, 1, 1, *MAX_SPINS], np.float32)
        super().__init__(
            reset,
            step,
            observation_space=spaces.Box(-high, high),
            action_space=spaces.Discrete(3),
            state_size=4,
            draw=draw,
            render_mode=render_mode,
            render_fps=15,
        )
