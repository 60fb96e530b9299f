"""A step of the robot, and what each objective pays for it."""

import math

from rlgraph.envs.compiled import Array, helper, wrap
from rlgraph.envs.wheelly import robot
from rlgraph.envs.wheelly.robot import BLOCKED, BOXES, HEADING, LABEL, NOW, SONAR, STATES, X, Y

OBJECTIVES = ("halt", "find_label", "approach_label")  # params[0] is an index into these
HALTING, FINDING = 0, 1
LABEL_NEAR, LABEL_MIDDLE, LABEL_FAR = 0.8, 0.9, 1.0
STRIDE, SWIVEL = robot.TOP_SPEED * robot.DT, robot.TURN_RATE * robot.DT  # the most in one step


@helper
def steps_to_label(state: Array) -> float:
    """How long it takes to face the label and drive to the middle of its range, with no detour."""
    bearing = math.atan2(state[BOXES] - state[X], state[BOXES + 1] - state[Y]) - state[HEADING]
    x, y = robot.nearest_point(state, 0)
    return abs(wrap(bearing)) / SWIVEL + abs(math.hypot(x, y) - LABEL_MIDDLE) / STRIDE


@helper
def shows_label(obs: Array) -> bool:
    shown = False
    for sector in range(robot.SECTORS):
        shown |= obs[STATES + sector] == robot.LABELLED
    return shown


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    move, sonar, objective = int(action[0]), int(action[1]), params[0]
    x, y, to_go = state[X], state[Y], steps_to_label(state)
    state[NOW] += 1
    state[SONAR] = math.radians(-90 + 30 * sonar)
    robot.drive(state, move)
    label_range, learnt = robot.sense(state, rng, obs)
    state[LABEL] = 0
    if state[BLOCKED]:
        return -1.0, False
    if objective == HALTING:
        return 1.0 if move == robot.HALT else 0.0, False
    resting = move == robot.HALT and sonar == robot.STRAIGHT
    state[LABEL] = resting and LABEL_NEAR <= label_range <= LABEL_FAR
    if objective == FINDING:
        return 1.0 if state[LABEL] or learnt else -0.1, False

    # approach_label: resting pays more than approaching, and that more than searching. The middle
    # of the range pays most, since near its ends the map cannot tell inside from outside.
    if state[LABEL]:
        return 1 - 4 * abs(label_range - LABEL_MIDDLE), False
    progress = to_go - steps_to_label(state)
    if shows_label(obs):
        return 0.3 * progress + 0.1 * (label_range < math.inf), False
    # Progress pays here too, or the robot would follow the walls, where it hears no label.
    ahead = (state[X] - x) * math.sin(state[HEADING]) + (state[Y] - y) * math.cos(state[HEADING])
    return -0.3 + 0.15 * (progress + learnt + ahead / STRIDE), False
