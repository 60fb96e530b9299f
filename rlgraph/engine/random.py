"""SplitMix64 for compiled code. The functions stay callable from plain Python."""

from numba.extending import register_jitable

from rlgraph.graph import splitmix

mix = register_jitable(splitmix.mix)
draw = register_jitable(splitmix.draw)
next_bits = register_jitable(splitmix.next_bits)
