"""Prints the best rate of NumPy's float32 matrix product, in FLOP/s."""

import functools
import timeit

import numpy as np


def rate(size: int) -> float:
    left, right, out = np.random.default_rng(0).random((3, size, size), dtype=np.float32)
    flops = 2 * size**3
    number = 1 + 10**9 // flops
    product = functools.partial(np.matmul, left, right, out=out)
    return flops * number / min(timeit.repeat(product, number=number, repeat=7))


if __name__ == "__main__":
    print(max(rate(size) for size in (64, 96, 192, 384, 768, 1536)))
