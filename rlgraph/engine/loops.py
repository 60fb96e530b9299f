"""The compiled loops around the interpreter. Functions reach them as addresses, so that they are
compiled once, whatever the environment."""

import functools
import time
from typing import Any

import numpy as np
from numba import types

from rlgraph import jit
from rlgraph.engine.interpreter import SIGNATURE
from rlgraph.engine.kernels import BUSY, IDLE
from rlgraph.engine.native import atomic_read, atomic_replace, integers, ticks

PATIENCE = 20_000_000  # looks into an empty mailbox, some milliseconds, before a worker rests
call_program = jit.caller(SIGNATURE.return_type)


def serve(interpret: int, mailbox: int) -> int:
    """Run the shares offered in a mailbox until none has come for a while. Count them."""
    waited = taken = 0
    while waited < PATIENCE:
        at = atomic_read(mailbox)
        waited += 1
        if at != IDLE and atomic_replace(mailbox, at, BUSY):
            call_program(interpret, (at, at + integers(at)[-1], np.int64(0)))
            atomic_replace(mailbox, BUSY, IDLE)
            waited, taken = 0, taken + 1
    return taken


@functools.cache
def server() -> Any:
    return jit.compile_cached(serve, types.int64(types.int64, types.int64), nogil=True)


def read_ticks() -> int:
    return ticks()


@functools.cache
def ticks_per_second() -> float:
    read = jit.compile_cached(read_ticks, types.int64())
    read()
    first, begun = read(), time.perf_counter()
    time.sleep(0.005)
    return (read() - first) / (time.perf_counter() - begun)
