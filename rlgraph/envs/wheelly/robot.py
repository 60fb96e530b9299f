"""The robot's motion and senses: a disc with bumpers, one sonar and a map.

Angles are clockwise from north (+y), in radians. Obstacles and walls are all upright boxes.
"""

import math

import numpy as np

from rlgraph.envs.compiled import Array, clip, helper, normal, uniform

DT, RADIUS, TOP_SPEED, TURN_RATE = 0.3, 0.15, 0.316, math.radians(22)
STALL_ANGLE = math.radians(30)  # The speed falls to nothing this far off the wanted heading.
BUMPER = 0.01  # A bumper closes at this gap.
SONAR_RANGE, SONAR_SPREAD, SONAR_NOISE, SAFE_ECHO = 3.0, math.radians(15), 0.05, 0.2
NO_ECHO = 99.0  # stands for an infinite range, so that the state stays finite
WALL, OBSTACLE, NEAREST_OBSTACLE, FARTHEST_OBSTACLE = 5.0, 0.2, 1.0, 3.0
CELL, SIDE, MEMORY, SECTORS = 0.2, 51, round(300 / DT), 24
MIDDLE = SIDE // 2
HALT, STRAIGHT = 22, 3  # actions

UNKNOWN, EMPTY, HINDERED, LABELLED = range(4)
FREE, FORWARD_ONLY, ECHO_BLOCKS = 3, 2, 4  # canMoveStates
DISTANCES, STATES = 1, 1 + SECTORS  # obs
# The slopes of the borders between the sectors of one quadrant.
BORDERS = tuple(math.tan((k + 0.5) * math.tau / SECTORS) for k in range(SECTORS // 4))

# state: these numbers, then the boxes as (x, y, half side), then each cell's kind and expiry.
X, Y, HEADING, SONAR, ECHO, NOW, BLOCKED, LABEL, BOXES = range(9)
OBSTACLE_COUNT, BOX_COUNT = 11, 15  # The first box has the label; the last four are the walls.
KINDS = BOXES + 3 * BOX_COUNT
EXPIRIES = KINDS + SIDE**2
STATE_SIZE = EXPIRIES + SIDE**2


@helper
def place(state: Array, box: int, x: float, y: float, half: float) -> None:
    at = BOXES + 3 * box
    state[at], state[at + 1], state[at + 2] = x, y, half


@helper
def edges(state: Array, box: int) -> tuple[float, float, float, float]:
    """A box's left, right, bottom and top, measured from the robot."""
    at = BOXES + 3 * box
    x, y, half = state[at] - state[X], state[at + 1] - state[Y], state[at + 2]
    return x - half, x + half, y - half, y + half


@helper
def nearest_point(state: Array, box: int) -> tuple[float, float]:
    left, right, bottom, top = edges(state, box)
    return clip(0.0, left, right), clip(0.0, bottom, top)


@helper
def ray_length(state: Array, box: int, east: float, north: float) -> float:
    """How far a ray from the robot goes before it meets the box."""
    left, right, bottom, top = edges(state, box)
    enter = max(min(left / east, right / east), min(bottom / north, top / north))
    leave = min(max(left / east, right / east), max(bottom / north, top / north))
    return enter if 0 <= enter <= leave else math.inf


@helper
def cone(state: Array) -> tuple[tuple[float, float], ...]:
    """The directions of the sonar's left edge, axis and right edge."""
    axis = state[HEADING] + state[SONAR]
    left, right = axis - SONAR_SPREAD, axis + SONAR_SPREAD
    return (
        (math.sin(left), math.cos(left)),
        (math.sin(axis), math.cos(axis)),
        (math.sin(right), math.cos(right)),
    )


@helper
def ping(state: Array) -> tuple[float, bool]:
    """The true range of the nearest thing in the sonar's cone, and whether that is the label."""
    left, axis, right = cone(state)
    best, labelled = math.inf, False
    for box in range(BOX_COUNT):
        x, y = nearest_point(state, box)
        distance = math.sqrt(x * x + y * y)
        if x * axis[0] + y * axis[1] < distance * math.cos(SONAR_SPREAD):
            # A box is convex, so its nearest point in the cone is then on one of the cone's edges.
            distance = min(ray_length(state, box, *left), ray_length(state, box, *right))
        if distance < best and distance <= SONAR_RANGE:
            best, labelled = distance, box == 0
    return best, labelled


@helper
def contact(state: Array, east: float, north: float) -> int:
    """The box that presses the bumper facing this way, or −1."""
    for box in range(BOX_COUNT):
        x, y = nearest_point(state, box)
        if x * x + y * y <= (RADIUS + BUMPER) ** 2 and x * east + y * north > 0:
            return box
    return -1


@helper
def drive(state: Array, move: int) -> None:
    turn, speed = math.radians(-180 + 45 * (move // 5)), TOP_SPEED * (-1 + move % 5 / 2)
    turned = clip(turn, -TURN_RATE * DT, TURN_RATE * DT)
    state[HEADING] += turned
    way = speed * DT * max(0.0, 1 - abs(turn - turned) / STALL_ANGLE)
    if way > 0 and state[ECHO] <= SAFE_ECHO:
        return
    east, north = way * math.sin(state[HEADING]), way * math.cos(state[HEADING])
    hops = math.ceil(abs(way) / BUMPER)  # So short that a bumper closes before the body hits.
    for _ in range(hops):
        if contact(state, east, north) >= 0:
            return
        state[X] += east / hops
        state[Y] += north / hops


@helper
def cell_index(position: float) -> int:
    return min(max(math.floor(position / CELL + MIDDLE + 0.5), 0), SIDE - 1)


@helper
def remember(state: Array, row: int, column: int, kind: int) -> bool:
    """Write a cell of the map, and say whether it was unknown."""
    cell = row * SIDE + column
    unknown = state[EXPIRIES + cell] <= state[NOW]
    state[KINDS + cell], state[EXPIRIES + cell] = kind, state[NOW] + MEMORY
    return unknown


@helper
def map_echo(state: Array, labelled: bool) -> bool:
    """The cone is empty up to the echo, and an arc one cell deep may hold what made the echo."""
    left, axis, right = cone(state)
    heard, arc = state[ECHO] < NO_ECHO, state[ECHO] - CELL / 4
    reach = arc + CELL if heard else SONAR_RANGE
    west = cell_index(state[X] + reach * min(0.0, left[0], axis[0], right[0]))
    east = cell_index(state[X] + reach * max(0.0, left[0], axis[0], right[0]))
    south = cell_index(state[Y] + reach * min(0.0, left[1], axis[1], right[1]))
    north = cell_index(state[Y] + reach * max(0.0, left[1], axis[1], right[1]))
    found, learnt = LABELLED if labelled else HINDERED, False
    for row in range(south, north + 1):
        for column in range(west, east + 1):
            x, y = (column - MIDDLE) * CELL - state[X], (row - MIDDLE) * CELL - state[Y]
            distance = math.sqrt(x * x + y * y)
            if distance < reach and x * axis[0] + y * axis[1] >= distance * math.cos(SONAR_SPREAD):
                learnt |= remember(state, row, column, EMPTY if distance < arc else found)
    if heard:  # Near the robot, the arc can pass between the cells' centres.
        x, y = state[X] + (arc + CELL / 2) * axis[0], state[Y] + (arc + CELL / 2) * axis[1]
        learnt |= remember(state, cell_index(y), cell_index(x), found)
    return learnt


@helper
def feel(state: Array, side: int) -> bool:
    """Whether the front (1) or rear (−1) bumper is pressed. What presses it goes on the map."""
    box = contact(state, side * math.sin(state[HEADING]), side * math.cos(state[HEADING]))
    if box >= 0:
        x, y = nearest_point(state, box)
        # A little past the touching point, which is on the border of the box's cell.
        row, column = cell_index(state[Y] + 1.1 * y), cell_index(state[X] + 1.1 * x)
        remember(state, row, column, LABELLED if box == 0 else HINDERED)
    return box >= 0


@helper
def sector_of(ahead: float, right: float) -> int:
    """Comparisons in place of an arctangent, which would take most of a step's time."""
    sector = 0
    for slope in BORDERS:
        sector += abs(right) > slope * abs(ahead)
    if ahead < 0:
        sector = SECTORS // 2 - sector
    return SECTORS - sector if right < 0 and sector > 0 else sector


@helper
def read_map(state: Array, obs: Array) -> None:
    """A sector shows its nearest obstacle; without one it is empty if any cell of it is known."""
    obs[DISTANCES:] = 0.0
    sin, cos = math.sin(state[HEADING]), math.cos(state[HEADING])
    here_x, here_y, now = state[X], state[Y], state[NOW]
    for row in range(cell_index(here_y - SONAR_RANGE), cell_index(here_y + SONAR_RANGE) + 1):
        y = (row - MIDDLE) * CELL - here_y
        span = math.sqrt(max(0.0, SONAR_RANGE**2 - y * y))
        for column in range(cell_index(here_x - span), cell_index(here_x + span) + 1):
            cell, x = row * SIDE + column, (column - MIDDLE) * CELL - here_x
            square = x * x + y * y
            if state[EXPIRIES + cell] <= now or not RADIUS**2 < square <= SONAR_RANGE**2:
                continue
            sector = sector_of(x * sin + y * cos, x * cos - y * sin)
            if state[KINDS + cell] == EMPTY:
                if obs[STATES + sector] == UNKNOWN:
                    obs[STATES + sector] = EMPTY
            elif obs[STATES + sector] <= EMPTY or square < obs[DISTANCES + sector] ** 2:
                obs[STATES + sector] = state[KINDS + cell]
                obs[DISTANCES + sector] = math.sqrt(square)


@helper
def sense(state: Array, rng: Array, obs: Array) -> tuple[float, bool]:
    """Fill obs. Returns the label's true range if the sonar hears it, and whether the map grew."""
    distance, labelled = ping(state)
    state[ECHO] = clip(distance + SONAR_NOISE * normal(rng), 0.0, NO_ECHO)
    learnt = map_echo(state, labelled)
    front, rear = feel(state, 1), feel(state, -1)
    forward = 0 if front else ECHO_BLOCKS if state[ECHO] <= SAFE_ECHO else FORWARD_ONLY
    obs[0] = forward + (not rear)
    state[BLOCKED] = obs[0] != FREE
    read_map(state, obs)
    return distance if labelled else math.inf, learnt


@helper
def is_vacant(state: Array, boxes: int, x: float, y: float) -> bool:
    for box in range(boxes):
        if state[BOXES + 3 * box] == x and state[BOXES + 3 * box + 1] == y:
            return False
    return NEAREST_OBSTACLE <= math.hypot(x, y) <= FARTHEST_OBSTACLE


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    boxes = 0
    while boxes < OBSTACLE_COUNT:
        x = CELL * np.rint(uniform(rng, -WALL, WALL) / CELL)
        y = CELL * np.rint(uniform(rng, -WALL, WALL) / CELL)
        if is_vacant(state, boxes, x, y):
            place(state, boxes, x, y, OBSTACLE / 2)
            boxes += 1
    for wall, (east, north) in enumerate(((1, 0), (-1, 0), (0, 1), (0, -1))):
        place(state, OBSTACLE_COUNT + wall, 2 * WALL * east, 2 * WALL * north, WALL)
    state[HEADING] = uniform(rng, -math.pi, math.pi)
    sense(state, rng, obs)
