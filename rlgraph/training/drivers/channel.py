"""Turn-taking between two processes, in which an empty message need not pass through a pipe."""

import multiprocessing
import os
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

give_way = getattr(os, "sched_yield", partial(time.sleep, 0))


@dataclass(frozen=True)
class Bell:
    """Either the sender takes `watched` and rings, or the listener takes it and sleeps."""

    watched: Any = field(default_factory=lambda: multiprocessing.Semaphore(0))
    rung: Any = field(default_factory=lambda: multiprocessing.Semaphore(0))
    with_text: Any = field(default_factory=lambda: multiprocessing.RawValue("b"))


@dataclass(frozen=True)
class Channel:
    """One end of it. The pipe carries any text, wakes a sleeper, and shows a death as EOFError."""

    pipe: Any
    own: Bell
    other: Bell
    patience: float  # the seconds for which it watches its bell, before it sleeps on the pipe

    @staticmethod
    def pair(patience: float) -> tuple["Channel", "Channel"]:
        pipes, bells = multiprocessing.Pipe(), (Bell(), Bell())
        bells[0].watched.release()  # The second end speaks first.
        return Channel(pipes[0], *bells, patience), Channel(pipes[1], *bells[::-1], patience)

    def send(self, message: bytes) -> None:
        self.own.watched.release()  # The answer may come at once.
        if rings := self.other.watched.acquire(False):
            self.other.with_text.value = bool(message)
            self.other.rung.release()
        if message or not rings:
            self.pipe.send_bytes(message)

    def receive(self) -> bytes:
        bell, deadline = self.own, time.perf_counter() + self.patience
        while not bell.rung.acquire(False):
            # A sender that dies between its two moves never rings, but its pipe ends.
            if time.perf_counter() > deadline and (bell.watched.acquire(False) or self.pipe.poll()):
                bell.rung.acquire(False)  # With text in the pipe, it may have rung just now.
                return self.pipe.recv_bytes()
            give_way()
        return self.pipe.recv_bytes() if bell.with_text.value else b""
