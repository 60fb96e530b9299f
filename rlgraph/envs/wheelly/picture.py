"""The arena with the robot's map and trail, above the reward of each step."""

import math
from collections.abc import Sequence

import numpy as np

from rlgraph.envs.canvas import BLUE, GREEN, GREY, INK, ORANGE, PALE, PAPER, RED, Canvas, Point
from rlgraph.envs.compiled import Array
from rlgraph.envs.wheelly import robot
from rlgraph.envs.wheelly.robot import CELL, EXPIRIES, KINDS, WALL, X, Y

EDGE, CHART = WALL + CELL, 1.6  # metres to the picture's side, and those of the chart below
WIDTH = 520  # pixels, so that a film need not shrink it
BARS = 200  # the chart's last steps
CELL_COLOURS = {robot.EMPTY: PAPER, robot.HINDERED: GREY + "90", robot.LABELLED: GREEN + "60"}


def draw(
    state: Array, params: Array, trail: Sequence[Point] = (), rewards: Sequence[float] = ()
) -> Array:
    canvas = Canvas(-EDGE, EDGE, -EDGE - CHART, EDGE, WIDTH)
    _arena(canvas, state)
    canvas.line(trail, BLUE + "a0", 0.04)
    _robot(canvas, state)
    _chart(canvas, rewards)
    return canvas.pixels()


def _arena(canvas: Canvas, state: Array) -> None:
    """The robot's map in pale colours, under the true obstacles."""
    canvas.box((0, 0), 2 * EDGE, 2 * EDGE, INK)
    canvas.box((0, 0), 2 * WALL, 2 * WALL, PALE)
    for cell in np.flatnonzero(state[EXPIRIES:] > state[robot.NOW]):
        centre = CELL * (np.array([cell % robot.SIDE, cell // robot.SIDE]) - robot.MIDDLE)
        canvas.box(centre, CELL, CELL, CELL_COLOURS[int(state[KINDS + cell])])
    obstacles = state[robot.BOXES : KINDS].reshape(-1, 3)[: robot.OBSTACLE_COUNT]
    for box, (x, y, half) in enumerate(obstacles):
        canvas.box((x, y), 2 * half, 2 * half, INK if box else GREEN)


def _robot(canvas: Canvas, state: Array) -> None:
    def towards(angle: float, distance: float) -> Point:
        angle += state[robot.HEADING]
        return state[X] + distance * math.sin(angle), state[Y] + distance * math.cos(angle)

    centre, reach = (state[X], state[Y]), min(state[robot.ECHO], robot.SONAR_RANGE)
    angles = state[robot.SONAR] + robot.SONAR_SPREAD * np.linspace(-1, 1, 9)
    canvas.polygon([centre, *(towards(angle, reach) for angle in angles)], ORANGE + "60")
    canvas.disc(centre, robot.RADIUS, RED if state[robot.BLOCKED] else BLUE)
    canvas.line([centre, towards(0, robot.RADIUS)], PAPER, 0.04)


def _chart(canvas: Canvas, rewards: Sequence[float]) -> None:
    zero, unit, width = -EDGE - 0.65 * CHART, 0.3 * CHART, 2 * WALL / BARS
    for index, reward in enumerate(rewards[-BARS:]):
        centre = -WALL + (index + 0.5) * width, zero + reward * unit / 2
        canvas.box(centre, width, abs(reward) * unit, GREEN if reward > 0 else RED)
    canvas.line([(-WALL, zero), (WALL, zero)], GREY, 0.02)
    if rewards:
        height = -EDGE - 0.18 * CHART
        canvas.text((-WALL, height), f"step {len(rewards):,}")
        canvas.text((-1, height), f"reward {rewards[-1]:+.2f}")
        canvas.text((WALL, height), f"mean {np.mean(rewards):+.2f}", anchor="rm")
