"""A plant whose model is a co-simulation FMU of FMI 2 or 3, run by FMPy."""

import functools
import math
import os
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import types

from rlgraph.envs import arguments
from rlgraph.envs.compiled import Array
from rlgraph.envs.plants import loop, reading
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants.plant import Plant
from rlgraph.envs.plants.settings import Names, Parts, numbered
from rlgraph.envs.plants.variation import Arguments
from rlgraph.envs.signatures import STREAM, VECTOR
from rlgraph.errors import RunError, import_extra
from rlgraph.jit import compile_cached
from rlgraph.spec.faults import suggest

REAL = ("Real", "Float64")  # the type's name in FMI 2 and in FMI 3


@functools.cache
def _compiled_loop() -> SimpleNamespace:
    further_arguments = {
        loop.begin: (STREAM,),
        loop.report: (STREAM, VECTOR),
        loop.actuate: (STREAM, VECTOR),
        loop.drive: (types.int64, types.float64),
        loop.confine: (),
        loop.conclude: (STREAM, VECTOR, types.float64, types.boolean),
    }
    return SimpleNamespace(
        **{
            f.__name__: compile_cached(f, (VECTOR, VECTOR, *more), error_model="numpy", _nrt=False)
            for f, more in further_arguments.items()
        }
    )


class FMU(Plant):
    def __init__(
        self,
        *,
        path: Any = None,
        inputs: Any = None,
        outputs: Any = None,
        parameters: Any = None,
        states: Any = None,
        disturbances: Any = None,
        max_step: Any = None,
        **loop: Any,
    ) -> None:
        self._description = _describe(path)
        self._variables = {x.name: x for x in self._description.modelVariables}
        self._simulator: _Simulator | None = None
        signals = {"inputs": inputs, "outputs": outputs, "states": states}
        model = {"path": path, "parameters": parameters, "disturbances": disturbances, **signals}
        super().__init__(FMU._reset, FMU._step, model | {"max_step": max_step}, **loop)
        if max_step is None:  # Many FMUs take one Euler step at each call, however long it is.
            own = getattr(self._description.defaultExperiment, "stepSize", None)
            max_step = float(own or 0) or self.sample_time
        self._max_step = arguments.number("max_step", max_step, positive=True)
        self._signals = self._read(0)[0]  # `names` may have renamed the FMU's own.
        if not self._description.coSimulation.canHandleVariableCommunicationStepSize:
            self._require_whole_steps()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        """Load the FMU's code on first use. Training steps a class with its own reset in Python."""
        if self._simulator is None:
            self._simulator = _Simulator(self.arguments["path"], self._description)
        return super().reset(seed=seed, options=options)

    def close(self) -> None:
        if self._simulator is not None:
            self._simulator.close()
            self._simulator = None

    def _variant(self, given: Arguments) -> Plant:
        return FMU(**given)

    def _call(self, name: str, *values: Array) -> Any:
        return self._function(name)(self, *values)

    def _reset(self, state: Array, params: Array, rng: Array, obs: Array) -> None:
        assert self._simulator is not None
        _compiled_loop().begin(state, params, rng)
        params = state[p.part(params, p.DRAWN)] if self.varied else params
        start = dict(self.arguments["parameters"] or {})
        reals = [name for name in start if self._variables[name].type in REAL]
        start |= zip(reals, params[p.part(params, p.PARAMETERS)].tolist(), strict=True)
        if np.any(self.arguments["initial_state"]):
            start |= zip(self._signals.states, state[p.part(params, p.X)].tolist(), strict=True)
        self._simulator.restart(start, self._driven())
        state[p.part(params, p.X)] = self._simulator.get(self._signals.states)
        state[p.part(params, p.OUTPUT)] = self._simulator.get(self._signals.outputs)
        _compiled_loop().report(state, params, rng, obs)

    def _step(
        self, state: Array, params: Array, rng: Array, action: Array, obs: Array
    ) -> tuple[float, bool]:
        compiled, simulator = _compiled_loop(), self._simulator
        assert simulator is not None
        params = state[p.part(params, p.DRAWN)] if self.varied else params
        cost, at = compiled.actuate(state, params, rng, action), 0.0
        u, d = state[p.part(params, p.U)], state[p.part(params, p.D)]
        while at < 1:
            until = min(compiled.drive(state, params, i, at) for i in range(len(u)))
            until = until if until < loop.STEP_END else 1.0
            simulator.set(self._driven(), [*u, *d] if self.arguments["disturbances"] else u + d)
            now, duration = (state[p.NOW] + at) * self.sample_time, (until - at) * self.sample_time
            calls = max(1, math.ceil(duration / self._max_step - loop.INSTANT))
            for call in range(calls):
                simulator.advance(now + duration * call / calls, duration / calls)
            at = until
        state[p.part(params, p.NEXT_X)] = simulator.get(self._signals.states)
        state[p.part(params, p.OUTPUT)] = simulator.get(self._signals.outputs)
        failed = compiled.confine(state, params)
        return compiled.conclude(state, params, rng, obs, cost, failed), failed

    def _driven(self) -> tuple[str, ...]:
        """The FMU's inputs. Disturbances that have none of their own add to the others."""
        own = self._signals.disturbances if self.arguments["disturbances"] else ()
        return self._signals.inputs + own

    def _read_model(self, given: Arguments) -> tuple[Names, Parts]:
        disturbances = self._listed("disturbances", given["disturbances"] or [], "input")
        free = [name for name in self._with_causality("input") if name not in disturbances]
        inputs = self._listed("inputs", given["inputs"] or free, "input")
        outputs = self._listed("outputs", given["outputs"] or self._with_causality("output"))
        states = self._listed("states", given["states"] or outputs)
        for key, names in (("inputs", inputs), ("outputs", outputs)):
            if not names:
                raise ValueError(f"{key} is missing, and the FMU declares none that is real")
        if set(inputs) & set(disturbances):
            raise arguments.misfit("disturbances", "none of the inputs", given["disturbances"])
        if np.any(given["initial_state"]):
            self._require_start_values("initial_state", states)
        parameters = given["parameters"] or {}
        if not isinstance(parameters, Mapping):
            raise arguments.misfit("parameters", "a map of names to values", parameters)
        self._require_start_values("parameters", list(parameters))
        reals = {k: v for k, v in parameters.items() if self._variables[k].type in REAL}
        for name in parameters.keys() - reals.keys():
            if isinstance(self.arguments["parameters"][name], Mapping):
                raise ValueError(f"parameters.{name} cannot vary, as it is not a real number")
        values = [reading.each(f"parameters.{k}", v, 1) for k, v in reals.items()]
        disturbances = disturbances or numbered("disturbance", len(inputs))
        return Names(inputs, outputs, states, disturbances), {p.PARAMETERS: values}

    def _with_causality(self, causality: str | None) -> list[str]:
        """The real scalars among the FMU's inputs, its outputs, or with None all its variables."""
        reals = (x for x in self._variables.values() if x.type in REAL and not x.shape)
        return [x.name for x in reals if causality in (None, x.causality)]

    def _listed(self, key: str, value: Any, causality: str | None = None) -> tuple[str, ...]:
        names, known = reading.texts(key, value), self._with_causality(causality)
        for name in names:
            if name not in known:
                problem = f"the FMU has no real scalar {causality or 'variable'} {name!r}"
                raise ValueError(f"{key}: {problem}; {suggest(name, known)}")
        return names

    def _require_start_values(self, key: str, names: Sequence[str]) -> None:
        settable = (x for x in self._variables.values() if x.variability != "constant")
        known = [x.name for x in settable if x.start is not None and not x.shape]
        for name in names:
            if name not in known:
                problem = f"the FMU has no start value {name!r} to set"
                raise ValueError(f"{key}: {problem}; {suggest(name, known)}")

    def _require_whole_steps(self) -> None:
        for point in (0, 1 / np.pi):  # No drawn delay is whole at both.
            parts = self._read(point)[1]
            steps = parts[p.DELAY] / self.sample_time
            if parts[p.PWM_PERIOD].any() or (abs(steps - steps.round()) > loop.INSTANT).any():
                raise ValueError(
                    "delay must be a fixed whole number of steps, and pwm_period left out, since "
                    "this FMU cannot vary its step size"
                )


def _describe(path: Any) -> Any:
    fmpy = import_extra("fmpy", "fmu")
    if not isinstance(path, str | os.PathLike):
        raise arguments.misfit("path", "the name of an .fmu file", path)
    with open(path, "rb") as file:
        if not zipfile.is_zipfile(file) or not zipfile.Path(file, "modelDescription.xml").exists():
            raise ValueError(f"path: {path} is not an FMU, a zip file with a modelDescription.xml")
    description = fmpy.read_model_description(path, validate=False)
    if description.fmiVersion == "1.0" or description.coSimulation is None:
        raise ValueError(f"path: {path} must be exported for co-simulation, with FMI 2 or 3")
    if fmpy.platform not in (platforms := fmpy.supported_platforms(path)):
        has = f"only for {', '.join(platforms)}" if platforms else "at all"
        raise ValueError(f"path: {path} has no code for {fmpy.platform}, {has}; export it here")
    return description


class _Simulator:
    """One instance, from a copy of the FMU's files: many FMUs allow only one to a library."""

    def __init__(self, path: Any, description: Any) -> None:
        import fmpy

        self.description, self.is_fmi2 = description, description.fmiVersion == "2.0"
        self.references = {x.name: x.valueReference for x in description.modelVariables}
        self.folder = tempfile.TemporaryDirectory(prefix="rlgraph-", ignore_cleanup_errors=True)
        self.fmu = fmpy.instantiate_fmu(fmpy.extract(path, self.folder.name), description)
        self.is_fresh = True

    def restart(self, start_values: Mapping[str, Any], inputs: Sequence[str]) -> None:
        from fmpy.simulation import apply_start_values

        if not self.is_fresh:
            self.fmu.reset()
        self.is_fresh = False
        if self.is_fmi2:
            self.fmu.setupExperiment(startTime=0.0)
        apply_start_values(self.fmu, self.description, start_values)
        self.fmu.enterInitializationMode()
        self.set(inputs, [0.0] * len(inputs))
        self.fmu.exitInitializationMode()

    def set(self, names: Sequence[str], values: Any) -> None:
        write = self.fmu.setReal if self.is_fmi2 else self.fmu.setFloat64
        write([self.references[name] for name in names], values)

    def get(self, names: Sequence[str]) -> list[float]:
        read = self.fmu.getReal if self.is_fmi2 else self.fmu.getFloat64
        return read([self.references[name] for name in names])

    def advance(self, now: float, duration: float) -> None:
        outcome = self.fmu.doStep(now, duration)
        if not self.is_fmi2 and outcome[1]:
            raise RunError(f"the FMU ended its simulation, {now:g} s into an episode")

    def close(self) -> None:
        self.fmu.freeInstance()
        self.folder.cleanup()
