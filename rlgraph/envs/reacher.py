"""A two-link arm that keeps its hand near a circling goal, after the Reacher task of Unity.

Each link is a uniform thin rod, described by its unit direction and that direction's rate, so no
pose is singular. z points up.
"""

import math

import numpy as np
from gymnasium import spaces

from rlgraph.envs import arguments
from rlgraph.envs.canvas import BLUE, GREEN, GREY, INK, ORANGE, PALE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, clip, helper, uniform

GRAVITY, DT, SUBSTEPS, TORQUE = 9.81, 0.02, 4, 150.0
UPPER, LOWER = 7.0, 6.0  # lengths; each link has mass 1
ORBIT, GOAL_HEIGHT, GOAL_RADIUS, PAY = 8.0, -1.0, 3.5, 0.01

# With directions u and w, the kinetic energy is ½·UPPER_INERTIA·u̇² + COUPLING·u̇·ẇ + ½·LOWER_…·ẇ².
UPPER_INERTIA, COUPLING, LOWER_INERTIA = 4 / 3 * UPPER**2, UPPER * LOWER / 2, LOWER**2 / 3
UPPER_MOMENT, LOWER_MOMENT = 1.5 * UPPER * GRAVITY, 0.5 * LOWER * GRAVITY

GOAL_ANGLE, GOAL_SPEED = 12, 13  # state, after the 12 numbers of an Arm
DRAG, MAX_SPEED = range(2)  # params
DOWN = (0.0, 0.0, -1.0)

Vector = tuple[float, float, float]
Arm = tuple[Vector, Vector, Vector, Vector]  # u, w, u̇, ẇ


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def times(k: float, a: Vector) -> Vector:
    return k * a[0], k * a[1], k * a[2]


@helper
def plus(a: Vector, k: float, b: Vector) -> Vector:
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@helper
def put(array: Array, at: int, values: tuple[float, ...]) -> None:
    for i in range(len(values)):
        array[at + i] = values[i]


@helper
def load(s: Array) -> Arm:
    return (s[0], s[1], s[2]), (s[3], s[4], s[5]), (s[6], s[7], s[8]), (s[9], s[10], s[11])


@helper
def accelerations(on_upper: Vector, on_lower: Vector) -> tuple[Vector, Vector]:
    """The inverse of the mass matrix, applied to generalised forces."""
    k = 1 / (UPPER_INERTIA * LOWER_INERTIA - COUPLING**2)
    return (
        plus(times(k * LOWER_INERTIA, on_upper), -k * COUPLING, on_lower),
        plus(times(k * UPPER_INERTIA, on_lower), -k * COUPLING, on_upper),
    )


@helper
def rates(arm: Arm, upper_torque: Vector, lower_torque: Vector) -> Arm:
    u, w, du, dw = arm
    free_u, free_w = accelerations(
        plus(cross(upper_torque, u), UPPER_MOMENT, DOWN),
        plus(cross(lower_torque, w), LOWER_MOMENT, DOWN),
    )
    # Add the tensions along the links that keep their lengths: u·ü = −u̇², and so for w.
    u_by_u, w_by_u = accelerations(u, (0.0, 0.0, 0.0))
    u_by_w, w_by_w = accelerations((0.0, 0.0, 0.0), w)
    a, b, c = dot(u, u_by_u), dot(u, u_by_w), dot(w, w_by_w)
    need_u, need_w = -dot(du, du) - dot(u, free_u), -dot(dw, dw) - dot(w, free_w)
    pull_u = (c * need_u - b * need_w) / (a * c - b * b)
    pull_w = (a * need_w - b * need_u) / (a * c - b * b)
    return (
        du,
        dw,
        plus(plus(free_u, pull_u, u_by_u), pull_w, u_by_w),
        plus(plus(free_w, pull_u, w_by_u), pull_w, w_by_w),
    )


@helper
def moved(arm: Arm, time: float, rate: Arm) -> Arm:
    return (
        plus(arm[0], time, rate[0]),
        plus(arm[1], time, rate[1]),
        plus(arm[2], time, rate[2]),
        plus(arm[3], time, rate[3]),
    )


@helper
def advance(state: Array, params: Array, upper_torque: Vector, lower_torque: Vector) -> None:
    """One physics step: Runge–Kutta, then the links' lengths, the drag and the speed cap."""
    arm = load(state)
    k1 = rates(arm, upper_torque, lower_torque)
    k2 = rates(moved(arm, DT / 2, k1), upper_torque, lower_torque)
    k3 = rates(moved(arm, DT / 2, k2), upper_torque, lower_torque)
    k4 = rates(moved(arm, DT, k3), upper_torque, lower_torque)
    arm = moved(arm, DT / 6, moved(moved(moved(k1, 2.0, k2), 2.0, k3), 1.0, k4))
    for link in range(2):
        direction = times(1 / math.sqrt(dot(arm[link], arm[link])), arm[link])
        rate = plus(arm[2 + link], -dot(arm[2 + link], direction), direction)
        rate = times(1 / (1 + params[DRAG] * DT), rate)
        speed = math.sqrt(dot(rate, rate))
        put(state, 3 * link, direction)
        put(state, 6 + 3 * link, times(params[MAX_SPEED] / max(speed, params[MAX_SPEED]), rate))
    state[GOAL_ANGLE] += math.radians(state[GOAL_SPEED])


@helper
def goal(state: Array) -> Vector:
    return ORBIT * math.cos(state[GOAL_ANGLE]), ORBIT * math.sin(state[GOAL_ANGLE]), GOAL_HEIGHT


@helper
def hand(state: Array) -> Vector:
    u, w, _, _ = load(state)
    return plus(times(UPPER, u), LOWER, w)


@helper
def swing(direction: Vector) -> tuple[float, float, float, float]:
    """The quaternion (x, y, z, w) of the shortest turn from hanging down to this direction."""
    x, y, _ = cross(DOWN, direction)
    w = 1 + dot(DOWN, direction)
    norm = math.sqrt(x * x + y * y + w * w)
    return (x / norm, y / norm, 0.0, w / norm) if norm > 0 else (1.0, 0.0, 0.0, 0.0)


@helper
def observe(state: Array, obs: Array) -> None:
    arm = load(state)
    joint, joint_velocity = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for link, length in enumerate((UPPER, LOWER)):
        direction, rate = arm[link], arm[2 + link]
        put(obs, 13 * link, plus(joint, length / 2, direction))
        put(obs, 13 * link + 3, swing(direction))
        put(obs, 13 * link + 7, cross(direction, rate))
        put(obs, 13 * link + 10, plus(joint_velocity, length / 2, rate))
        joint, joint_velocity = plus(joint, length, direction), plus(joint_velocity, length, rate)
    put(obs, 26, goal(state))
    put(obs, 29, joint)
    obs[32] = state[GOAL_SPEED]


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    put(state, 0, DOWN + DOWN)
    state[GOAL_ANGLE] = uniform(rng, 0.0, math.tau)
    state[GOAL_SPEED] = uniform(rng, -1.0, 1.0)
    observe(state, obs)


@helper
def torque(about_x: float, about_y: float) -> Vector:
    return TORQUE * clip(about_x, -1.0, 1.0), TORQUE * clip(about_y, -1.0, 1.0), 0.0


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    reward = 0.0
    for _ in range(SUBSTEPS):
        advance(state, params, torque(action[0], action[1]), torque(action[2], action[3]))
        miss = plus(hand(state), -1.0, goal(state))
        if dot(miss, miss) <= GOAL_RADIUS**2:
            reward += PAY
    observe(state, obs)
    return reward, False


def draw(state: Array, params: Array) -> Array:
    """Two views: from the side and a little above, and from straight above."""
    canvas = Canvas(-14, 42, -15, 15, 720)
    turns = np.linspace(0, math.tau, 91)
    orbit = np.column_stack([ORBIT * np.cos(turns), ORBIT * np.sin(turns), 0 * turns + GOAL_HEIGHT])
    joints = np.array([(0, 0, 0), UPPER * state[:3], hand(state), goal(state)])
    reached = np.linalg.norm(joints[2] - joints[3]) <= GOAL_RADIUS
    for title, left, tilt in (("side", 0, math.radians(15)), ("above", 28, math.pi / 2)):
        view = np.array([[1, 0], [0, math.sin(tilt)], [0, math.cos(tilt)]])
        shoulder, elbow, tip, centre = joints @ view + (left, 0)
        canvas.text((left, 14), title, GREY, "mm")
        canvas.line(orbit @ view + (left, 0), PALE, 0.2)
        canvas.disc(centre, GOAL_RADIUS, (GREEN if reached else GREY) + "70")
        canvas.rod(shoulder, elbow, BLUE, 0.9)
        canvas.rod(elbow, tip, BLUE, 0.7)
        canvas.disc(shoulder, 0.7, INK)
        canvas.disc(elbow, 0.5, INK)
        canvas.disc(tip, 0.7, ORANGE)
    return canvas.pixels()


class Reacher(CompiledEnv):
    """`drag` (per second) and `max_speed` (rad/s) act on each link's angular velocity."""

    def __init__(
        self, drag: float = 0.05, max_speed: float = 7.0, render_mode: str | None = None
    ) -> None:
        max_speed = arguments.number("max_speed", max_speed, positive=True)
        reach = UPPER + LOWER
        link = np.repeat([reach, 1, max_speed, reach * max_speed], [3, 4, 3, 3])
        high = np.array([*link, *link, *[reach] * 6, 1], np.float32)
        super().__init__(
            reset,
            step,
            observation_space=spaces.Box(-high, high),
            action_space=spaces.Box(-1.0, 1.0, (4,)),
            state_size=GOAL_SPEED + 1,
            params=(arguments.number("drag", drag), max_speed),
            time_limit=1000,
            draw=draw,
            render_mode=render_mode,
            render_fps=1 / (SUBSTEPS * DT),
        )
