"""Where the time of a run went."""

from typing import Any

from rlgraph.engine.interpreter import OPCODES, WIDE
from rlgraph.engine.loops import ticks_per_second
from rlgraph.engine.machine import Machine


def profile_of(machine: Machine, seconds: float) -> dict[str, Any]:
    """Seconds in each phase, and in each kind of op. Reading the clock slows small ops a little."""
    act, learn = (machine.ticks[name] / ticks_per_second() for name in ("act", "learn"))
    ops: dict[str, dict[str, float]] = {}
    for kernel, code in OPCODES.items():
        if act[code] or learn[code]:
            times = ops.setdefault(kernel.removesuffix(WIDE), {"acting": 0.0, "update": 0.0})
            times["acting"] += act[code]
            times["update"] += learn[code]
    rest = max(seconds - act.sum() - learn.sum(), 0.0)
    return {
        "phases": {"environment": rest, "acting": act.sum(), "update": learn.sum()},
        "ops": dict(sorted(ops.items(), key=lambda entry: -sum(entry[1].values()))),
    }
