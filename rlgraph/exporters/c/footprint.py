"""The flash and RAM that a policy in C needs."""

import re
from dataclasses import dataclass

from rlgraph.exporters.c.loops import Function

FLOAT = 4  # bytes
# Bytes of code, fitted to avr-gcc -Os. A processor with floating point needs less.
ARITHMETIC, PER_LIBM_FUNCTION, PER_ACCESS = 1200, 700, 32
STACK = 200


@dataclass(frozen=True)
class Footprint:
    """In bytes. The weights and the state are exact on any target; the code is an estimate."""

    weights: int
    code: int
    state: int

    @classmethod
    def of(cls, function: Function, memory: int) -> "Footprint":
        body = "\n".join(function.body)
        libm, accesses = set(re.findall(r"\w+f\(", body)), re.findall(r"\[|_READ\(", body)
        code = ARITHMETIC + PER_LIBM_FUNCTION * len(libm) + PER_ACCESS * len(accesses)
        return cls(
            weights=sum(map(len, function.tables)),
            code=round(code, -2),
            state=FLOAT * (memory + function.scratch),
        )

    def lines(self) -> list[str]:
        return [
            f"Flash: {self.weights:,} bytes of weights, and up to about {self.code:,} of code",
            f"RAM: {self.state:,} bytes of state, and up to about {STACK} of stack",
        ]
