"""Any linear plant, to be steered to a target: ẋ = Ax + Bu + Ed and y = Cx + Du + Fd."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.envs import arguments, plant
from rlgraph.envs.canvas import BLUE, GREY, INK, ORANGE, PALE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, clip, helper, normal, uniform

# The sizes of most things depend on the plant, so params starts with a table of where each part
# begins: first the parts of state, then its own. X, U and D are adjacent, as the matrices need.
NOW, X, U, D, NEXT_X, OUTPUT, TARGET, ERROR, NEXT_TARGET, HISTORY, STATE_END = range(11)
SETTINGS, DYNAMICS, READOUT, INPUT_LOW, INPUT_HIGH, STATE_LIMIT, NOISE = range(11, 18)
ERROR_COST, EFFORT_COST, START, TARGETS, DISTURBANCES, PARAMS_END = range(18, 24)
HORIZON, SAMPLE_TIME, FAILURE_COST = range(3)  # within SETTINGS
PLOT_POINTS = 240  # HISTORY keeps this many pairs of outputs and targets, for drawing


@helper
def part(params: Array, name: int) -> slice:
    return slice(int(params[name]), int(params[name + 1]))


@helper
def follow(profile: Array, now: int, rng: Array, signal: Array) -> None:
    """Give the signal its next level if a period of the profile begins now. The last one stays."""
    every, size = int(profile[0]), len(signal)
    if now % every == 0:
        lows = min(1 + now // every * 2 * size, len(profile) - 2 * size)
        for i in range(size):
            signal[i] = uniform(rng, profile[lows + i], profile[lows + size + i])


@helper
def multiply(state: Array, params: Array, matrix: int, result: int) -> None:
    """Multiply a matrix of params by [x u d], into a part of state."""
    weights, out = params[part(params, matrix)], state[part(params, result)]
    vector = state[int(params[X]) : int(params[D + 1])]
    for row in range(len(out)):
        total = 0.0
        for column in range(len(vector)):
            total += weights[row * len(vector) + column] * vector[column]
        out[row] = total


@helper
def measure(state: Array, params: Array) -> None:
    """Work out the outputs, and their errors against the target that the agent last saw."""
    multiply(state, params, READOUT, OUTPUT)
    output, seen = state[part(params, OUTPUT)], state[part(params, NEXT_TARGET)]
    target, error = state[part(params, TARGET)], state[part(params, ERROR)]
    history = state[part(params, HISTORY)]
    point = plot_point(state, params)
    for i in range(len(output)):
        target[i], error[i] = seen[i], seen[i] - output[i]
        at = 2 * (point * len(output) + i)
        history[at], history[at + 1] = output[i], target[i]


@helper
def plot_point(state: Array, params: Array) -> int:
    horizon = params[part(params, SETTINGS)][HORIZON]
    return int(min(state[NOW], horizon) * min(horizon, PLOT_POINTS) / horizon)


@helper
def observe(state: Array, params: Array, rng: Array, obs: Array) -> None:
    output, target = state[part(params, OUTPUT)], state[part(params, NEXT_TARGET)]
    noise, x, outputs = params[part(params, NOISE)], state[part(params, X)], len(output)
    for i in range(outputs):
        measured = output[i] + noise[i] * normal(rng) if noise[i] else output[i]
        obs[i], obs[outputs + i] = target[i] - measured, target[i]
    for i in range(len(obs) - 2 * outputs):
        obs[2 * outputs + i] = x[i]


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    follow(params[part(params, START)], 0, rng, state[part(params, X)])
    follow(params[part(params, TARGETS)], 0, rng, state[part(params, NEXT_TARGET)])
    measure(state, params)
    observe(state, params, rng, obs)


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    now, cost = int(state[NOW]), 0.0
    u, effort_cost = state[part(params, U)], params[part(params, EFFORT_COST)]
    low, high = params[part(params, INPUT_LOW)], params[part(params, INPUT_HIGH)]
    for i in range(len(u)):
        u[i] = clip(action[i], low[i], high[i])
        cost += effort_cost[i] * u[i] ** 2
    follow(params[part(params, DISTURBANCES)], now, rng, state[part(params, D)])

    multiply(state, params, DYNAMICS, NEXT_X)
    x, next_x = state[part(params, X)], state[part(params, NEXT_X)]
    limit, failed = params[part(params, STATE_LIMIT)], False
    for i in range(len(x)):
        x[i] = clip(next_x[i], -limit[i], limit[i])
        failed |= x[i] != next_x[i]
    state[NOW] += 1

    measure(state, params)
    error, error_cost = state[part(params, ERROR)], params[part(params, ERROR_COST)]
    for i in range(len(error)):
        cost += error_cost[i] * abs(error[i])
    if failed:  # The steps that are cut off are charged too, or failing early would pay.
        settings = params[part(params, SETTINGS)]
        cost = cost * max(1.0, settings[HORIZON] - now) + settings[FAILURE_COST]

    follow(params[part(params, TARGETS)], now + 1, rng, state[part(params, NEXT_TARGET)])
    observe(state, params, rng, obs)
    return -cost, failed


def draw(state: Array, params: Array) -> Array:
    """Each output and its target over the episode so far."""
    settings, outputs = params[part(params, SETTINGS)], len(state[part(params, OUTPUT)])
    history = state[part(params, HISTORY)].reshape(-1, outputs, 2)[: plot_point(state, params) + 1]
    left, right, panel = 70, 580, 220
    times = left + (right - left) * np.arange(len(history)) / min(settings[HORIZON], PLOT_POINTS)
    canvas = Canvas(0, 600, -20, panel * outputs, 600)
    for i in range(outputs):
        low, high = min(0, history[:, i].min()), max(0, history[:, i].max())
        bottom, height = panel * (outputs - 1 - i) + 10, panel - 45
        scale = height / (high - low or 1)
        for level in (low, high):
            y = bottom + (level - low) * scale
            canvas.line([(left, y), (right, y)], PALE, 1)
            canvas.text((left - 8, y), f"{level:.4g}", GREY, "rm")
        ys = bottom + (history[:, i] - low) * scale
        canvas.line(zip(times, ys[:, 1], strict=True), ORANGE, 4)
        canvas.line(zip(times, ys[:, 0], strict=True), BLUE, 2)
        canvas.disc((times[-1], ys[-1, 0]), 3.5, BLUE)
        canvas.text((left, bottom + height + 18), f"output {history[-1, i, 0]:.4g}", BLUE)
        canvas.text((left + 150, bottom + height + 18), f"target {history[-1, i, 1]:.4g}", ORANGE)
    canvas.text((left, -6), "0 s", INK)
    canvas.text((right, -6), f"{settings[HORIZON] * settings[SAMPLE_TIME]:g} s", INK, "rm")
    return canvas.pixels()


class StateSpace(CompiledEnv):
    """The arguments are described in docs/environments.md."""

    def __init__(
        self,
        *,
        A: Any = None,
        B: Any = None,
        C: Any = None,
        D: Any = 0,
        E: Any = None,
        F: Any = None,
        sample_time: Any = None,
        horizon: int = 200,
        action_range: Any = 1,
        input_limits: Any = None,
        target: Any = 1,
        disturbance: Any = 0,
        sensor_noise: Any = 0,
        initial_state: Any = 0,
        state_limit: Any = 1e6,
        observe_state: bool = False,
        reward_scale: Any = 1,
        effort_cost: Any = 0,
        failure_cost: float = 0,
        render_mode: str | None = None,
    ) -> None:
        for name, value in (("A", A), ("B", B), ("C", C), ("sample_time", sample_time)):
            if value is None:
                raise ValueError(f"{name} is missing; a plant needs A, B, C and sample_time")
        a, b, c, d, e, f = _matrices(A, B, C, D, E, F)
        states, inputs, outputs, disturbances = len(a), b.shape[1], len(c), e.shape[1]
        self.sample_time = arguments.number("sample_time", sample_time, positive=True)
        horizon = arguments.whole("horizon", horizon)
        actions, limits = _input_ranges(action_range, input_limits, inputs)
        start, limit = _start_and_limit(initial_state, state_limit, states)

        parts = {
            SETTINGS: [horizon, self.sample_time, arguments.number("failure_cost", failure_cost)],
            DYNAMICS: plant.discretise(a, np.hstack([b, e]), self.sample_time),
            READOUT: np.hstack([c, d, f]),
            INPUT_LOW: limits[0],
            INPUT_HIGH: limits[1],
            STATE_LIMIT: limit,
            NOISE: plant.each("sensor_noise", sensor_noise, outputs, least=0),
            ERROR_COST: plant.each("reward_scale", reward_scale, outputs, least=0),
            EFFORT_COST: plant.each("effort_cost", effort_cost, inputs, least=0),
            START: start,
            TARGETS: plant.profile("target", target, outputs, horizon),
            DISTURBANCES: plant.profile("disturbance", disturbance, disturbances, horizon),
        }
        values = [np.ravel(parts[name]) for name in range(SETTINGS, PARAMS_END)]
        history = 2 * outputs * (PLOT_POINTS + 1)
        sizes = [1, states, inputs, disturbances, states, *[outputs] * 4, history]  # NOW to HISTORY
        table = [*np.cumsum([0, *sizes]), *np.cumsum([PARAMS_END + 1, *map(len, values)])]
        params = np.concatenate([table, *values])

        shown = states if arguments.choice("observe_state", observe_state, (True, False)) else 0
        super().__init__(
            reset,
            step,
            observation_space=spaces.Box(-np.inf, np.inf, (2 * outputs + shown,)),
            action_space=spaces.Box(*actions.astype(np.float32)),
            state_size=sum(sizes),
            params=params,
            time_limit=horizon,
            info=_info(params),
            draw=draw,
            render_mode=render_mode,
        )


def _matrices(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> tuple[Array, ...]:
    states = len(plant.matrix("A", a, None, None))
    a, b = plant.matrix("A", a, states, states), plant.matrix("B", b, states, None)
    c = plant.matrix("C", c, None, states)
    d = plant.matrix("D", d, len(c), b.shape[1])
    if e is None and f is not None:
        raise ValueError("F needs E, which says how the disturbance enters the state")
    if e is None:  # The disturbance adds to the inputs.
        return a, b, c, d, b, d
    e = plant.matrix("E", e, states, None)
    return a, b, c, d, e, plant.matrix("F", 0 if f is None else f, len(c), e.shape[1])


def _input_ranges(action_range: Any, input_limits: Any, inputs: int) -> tuple[Array, Array]:
    """What the agent may ask for, and the part of it that reaches the plant."""
    actions = plant.interval("action_range", action_range, inputs)
    if (actions[0] == actions[1]).any():
        raise arguments.misfit("action_range", "wider than one value", action_range)
    if input_limits is None:
        return actions, actions
    limits = np.clip(plant.interval("input_limits", input_limits, inputs), actions[0], actions[1])
    if (limits[0] == limits[1]).any():
        raise arguments.misfit("input_limits", "a range that overlaps action_range", input_limits)
    return actions, limits


def _start_and_limit(initial_state: Any, state_limit: Any, states: int) -> tuple[Array, Array]:
    if isinstance(initial_state, Mapping) and set(initial_state) != {"random"}:
        raise arguments.misfit("initial_state", "a state or {random: [low, high]}", initial_state)
    start = plant.profile("initial_state", initial_state, states, 1)
    limit = plant.each("state_limit", state_limit, states, least=0)
    if (np.abs(start[1:]).reshape(2, states) >= limit).any():
        raise arguments.misfit("state_limit", "above the size of initial_state", state_limit)
    return start, limit


def _info(params: Array) -> dict[str, int]:
    signals = {"output": OUTPUT, "target": TARGET, "error": ERROR, "input": U, "disturbance": D}
    info = {}
    for name, signal in signals.items():
        place = part(params, signal)
        for i, index in enumerate(range(place.start, place.stop)):
            info[name if place.stop - place.start == 1 else f"{name}_{i}"] = index
    return info
