"""What every plant is, whatever its model: its arguments, its facts, and its variants."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlgraph.envs.compiled import Array, CompiledEnv, Function
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants import reading, settings, variation
from rlgraph.envs.plants.drawing import draw
from rlgraph.envs.plants.loop import PLOT_POINTS
from rlgraph.envs.plants.settings import Names, Parts, numbered
from rlgraph.envs.plants.variation import Arguments

SIGNALS = {
    "output": p.OUTPUT,
    "target": p.TARGET,
    "error": p.ERROR,
    "input": p.INPUT,
    "disturbance": p.D,
}


class Layout(NamedTuple):
    """Places in the flat observation. What is not observed is empty."""

    errors: slice
    targets: slice
    state: slice
    inputs: slice


class LinearModel(NamedTuple):
    """ẋ = a·x + b·u + e·d and y = c·x + d·u + f·d, where each u is `delay` seconds old."""

    a: Array
    b: Array
    c: Array
    d: Array
    e: Array
    f: Array
    delay: Array


class Plant(CompiledEnv):
    """The arguments are described in docs/plants.md. A subclass reads and runs the model."""

    model: LinearModel | None = None  # at the nominal point

    def __init__(
        self,
        reset: Function,
        step: Function,
        model: Arguments,
        /,
        *,
        sample_time: Any = None,
        horizon: int = 200,
        names: Mapping[str, Any] | None = None,
        corner_share: float = 0,
        action_range: Any = 1,
        input_limits: Any = None,
        rate_limit: Any = None,
        pwm_period: Any = None,
        delay: Any = 0,
        target: Any = 1,
        disturbance: Any = 0,
        initial_state: Any = 0,
        state_limit: Any = 1e6,
        sensor_noise: Any = 0,
        sensor_resolution: Any = 0,
        observe_state: bool = False,
        observe_input: bool = False,
        dict_observation: bool = False,
        reward_scale: Any = 1,
        effort_cost: Any = 0,
        rate_cost: Any = 0,
        travel_cost: Any = 0,
        relative_costs: bool = False,
        failure_cost: float = 0,
        render_mode: str | None = None,
    ) -> None:
        keywords = locals()
        self.arguments = {**model, **{k: keywords[k] for k in Plant.__init__.__kwdefaults__ or ()}}
        if sample_time is None:
            raise ValueError("sample_time is missing; give the seconds that one step takes")
        for flag in ("observe_state", "observe_input", "dict_observation"):
            reading.flag(flag, self.arguments[flag])
        self.varied = variation.find(self.arguments)
        default_names, parts = self._read(0)
        self.names = settings.renamed(default_names, {} if names is None else names)
        inputs, outputs, _, disturbances = map(len, self.names)
        self.horizon, self.sample_time, *_ = parts[p.SETTINGS]
        self.input_limits = np.array([parts[p.INPUT_LOW], parts[p.INPUT_HIGH]])
        self.rate_limit, self.pwm_period = parts[p.RATE_LIMIT], parts[p.PWM_PERIOD]
        self.error_cost = parts[p.ERROR_COST]
        self.target_range = reading.extent(parts[p.TARGETS], outputs)
        self.disturbance_range = reading.extent(parts[p.DISTURBANCES], disturbances)

        changes = variation.changes(lambda x: p.joined(self._read(x)[1].values()), len(self.varied))
        changes[:, 1] += p.TABLE_SIZE
        in_state, seen = self._state_places(parts), self._seen()
        in_obs = p.side_by_side({part: len(texts) for part, texts in seen.items()})
        params = p.packed(parts | {p.VARIATION: changes}, in_state | in_obs)
        self.observation_names = tuple(text for texts in seen.values() for text in texts)
        self.signal_names = {"obs": self.observation_names, "action": self.names.inputs}
        shown = p.SEEN_ERROR, p.SEEN_TARGET, p.SEEN_STATE, p.SEEN_INPUT
        self.layout = Layout(*(slice(*in_obs[part]) for part in shown))
        actions = spaces.Box(*settings.action_range(self.arguments, inputs).astype(np.float32))
        super().__init__(
            reset,
            step,
            observation_space=self._observation_space(seen, actions),
            action_space=actions,
            state_size=in_state[p.DRAWN][1],
            params=params,
            time_limit=self.horizon,
            info={
                name: in_state[part][0] + i
                for word, part in SIGNALS.items()
                for i, name in enumerate(numbered(word, in_state[part][1] - in_state[part][0]))
            },
            draw=draw,
            render_mode=render_mode,
        )

    def at(self, point: Any = 0, **changes: Any) -> "Plant":
        """This plant with nothing varied, and with other arguments.

        A point is one number for each of `varied`, or one for all: 0 is nominal, and ±1 the ends.
        """
        return self._variant(variation.fix(self.arguments, self.varied, point) | changes)

    def signal(self, name: str) -> slice:
        """Where `state` holds the true output, target, error, input or disturbance."""
        return p.part(self.params, SIGNALS[name])

    def _variant(self, given: Arguments) -> "Plant":
        raise NotImplementedError

    def _read_model(self, given: Arguments) -> tuple[Names, Parts]:
        """The default names of the model's signals, and its parts of params."""
        raise NotImplementedError

    def _read(self, point: Any) -> tuple[Names, Parts]:
        given = variation.fix(self.arguments, self.varied, point)
        names, model = self._read_model(given)
        return names, settings.loop_parts(given, names) | model

    def _state_places(self, parts: Parts) -> dict[int, tuple[int, int]]:
        inputs, outputs, states, disturbances = map(len, self.names)
        slowest = self._read(1)[1] if self.varied else parts
        wait = (slowest[p.DELAY] + slowest[p.PWM_PERIOD]).max() / self.sample_time
        timed = inputs if wait else 0
        sizes = {p.NOW: 1, p.X: states, p.U: inputs, p.D: disturbances, p.NEXT_X: states}
        sizes |= dict.fromkeys((p.OUTPUT, p.TARGET, p.ERROR, p.NEXT_TARGET), outputs)
        sizes |= {
            p.HISTORY: 2 * outputs * (PLOT_POINTS + 1),
            p.INPUT: timed,
            p.PAST_INPUTS: timed * (math.ceil(wait) + 2),
            p.WORK: 2 * np.size(parts.get(p.RATES, ())) if timed or self.varied else 0,
            p.EDGES: timed * (states + 1),
            p.DRAWN: p.TABLE_SIZE + len(p.joined(parts.values())) if self.varied else 0,
        }
        places = p.side_by_side(sizes)
        return places if timed else places | {p.INPUT: places[p.U]}

    def _seen(self) -> dict[int, tuple[str, ...]]:
        """The names of the observation's values, part by part in the order of its flat form."""
        given, names = self.arguments, self.names
        seen = {
            p.SEEN_ERROR: tuple(f"{name} error" for name in names.outputs),
            p.SEEN_TARGET: tuple(f"{name} target" for name in names.outputs),
            p.SEEN_STATE: names.states if given["observe_state"] else (),
            p.SEEN_INPUT: tuple(f"last {x}" for x in names.inputs if given["observe_input"]),
        }
        if not given["dict_observation"]:
            return seen
        seen[p.SEEN_OUTPUT] = names.outputs
        by_key = p.SEEN_ERROR, p.SEEN_INPUT, p.SEEN_OUTPUT, p.SEEN_STATE, p.SEEN_TARGET
        return {part: seen[part] for part in by_key}

    def _observation_space(self, seen: Mapping[int, tuple], actions: spaces.Box) -> spaces.Space:
        def free(*parts: int) -> spaces.Box:
            return spaces.Box(-np.inf, np.inf, (sum(len(seen[part]) for part in parts),))

        if not self.arguments["dict_observation"]:
            return free(*seen)
        members: dict[str, spaces.Space] = {
            "error": free(p.SEEN_ERROR),
            "sensors": free(p.SEEN_OUTPUT, p.SEEN_STATE),
            "target": free(p.SEEN_TARGET),
        }
        if seen[p.SEEN_INPUT]:
            members["input"] = spaces.Box(actions.low, actions.high)
        return spaces.Dict(members)
