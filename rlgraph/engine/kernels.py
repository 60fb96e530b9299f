"""Kernels in plain Numba: control flow, and the ops that gain nothing from explicit vectors.

Each reads its instruction's arguments from `args`. One that returns a number jumps that many bytes.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from rlgraph.engine.native import atomic_read, atomic_replace, doubles, floats, integers, octets
from rlgraph.engine.random import draw

HALT = 1 << 62
IDLE, BUSY = 0, 1  # Any other value in a worker's mailbox is the address of a share.


def enter(args: Any) -> int:
    """Begin a repeated block, or jump past it."""
    count = doubles(args[0])[0] if args[1] else floats(args[0])[0]
    if not count >= 1:
        return args[3]
    integers(args[2])[0] = _in_bounds(count, 1 << 62)
    return 0


def branch(args: Any) -> int:
    """Jump past a conditional block if its condition is 0."""
    condition = doubles(args[0])[0] if args[1] else floats(args[0])[0]
    return args[2] if condition == 0 else 0


def again(args: Any) -> int:
    remaining = integers(args[0])
    remaining[0] -= 1
    return args[1] if remaining[0] > 0 else 0


def halt(args: Any) -> int:
    condition = doubles(args[0])[0] if args[1] else floats(args[0])[0]
    return 0 if condition == 0 else HALT


def offer(args: Any) -> None:
    """Put a share of the instructions in a worker's mailbox."""
    atomic_replace(args[0], IDLE, args[1])


def reclaim(args: Any) -> int:
    """Go on to run the offered share if no worker took it; else wait, and jump past it."""
    mailbox = args[0]
    if atomic_read(mailbox) == args[1] and atomic_replace(mailbox, args[1], IDLE):
        return 0
    while atomic_read(mailbox) != IDLE:
        pass
    return args[2]


def narrow(args: Any) -> None:
    out, x = floats(args[0]), doubles(args[1])
    for i in range(args[2]):
        out[i] = x[i]


def widen(args: Any) -> None:
    out, x = doubles(args[0]), floats(args[1])
    for i in range(args[2]):
        out[i] = x[i]


@register_jitable
def _in_bounds(row: float, last: int) -> int:
    return int(min(row, last)) if row > 0 else 0


def take_bytes(args: Any) -> None:
    """As `matrix.take`, from uint8 to float32."""
    indices, last, width = doubles(args[2]), args[4], args[5]
    for row in range(args[3]):
        out = floats(args[0] + 4 * row * width)
        x = octets(args[1] + _in_bounds(indices[row], last) * width)
        for i in range(width):
            out[i] = x[i]


def scatter_bytes(args: Any) -> None:
    """As `matrix.scatter`, from float32 to the nearest uint8."""
    indices, last, width, length = doubles(args[2]), args[4], args[5], args[6]
    lowest, highest = np.float32(0), np.float32(255)
    for run in range(args[3]):
        out = octets(args[0] + _in_bounds(indices[run], last) * width)
        x = floats(args[1] + 4 * run * length)
        for i in range(length):
            out[i] = np.int32(np.rint(min(x[i], highest) if x[i] > lowest else lowest))


def expand(args: Any) -> None:
    """From [outer, 1, inner] to [outer, size, inner], in 4-byte words."""
    out, x, size, inner = floats(args[0]), floats(args[1]), args[3], args[4]
    for row in range(args[2]):
        for i in range(inner):
            for k in range(size):
                out[(row * size + k) * inner + i] = x[row * inner + i]


def strided(args: Any) -> None:
    """From each member of the batch, runs of `length` values that begin where a table says."""
    size, starts, runs, length = args[3], integers(args[4]), args[5], args[6]
    for member in range(args[2]):
        out, x = floats(args[0] + 4 * member * runs * length), floats(args[1] + 4 * member * size)
        if length == 1:
            for run in range(runs):
                out[run] = x[starts[run]]
            continue
        for run in range(runs):
            start = starts[run]
            for i in range(length):
                out[run * length + i] = x[start + i]


def strided_grad(args: Any) -> None:
    """Add each run to the place in a zeroed result that `strided` reads it from."""
    size, starts, runs, length = args[3], integers(args[4]), args[5], args[6]
    for member in range(args[2]):
        out, x = floats(args[0] + 4 * member * size), floats(args[1] + 4 * member * runs * length)
        for i in range(size):
            out[i] = 0.0
        for run in range(runs):
            start = starts[run]
            for i in range(length):
                out[start + i] += x[run * length + i]


def argmax(args: Any) -> None:
    out, x, columns = floats(args[0]), floats(args[1]), args[3]
    for row in range(args[2]):
        best, largest = 0, x[row * columns]
        for column in range(1, columns):
            value = x[row * columns + column]
            wins = (not value <= largest) & (largest == largest)  # The first NaN wins, as in NumPy.
            best = column if wins else best
            largest = value if wins else largest
        out[row] = best


def scan(args: Any) -> None:
    out, x, carry, size, width = floats(args[0]), floats(args[1]), floats(args[2]), args[3], args[4]
    for i in range(size - 1, -1, -1):
        out[i] = x[i] + carry[i] * out[i + width] if i + width < size else x[i]


def uniform(args: Any) -> None:
    stream, count, bits = doubles(args[1]), args[2], args[3]
    key, drawn = np.uint64(stream[0]), np.uint64(stream[1])
    stream[1] += count
    narrow, wide, unit = floats(args[0]), doubles(args[0]), 1.0 / (1 << bits)
    for i in range(count):
        value = (np.int64(draw(key, drawn + np.uint64(i)) >> np.uint64(64 - bits)) + 0.5) * unit
        if bits > 32:
            wide[i] = value
        else:
            narrow[i] = value


def shuffle(args: Any) -> None:
    out, draws, length = doubles(args[0]), doubles(args[1]), args[3]
    count = max(1, _in_bounds(doubles(args[2])[0], length))
    for i in range(count):
        j = _in_bounds(draws[i] * (i + 1), i)
        out[i] = out[j]
        out[j] = i
    for i in range(count, length):
        out[i] = out[i - count]


def tree_set(args: Any) -> None:
    tree, leaves, values, first = doubles(args[0]), doubles(args[1]), doubles(args[2]), args[4]
    for i in range(args[3]):
        node = first + _in_bounds(leaves[i], first - 1)
        tree[node] = values[i]
        while node > 1:
            node >>= 1
            tree[node] = tree[2 * node] + tree[2 * node + 1]


def tree_find(args: Any) -> None:
    out, tree, masses, first = doubles(args[0]), doubles(args[1]), doubles(args[2]), args[4]
    for i in range(args[3]):
        node, mass = 1, masses[i]
        while node < first:
            right = (mass >= tree[2 * node]) & (tree[2 * node + 1] > 0)
            mass -= tree[2 * node] if right else 0.0
            node = 2 * node + right
        out[i] = node - first


ALL = (
    *(enter, again, branch, halt, offer, reclaim),
    *(narrow, widen, take_bytes, scatter_bytes, expand, argmax, scan),
    *(strided, strided_grad),
    *(uniform, shuffle, tree_set, tree_find),
)
