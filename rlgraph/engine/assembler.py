"""Builds a table of instructions: jumps, halts, and shares of work for other threads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.memory import Pool

# From what size work is worth sharing between threads.
SHARED_ARRAY = 1 << 15  # elements
SHARED_PRODUCT = 1 << 20  # multiply-adds


@dataclass
class Table:
    words: np.ndarray
    reasons: dict[int, str]  # for the address of each halt

    @property
    def span(self) -> tuple[int, int]:
        return self.words.ctypes.data, self.words.ctypes.data + self.words.nbytes


class Assembler:
    def __init__(self, pool: Pool, mailboxes: Sequence[int]) -> None:
        self.pool, self.mailboxes = pool, mailboxes
        self.thread: int | None = None  # whose share is being emitted
        self.words: list[int] = []
        self.reasons: dict[int, str] = {}
        self.relative: list[int] = []  # words that hold a place in the table itself
        self.open_blocks: list[tuple[int, int]] = []  # each one's counter or 0, and its start

    def emit(self, kernel: str, *args: int) -> None:
        self.words += [OPCODES[kernel], 8 * (2 + len(args)), *args]

    @property
    def threads(self) -> int:
        """How many could share the next instruction. A share is not shared again."""
        return len(self.mailboxes) + 1 if self.thread is None else 1

    def shares(self, total: int, grain: int, worthwhile: bool = True) -> Iterator[tuple[int, int]]:
        """Each thread's start and count. What the caller emits for one runs beside the others."""
        threads = min(self.threads, total // grain) if worthwhile else 1
        if threads <= 1:
            yield 0, total
            return
        starts = [total // grain * thread // threads * grain for thread in range(threads)]
        mailboxes, offers = self.mailboxes[: threads - 1], []
        for mailbox in mailboxes:
            self.emit("offer", mailbox, 0)
            offers.append(len(self.words) - 1)
        for thread, (start, stop) in enumerate(zip(starts, [*starts[1:], total], strict=True)):
            if thread:
                self.emit("reclaim", mailboxes[thread - 1], 0, 0)
            self.thread, begin = thread, len(self.words)
            yield start, stop - start
            if thread:  # A worker is offered the share's address, and finds its length before it.
                self.relative += [offers[thread - 1], begin - 2]
                self.words[offers[thread - 1]] = self.words[begin - 2] = 8 * begin
                self.words[begin - 1] = 8 * (len(self.words) - begin)
        self.thread = None

    def enter(self, count: int, wide: bool) -> None:
        counter = self.pool.reserve(8)
        self.emit("enter", count, wide, counter, 0)
        self.open_blocks.append((counter, len(self.words)))

    def branch(self, condition: int, wide: bool) -> None:
        self.emit("branch", condition, wide, 0)
        self.open_blocks.append((0, len(self.words)))

    def leave(self) -> None:
        counter, begin = self.open_blocks.pop()
        if counter:
            self.emit("again", counter, 0)
            self.words[-1] = -8 * (len(self.words) - begin)
        self.words[begin - 1] = 8 * (len(self.words) - begin)

    def halt(self, condition: int, wide: bool, reason: str) -> None:
        self.reasons[8 * len(self.words)] = reason
        self.emit("halt", condition, wide)

    @contextmanager
    def scratch(self, size: int) -> Iterator[int]:
        pool = self.pool if self.thread is None else self.pool.of_threads[self.thread]
        address = pool.acquire(size)
        yield address
        pool.release(address)

    def finish(self) -> Table:
        words = np.array(self.words, np.int64)
        words[self.relative] += words.ctypes.data
        return Table(words, {words.ctypes.data + at: why for at, why in self.reasons.items()})
