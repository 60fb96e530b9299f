"""Ends the process at a second signal that Python cannot answer.

Python runs a signal's handler only between bytecodes, so never while machine code runs. Its C
handler does write the signal's number to a socket at once. A compiled thread reads that socket,
and needs no GIL, which the code that is stuck may hold.
"""

import ctypes
import functools
import os
import signal
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from rlgraph import jit
from rlgraph.engine.loops import ticks_per_second
from rlgraph.engine.native import atomic_read, integers, ticks

INTERRUPTED = 130  # the exit status
RECEIVED, ANSWERED, DONE = 0, 8, 16  # offsets in the memory that the thread shares with Python


@jit.intrinsic
def _call_c(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a C function of integers and pointers, and ignore its result."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = jit.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in values])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), emit


def watch(receive: int, leave: int, reader: int, numbers: int, shared: int, grace: int) -> None:
    """`numbers` has a bit for each signal. One within `grace` ticks of the first is its echo."""
    signalled, first = False, 0
    while not atomic_read(shared + DONE):
        integers(shared + RECEIVED)[0] = 0
        _call_c(receive, (reader, shared + RECEIVED, np.int64(1), np.int64(0)))
        number, now = atomic_read(shared + RECEIVED), ticks()
        if number > 62 or not numbers >> number & 1:
            continue
        if not signalled:
            signalled, first = True, now
        elif now - first > grace:
            while ticks() - now < grace:
                if atomic_read(shared + ANSWERED) or atomic_read(shared + DONE):
                    return
            _call_c(leave, (np.int64(INTERRUPTED),))


@functools.cache
def _watcher() -> Callable[..., None]:
    libraries = ("ws2_32", "ucrtbase") if os.name == "nt" else (None, None)
    addresses = [
        ctypes.cast(ctypes.CDLL(library)[name], ctypes.c_void_p).value
        for library, name in zip(libraries, ("recv", "_exit"), strict=True)
    ]
    compiled = jit.compile_cached(watch, types.void(*[types.int64] * 6), nogil=True)
    return functools.partial(compiled, *addresses)


@contextmanager
def watchdog(numbers: Collection[int], grace: float) -> Iterator[Callable[[], None]]:
    """A second of these signals ends the process, unless the function that this yields is called
    within `grace` seconds. Only the main thread may use it."""
    shared = np.zeros(3, np.int64)
    reader, writer = socket.socketpair()
    reader.setblocking(True)
    writer.setblocking(False)
    bits, duration = sum(1 << x for x in numbers), int(grace * ticks_per_second())
    arguments = reader.fileno(), bits, shared.ctypes.data, duration
    thread = threading.Thread(target=_watcher(), args=arguments, daemon=True)

    def raise_flag(offset: int) -> None:
        shared[offset // shared.itemsize] = 1

    with reader, writer:
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        thread.start()
        try:
            yield functools.partial(raise_flag, ANSWERED)
        finally:
            raise_flag(DONE)
            signal.set_wakeup_fd(before)
            writer.shutdown(socket.SHUT_WR)
            thread.join()
