"""Aligned memory for variables and for the temporary values of programs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rlgraph.graph.tensor import Role, Variable

LINE = 64  # bytes in a cache line, and in the widest vector


def whole_lines(size: int) -> int:
    return -(-size // LINE) * LINE


def allocate(size: int) -> np.ndarray:
    """Zeroed, aligned bytes, followed by padding for the last vector load."""
    block = np.zeros(size + 2 * LINE, np.uint8)
    start = -block.ctypes.data % LINE
    return block[start : start + size]


def allocate_variables(
    variables: Sequence[Variable], seed: int, blank_weights: bool = False
) -> dict[str, np.ndarray]:
    """Initialised arrays, side by side in one arena."""
    sizes = [x.size * x.dtype.itemsize for x in variables]
    arena, start, arrays = allocate(sum(map(whole_lines, sizes))), 0, {}
    for variable, size in zip(variables, sizes, strict=True):
        array = arena[start : start + size].view(variable.dtype).reshape(variable.shape)
        if not (blank_weights and variable.role is Role.WEIGHT):
            variable.initialize(array, seed)
        arrays[variable.name] = array
        start += whole_lines(size)
    return arrays


class Pool:
    """Hands out addresses. The buffer released last is reused first, as it is still in cache."""

    SLAB = 1 << 18

    def __init__(self) -> None:
        self._slabs: list[np.ndarray] = []
        self._next = self._end = 0
        self._free: dict[int, list[int]] = defaultdict(list)
        self._sizes: dict[int, int] = {}
        self.of_threads: dict[int, Pool] = defaultdict(Pool)  # for what each needs within a share

    def reserve(self, size: int) -> int:
        """Memory that nothing has used, with a line to spare for a store that runs over."""
        size = whole_lines(size)
        if self._next + size + LINE > self._end:
            self._slabs.append(allocate(max(size + LINE, self.SLAB)))
            self._next = self._slabs[-1].ctypes.data
            self._end = self._next + self._slabs[-1].size
        address, self._next = self._next, self._next + size + LINE
        self._sizes[address] = size
        return address

    def hold(self, array: np.ndarray) -> int:
        """The address of a lasting copy of the array."""
        address = self.reserve(array.nbytes)
        start = address - self._slabs[-1].ctypes.data
        self._slabs[-1][start : start + array.nbytes] = array.ravel().view(np.uint8)
        return address

    def acquire(self, size: int) -> int:
        free = self._free[whole_lines(size)]
        return free.pop() if free else self.reserve(size)

    def release(self, address: int) -> None:
        self._free[self._sizes[address]].append(address)
