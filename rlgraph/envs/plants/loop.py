"""The control loop around any model: targets, disturbances, actuators, sensors and the reward.

A reset is `begin`, the model's outputs, and `report`. A step is `actuate`, the model's next state
with its inputs from `drive`, `confine`, the model's outputs, and `conclude`.
"""

import math

import numpy as np

from rlgraph.envs.compiled import Array, clip, helper, normal, uniform
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants.parts import has, inlined, part, setting

PLOT_POINTS = 240  # HISTORY keeps this many pairs of outputs and targets, for drawing
INSTANT = 1e-8  # Times closer than this share of a step are one, whatever their rounding.
STEP_END = 1 - 3 * INSTANT


@helper
def begin(state: Array, params: Array, rng: Array) -> None:
    """Draw the episode's plant, its initial state and its first target.

    Where anything varies, DRAWN becomes the episode's own params, for all the other functions.
    """
    drawn, changes = state[part(params, p.DRAWN)], params[part(params, p.VARIATION)]
    for i in range(len(drawn)):
        drawn[i] = params[i]
    draw, point, share = -1.0, 0.0, setting(params, p.CORNER_SHARE)
    at_corner = len(changes) > 0 and share > 0 and uniform(rng, 0.0, 1.0) < share
    for i in range(0, len(changes), 3):
        if changes[i] != draw:
            draw, point = changes[i], uniform(rng, -1.0, 1.0)
        drawn[int(changes[i + 1])] += (np.sign(point) if at_corner else point) * changes[i + 2]
    follow(params[part(params, p.START)], 0, rng, state[part(params, p.X)])
    follow(params[part(params, p.TARGETS)], 0, rng, state[part(params, p.NEXT_TARGET)])


@inlined
def follow(profile: Array, now: int, rng: Array, signal: Array) -> None:
    """Give the signal its next level if a period of the profile begins now. The last one stays."""
    every, size = int(profile[0]), len(signal)
    if now % every == 0:
        lows = min(1 + now // every * 2 * size, len(profile) - 2 * size)
        for i in range(size):
            signal[i] = uniform(rng, profile[lows + i], profile[lows + size + i])


@inlined
def actuate(state: Array, params: Array, rng: Array, action: Array) -> float:
    """Pass the action through the actuators' limits, set the disturbance, and give their cost."""
    now, cost = int(state[p.NOW]), 0.0
    u, past = state[part(params, p.INPUT)], state[part(params, p.PAST_INPUTS)]
    low, high = params[part(params, p.INPUT_LOW)], params[part(params, p.INPUT_HIGH)]
    rate, effort_cost = params[part(params, p.RATE_LIMIT)], params[part(params, p.EFFORT_COST)]
    rate_cost, travel_cost = params[part(params, p.RATE_COST)], params[part(params, p.TRAVEL_COST)]
    for i in range(len(u)):
        before, reach = u[i], rate[i] * setting(params, p.SAMPLE_TIME)
        u[i] = clip(clip(action[i], before - reach, before + reach), low[i], high[i])
        move = abs(u[i] - before)
        cost += effort_cost[i] * u[i] ** 2 + (rate_cost[i] * move + travel_cost[i]) * move
        if len(past):
            past[(now * len(u) + i) % len(past)] = u[i]
    follow(params[part(params, p.DISTURBANCES)], now, rng, state[part(params, p.D)])
    return cost


@helper
def drive(state: Array, params: Array, i: int, at: float) -> float:
    """Set what reaches input i, after PWM and the delay, from this share of the step on.

    Gives the share at which that may next change.
    """
    if not has(params, p.PAST_INPUTS):
        return 1.0
    u, past = state[part(params, p.U)], state[part(params, p.PAST_INPUTS)]
    sample_time = setting(params, p.SAMPLE_TIME)
    period = params[part(params, p.PWM_PERIOD)][i] / sample_time
    sent = state[p.NOW] - params[part(params, p.DELAY)][i] / sample_time  # in steps, as all here
    time = sent + at + INSTANT
    if time < 0:
        u[i], until = 0.0, 0.0
    elif period == 0:
        u[i], until = past[(int(time) * len(u) + i) % len(past)], math.floor(time) + 1.0
    else:
        low, high = params[part(params, p.INPUT_LOW)][i], params[part(params, p.INPUT_HIGH)][i]
        start = math.floor(time / period) * period
        command = past[(int(start + INSTANT) * len(u) + i) % len(past)]
        edge = start + period * (command - low) / (high - low)
        u[i], until = (high, edge) if time < edge else (low, start + period)
    return max(until - sent, at + INSTANT)


@inlined
def confine(state: Array, params: Array) -> bool:
    """Move on to the next state, and say whether it had to be held at its limit."""
    x, next_x = state[part(params, p.X)], state[part(params, p.NEXT_X)]
    limit, failed = params[part(params, p.STATE_LIMIT)], False
    for i in range(len(x)):
        x[i] = clip(next_x[i], -limit[i], limit[i])
        failed |= x[i] != next_x[i]
    return failed


@inlined
def conclude(
    state: Array, params: Array, rng: Array, obs: Array, cost: float, failed: bool
) -> float:
    """End the step whose outputs are known, and give its reward. `cost` is the actuators'."""
    now = int(state[p.NOW])
    state[p.NOW] += 1
    compare(state, params)
    error, error_cost = state[part(params, p.ERROR)], params[part(params, p.ERROR_COST)]
    for i in range(len(error)):
        cost += error_cost[i] * abs(error[i])
    if failed:  # The steps that are cut off are charged too, or failing early would pay.
        cost = cost * max(1.0, setting(params, p.HORIZON) - now) + setting(params, p.FAILURE_COST)
    follow(params[part(params, p.TARGETS)], now + 1, rng, state[part(params, p.NEXT_TARGET)])
    observe(state, params, rng, obs)
    return -cost


@helper
def report(state: Array, params: Array, rng: Array, obs: Array) -> None:
    """End the reset whose outputs are known."""
    compare(state, params)
    observe(state, params, rng, obs)


@inlined
def compare(state: Array, params: Array) -> None:
    """Work out the outputs' errors against the target that the agent last saw."""
    output, seen = state[part(params, p.OUTPUT)], state[part(params, p.NEXT_TARGET)]
    target, error = state[part(params, p.TARGET)], state[part(params, p.ERROR)]
    history = state[part(params, p.HISTORY)]
    point = plot_point(state, params)
    for i in range(len(output)):
        target[i], error[i] = seen[i], seen[i] - output[i]
        at = 2 * (point * len(output) + i)
        history[at], history[at + 1] = output[i], target[i]


@helper
def plot_point(state: Array, params: Array) -> int:
    horizon = setting(params, p.HORIZON)
    return int(min(state[p.NOW], horizon) * min(horizon, PLOT_POINTS) / horizon)


@inlined
def sense(params: Array, rng: Array, sensor: int, value: float) -> float:
    """A sensor's reading. The outputs' sensors come first, then the state's."""
    noise = params[part(params, p.NOISE)][sensor]
    resolution = params[part(params, p.RESOLUTION)][sensor]
    noisy = value + noise * normal(rng) if noise else value
    return np.rint(noisy / resolution) * resolution if resolution else noisy


@inlined
def observe(state: Array, params: Array, rng: Array, obs: Array) -> None:
    output, target = state[part(params, p.OUTPUT)], state[part(params, p.NEXT_TARGET)]
    for i in range(len(output)):
        measured = sense(params, rng, i, output[i])
        obs[part(params, p.SEEN_ERROR)][i] = target[i] - measured
        obs[part(params, p.SEEN_TARGET)][i] = target[i]
        if has(params, p.SEEN_OUTPUT):
            obs[part(params, p.SEEN_OUTPUT)][i] = measured
    seen_state, seen_input = obs[part(params, p.SEEN_STATE)], obs[part(params, p.SEEN_INPUT)]
    for i in range(len(seen_state)):
        seen_state[i] = sense(params, rng, len(output) + i, state[part(params, p.X)][i])
    for i in range(len(seen_input)):
        seen_input[i] = state[part(params, p.INPUT)][i]
