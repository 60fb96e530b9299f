"""Where things are in a plant's `state`, `params` and `obs`, whose sizes depend on the plant.

`params` starts with a table of where each part begins and ends. A part that a plant does not need
is empty, so checkpoints that hold the state of a simpler plant still fit.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numba.extending import register_jitable

from rlgraph.envs.compiled import Array, helper

# Of state. X, U and D are adjacent, as the matrices need. INPUT is the command after the actuator's
# limits, and U what reaches the plant: without a delay or PWM they are the same place.
NOW, X, U, D, NEXT_X, OUTPUT, TARGET, ERROR, NEXT_TARGET, HISTORY = range(10)
INPUT, PAST_INPUTS, WORK, EDGES, DRAWN = range(10, 15)
# Of obs.
SEEN_ERROR, SEEN_TARGET, SEEN_OUTPUT, SEEN_STATE, SEEN_INPUT = range(15, 20)
# Of params: the loop's,
SETTINGS, INPUT_LOW, INPUT_HIGH, RATE_LIMIT, DELAY, PWM_PERIOD, NOISE, RESOLUTION = range(20, 28)
ERROR_COST, EFFORT_COST, RATE_COST, TRAVEL_COST = range(28, 32)
START, STATE_LIMIT, TARGETS, DISTURBANCES = range(32, 36)
# the model's,
NUMERATOR, DENOMINATOR, RATES, READOUT, DYNAMICS, PARAMETERS = range(36, 42)
# and for each place that varies: the number of its draw, the place, and its largest change.
VARIATION = 42

TABLE_SIZE = 2 * (VARIATION + 1)
HORIZON, SAMPLE_TIME, FAILURE_COST, CORNER_SHARE = range(4)  # within SETTINGS


# For what runs at every step: a call passes each array as seven words, which costs a third more.
inlined = register_jitable(forceinline=True)


@helper
def part(params: Array, name: int) -> slice:
    return slice(int(params[2 * name]), int(params[2 * name + 1]))


@helper
def has(params: Array, name: int) -> bool:
    return params[2 * name + 1] > params[2 * name]


@helper
def setting(params: Array, name: int) -> float:
    return params[int(params[2 * SETTINGS]) + name]


def side_by_side(sizes: Mapping[int, int], start: int = 0) -> dict[int, tuple[int, int]]:
    """Where each part begins and ends, if they follow each other in this order."""
    ends = (start + np.cumsum(list(sizes.values()))).tolist()
    return {name: (end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


def joined(values: Iterable[Any]) -> Array:
    return np.concatenate([np.ravel(value) for value in values])


def packed(values: Mapping[int, Any], places: Mapping[int, tuple[int, int]]) -> Array:
    """The params that hold these values, and these places in state and obs."""
    own = side_by_side({name: np.size(value) for name, value in values.items()}, TABLE_SIZE)
    table = [{**places, **own}.get(name, (0, 0)) for name in range(VARIATION + 1)]
    return joined([table, *values.values()]).astype(np.float64)
