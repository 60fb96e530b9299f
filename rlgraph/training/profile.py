"""Where the time of a run went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rlgraph.engine.interpreter import OPCODES, op_of
from rlgraph.engine.loops import ticks_per_second
from rlgraph.engine.machine import Machine

PHASES = ("start-up", "training", "evaluating", "logging", "saving", "drawing")


class Stopwatch:
    """Every moment since it was made belongs to exactly one phase."""

    def __init__(self) -> None:
        self.earlier: dict[str, float] = {}  # seconds before the run was resumed
        self._spent = dict.fromkeys(PHASES, 0.0)
        self._phase, self._since = PHASES[0], time.perf_counter()

    def _switch(self, phase: str) -> None:
        now = time.perf_counter()
        self._spent[self._phase] += now - self._since
        self._phase, self._since = phase, now

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer = self._phase
        self._switch(name)
        try:
            yield
        finally:
            self._switch(outer)

    def since_start(self) -> dict[str, float]:
        self._switch(self._phase)
        return dict(self._spent)

    def whole_run(self) -> dict[str, float]:
        return {name: x + self.earlier.get(name, 0.0) for name, x in self.since_start().items()}


def profile_of(machine: Machine, seconds: dict[str, float], steps: int) -> dict[str, Any]:
    """Seconds in each phase, and in each kind of op. Reading the clock slows small ops a little."""
    act, learn = (machine.ticks[name] / ticks_per_second() for name in ("act", "learn"))
    ops: dict[str, dict[str, float]] = {}
    for kernel, code in OPCODES.items():
        if act[code] or learn[code]:
            times = ops.setdefault(op_of(kernel), {"acting": 0.0, "update": 0.0})
            times["acting"] += act[code]
            times["update"] += learn[code]
    rest = max(seconds["training"] - act.sum() - learn.sum(), 0.0)
    phases = {"environment": rest, "acting": act.sum(), "update": learn.sum()}
    return {
        "steps": steps,
        "phases": phases | {name: x for name, x in seconds.items() if name != "training"},
        "ops": dict(sorted(ops.items(), key=lambda entry: -sum(entry[1].values()))),
    }
