"""Reads the arguments that all plants take, into parts of params."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlgraph.envs import arguments
from rlgraph.envs.compiled import Array
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants import reading
from rlgraph.envs.plants.variation import Arguments

Parts = dict[int, Any]
LONGEST_WAIT = 100_000  # steps of delay, or of a PWM period
MOST_PULSES = 1000  # in one step


class Names(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    states: tuple[str, ...]
    disturbances: tuple[str, ...]


def numbered(word: str, count: int) -> tuple[str, ...]:
    return (word,) if count == 1 else tuple(f"{word}_{i}" for i in range(count))


def renamed(names: Names, given: Any) -> Names:
    if not isinstance(given, Mapping) or set(given) - set(Names._fields):
        raise arguments.misfit("names", f"a map with any of {', '.join(Names._fields)}", given)
    new = {kind: reading.texts(f"names.{kind}", value) for kind, value in given.items()}
    for kind, texts in new.items():
        if len(texts) != (count := len(getattr(names, kind))):
            raise arguments.misfit(f"names.{kind}", f"a list of {count}", given[kind])
    return names._replace(**new)


def action_range(given: Arguments, inputs: int) -> Array:
    actions = reading.interval("action_range", given["action_range"], inputs)
    if (actions[0] == actions[1]).any():
        raise arguments.misfit("action_range", "wider than one value", given["action_range"])
    return actions


def loop_parts(given: Arguments, names: Names) -> Parts:
    inputs, outputs, states, disturbances = map(len, names)
    horizon = arguments.whole("horizon", given["horizon"])
    sample_time = arguments.number("sample_time", given["sample_time"], positive=True)
    failure_cost = arguments.number("failure_cost", given["failure_cost"])
    if (corner_share := arguments.number("corner_share", given["corner_share"])) > 1:
        raise arguments.misfit("corner_share", "from 0 to 1", corner_share)
    parts = {
        p.SETTINGS: [horizon, sample_time, failure_cost, corner_share],
        p.TARGETS: reading.profile("target", given["target"], outputs, horizon),
        p.DISTURBANCES: reading.profile("disturbance", given["disturbance"], disturbances, horizon),
        p.NOISE: _sensors(given, "sensor_noise", outputs, states),
        p.RESOLUTION: _sensors(given, "sensor_resolution", outputs, states),
        **_actuators(given, inputs, sample_time),
        **_start_and_limit(given["initial_state"], given["state_limit"], states),
    }
    return parts | _costs(given, parts, outputs)


def _actuators(given: Arguments, inputs: int, sample_time: float) -> Parts:
    limits = actions = action_range(given, inputs)
    if (asked := given["input_limits"]) is not None:
        limits = np.clip(reading.interval("input_limits", asked, inputs), actions[0], actions[1])
        if (limits[0] == limits[1]).any():
            raise arguments.misfit("input_limits", "a range that overlaps action_range", asked)
    rate = np.full(inputs, math.inf)
    if (asked := given["rate_limit"]) is not None:
        rate = reading.each("rate_limit", asked, inputs, least=0)
        if not rate.all():
            raise arguments.misfit("rate_limit", "above 0, or null for none", asked)
    delay, period = (_wait(given, name, inputs, sample_time) for name in ("delay", "pwm_period"))
    if ((period > 0) & (period * MOST_PULSES < sample_time)).any():
        wanted = f"at least sample_time/{MOST_PULSES}, or left out since a faster PWM averages out"
        raise arguments.misfit("pwm_period", wanted, given["pwm_period"])
    return {
        p.INPUT_LOW: limits[0],
        p.INPUT_HIGH: limits[1],
        p.RATE_LIMIT: rate,
        p.DELAY: delay,
        p.PWM_PERIOD: period,
    }


def _wait(given: Arguments, name: str, inputs: int, sample_time: float) -> Array:
    seconds = reading.each(name, 0 if given[name] is None else given[name], inputs, least=0)
    if seconds.max() > LONGEST_WAIT * sample_time:
        raise arguments.misfit(name, f"at most {LONGEST_WAIT:,} times sample_time", given[name])
    return seconds


def _sensors(given: Arguments, name: str, outputs: int, states: int) -> Array:
    """A value for each output and each state. Those of the state are 0 unless they are listed."""
    values = arguments.numbers(name, given[name])
    covers_state = given["observe_state"] and values.size > outputs
    values = reading.each(name, given[name], outputs + states * covers_state, least=0)
    return np.pad(values, (0, outputs + states - len(values)))


def _start_and_limit(initial_state: Any, state_limit: Any, states: int) -> Parts:
    if isinstance(initial_state, Mapping) and set(initial_state) != {"random"}:
        raise arguments.misfit("initial_state", "a state or {random: [low, high]}", initial_state)
    start = reading.profile("initial_state", initial_state, states, 1)
    limit = reading.each("state_limit", state_limit, states, least=0)
    if (np.abs(start[1:]).reshape(2, states) >= limit).any():
        raise arguments.misfit("state_limit", "above the size of initial_state", state_limit)
    return {p.START: start, p.STATE_LIMIT: limit}


def _costs(given: Arguments, parts: Parts, outputs: int) -> Parts:
    """Each cost, for errors and inputs in the plant's own units."""
    error_unit, input_unit = np.ones(outputs), np.ones_like(parts[p.INPUT_LOW])
    if reading.flag("relative_costs", given["relative_costs"]):
        low, high = reading.extent(parts[p.TARGETS], outputs)
        error_unit = np.select([high > low, high != 0], [high - low, abs(high)], 1)
        input_unit = parts[p.INPUT_HIGH] - parts[p.INPUT_LOW]
    costs = {
        p.ERROR_COST: ("reward_scale", error_unit),
        p.EFFORT_COST: ("effort_cost", input_unit**2),
        p.RATE_COST: ("rate_cost", input_unit**2),
        p.TRAVEL_COST: ("travel_cost", input_unit),
    }
    return {
        part: reading.each(name, given[name], len(unit), least=0) / unit
        for part, (name, unit) in costs.items()
    }
