"""SplitMix64 (Steele, Lea and Flood, 2014; mixer by David Stafford), the source of random bits.

The functions give the same bits for Python integers, for uint64 arrays, and compiled by Numba.
"""

from typing import Any

GAMMA = 0x9E3779B97F4A7C15
MASK = 2**64 - 1


def mix(z: Any) -> Any:
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def draw(key: Any, count: Any) -> Any:
    """64 bits for any place in a stream, so that a stream's whole state is a key and a count."""
    return mix(((key << 11) + count) * GAMMA & MASK)


def next_bits(state: Any) -> Any:
    """64 bits from a uint64 array of one element, which moves on."""
    state[0] = z = int(state[0]) + GAMMA & MASK
    return mix(z)
