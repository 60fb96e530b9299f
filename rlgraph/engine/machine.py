"""Programs, lowered and ready to run, with the arrays that hold their variables."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from rlgraph import jit, resources
from rlgraph.engine import loops
from rlgraph.engine.interpreter import OPCODES, interpreter
from rlgraph.engine.lowering import Lowering
from rlgraph.engine.memory import LINE, Pool, allocate_variables
from rlgraph.graph.program import Program, variables_of
from rlgraph.graph.tensor import Variable


class Machine:
    """A variable named in `shared` lives in that array, which belongs to another machine.

    `extra` variables get an array although no program may use them. With `blank_weights`, the
    weights start as zeros for the caller to fill, since drawing large ones takes seconds.
    """

    def __init__(
        self,
        programs: Mapping[str, Program],
        seed: int = 0,
        shared: Mapping[str, np.ndarray] | None = None,
        threads: int = 1,
        profile: bool = False,
        extra: Sequence[Variable] = (),
        blank_weights: bool = False,
    ) -> None:
        self.variables = variables_of(programs.values(), extra)
        borrowed = {name: array for name, array in (shared or {}).items() if name in self.variables}
        for name, array in borrowed.items():
            if (array.shape, array.dtype) != (
                self.variables[name].shape,
                self.variables[name].dtype,
            ):
                raise ValueError(f"the shared array does not fit {self.variables[name]}")
        own = [variable for name, variable in self.variables.items() if name not in borrowed]
        self.arrays = allocate_variables(own, seed, blank_weights) | borrowed
        self.interpret = interpreter()
        self._pool = Pool()
        # Waiting threads spin, so one without a core of its own would hold the others up.
        threads = min(threads, resources.cores()) if threads > 1 else 1
        self._mailboxes = [self._pool.reserve(LINE) for _ in range(threads - 1)]
        self.shares_taken = dict.fromkeys(self._mailboxes, 0)  # by each worker
        self._tables = {
            name: Lowering(self.arrays, self._pool, self._mailboxes).lower(program)
            for name, program in programs.items()
        }
        self.ticks = {name: np.zeros(len(OPCODES), np.int64) for name in programs}
        # For each program, the interpreter's arguments.
        self.entries = {
            name: (*table.span, self.ticks[name].ctypes.data if profile else 0)
            for name, table in self._tables.items()
        }
        self.reasons = {at: why for t in self._tables.values() for at, why in t.reasons.items()}

    def __getitem__(self, variable: Variable) -> np.ndarray:
        return self.arrays[variable.name]

    def run(self, name: str) -> str | None:
        """Run a program; if it halts, give the reason."""
        return self.reasons.get(self.interpret(*self.entries[name]))

    @contextmanager
    def workers(self) -> Iterator[None]:
        """Keep the other threads ready. Without them, this one does their shares too."""
        done = threading.Event()
        serve = loops.server() if self._mailboxes else None
        address = jit.address_of(self.interpret)

        def work(mailbox: int) -> None:
            while serve and not done.is_set():
                self.shares_taken[mailbox] += serve(address, mailbox)
                time.sleep(0.001)

        threads = [threading.Thread(target=work, args=(x,), daemon=True) for x in self._mailboxes]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join()
