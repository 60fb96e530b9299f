"""Builds a table of instructions: jumps, halts, and shares of work for other threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.memory import Pool

SHARED_PASS = 1 << 15  # elements from which a pass over an array is worth sharing between threads


@dataclass
class Table:
    words: np.ndarray
    reasons: dict[int, str]  # for the address of each halt

    @property
    def span(self) -> tuple[int, int]:
        return self.words.ctypes.data, self.words.ctypes.data + self.words.nbytes


class Assembler:
    def __init__(self, pool: Pool, mailboxes: Sequence[int]) -> None:
        self.pool, self.mailboxes, self.threads = pool, mailboxes, len(mailboxes) + 1
        self.words: list[int] = []
        self.reasons: dict[int, str] = {}
        self.relative: list[int] = []  # words that hold a place in the table itself
        self.open_blocks: list[tuple[int, int]] = []  # each one's counter or 0, and its start

    def emit(self, kernel: str, *args: int) -> None:
        self.words += [OPCODES[kernel], 8 * (2 + len(args)), *args]

    def emit_shared(
        self, kernel: str, total: int, grain: int, args: Callable[[int, int, int], Sequence[int]]
    ) -> None:
        """Split `total` units between the threads; `args` takes a thread, a start and a count."""
        size = -(-total // (grain * self.threads)) * grain
        own, *others = (
            args(thread, start, min(size, total - start))
            for thread, start in enumerate(range(0, total, size))
        )
        offers = []
        for mailbox, _ in zip(self.mailboxes, others, strict=False):
            self.emit("offer", mailbox, 0)
            offers.append(len(self.words) - 1)
        self.emit(kernel, *own)
        for mailbox, offer, share in zip(self.mailboxes, offers, others, strict=False):
            self.emit("reclaim", mailbox, 0, 8 * (2 + len(share)))
            self.relative += [offer, len(self.words) - 2]
            self.words[offer] = self.words[-2] = 8 * len(self.words)
            self.emit(kernel, *share)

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
        address = self.pool.acquire(size)
        yield address
        self.pool.release(address)

    def finish(self) -> Table:
        words = np.array(self.words, np.int64)
        words[self.relative] += words.ctypes.data
        return Table(words, {words.ctypes.data + at: why for at, why in self.reasons.items()})
