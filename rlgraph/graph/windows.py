"""The ops on pictures, which are [batch, height, width, channels]: their shapes and meanings.

`strided` reads each member of the batch along new axes, each with a size and a step through the
member's flat values. Both a pooling's patches and a change of the axes' order are such readings.
`conv` is the product of the patches with a matrix, without the patches ever being stored.
"""

import math

import numpy as np

from rlgraph.graph.rules import Shape, require

Pair = tuple[int, int]  # down, then across


def steps_of(shape: Shape) -> Shape:
    """How far apart neighbours along each axis are in a row-major array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def offsets(sizes: Shape, steps: Shape) -> np.ndarray:
    """The place of each value that these axes reach, in their order."""
    places = np.zeros((), np.int64)
    for size, step in zip(sizes, steps, strict=True):
        places = np.add.outer(places, np.arange(size) * step)
    return places.ravel()


def patch_axes(x: Shape, size: Pair, stride: Pair) -> tuple[Shape, Shape]:
    """The sizes and steps of [row, column, row in the patch, column in the patch, channel]."""
    require(len(x) == 4, "a picture is [batch, height, width, channels]")
    require(min(*size, *stride) > 0, "sizes and strides begin at 1")
    require(size[0] <= x[1] and size[1] <= x[2], "the window is larger than the picture")
    rows, columns = ((n - k) // s + 1 for n, k, s in zip(x[1:3], size, stride, strict=True))
    _, down, across, _ = steps_of(x)
    return (rows, columns, *size, x[3]), (stride[0] * down, stride[1] * across, down, across, 1)


# Shape rules.


def strided_shape(x: Shape, sizes: Shape, steps: Shape) -> Shape:
    require(x and sizes and min(sizes) > 0 and min(steps) >= 0, "it needs axes that go forwards")
    last = sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    require(last < math.prod(x[1:]), "it is out of bounds")
    return (x[0], *sizes)


def strided_grad_shape(gradient: Shape, steps: Shape, shape: Shape) -> Shape:
    require(strided_shape(shape, gradient[1:], steps) == gradient, "the batches differ")
    return shape


def conv_shape(x: Shape, w: Shape, stride: Pair) -> Shape:
    require(len(w) == 4 and all(w), "the filters are [height, width, channels, filters]")
    sizes, _ = patch_axes(x, (w[0], w[1]), stride)
    require(x[3] == w[2], f"{x[3]} channels meet filters of {w[2]}")
    return (x[0], *sizes[:2], w[3])


def conv_grad_x_shape(gradient: Shape, w: Shape, stride: Pair, shape: Shape) -> Shape:
    require(conv_shape(shape, w, stride) == gradient, "the gradient is not that convolution's")
    return shape


def conv_grad_w_shape(x: Shape, gradient: Shape, stride: Pair, shape: Shape) -> Shape:
    require(conv_shape(x, shape, stride) == gradient, "the gradient is not that convolution's")
    return shape


# Meanings.


def strided(x: np.ndarray, sizes: Shape, steps: Shape) -> np.ndarray:
    return x.reshape(len(x), -1)[:, offsets(sizes, steps)].reshape(len(x), *sizes)


def strided_grad(gradient: np.ndarray, steps: Shape, shape: Shape) -> np.ndarray:
    total = np.zeros((math.prod(shape[1:]), len(gradient)), gradient.dtype)
    np.add.at(total, offsets(gradient.shape[1:], steps), gradient.reshape(len(gradient), -1).T)
    return total.T.reshape(shape)


def conv(x: np.ndarray, w: np.ndarray, stride: Pair) -> np.ndarray:
    return np.tensordot(strided(x, *patch_axes(x.shape, w.shape[:2], stride)), w, 3)


def conv_grad_x(gradient: np.ndarray, w: np.ndarray, stride: Pair, shape: Shape) -> np.ndarray:
    _, steps = patch_axes(shape, w.shape[:2], stride)
    return strided_grad(np.tensordot(gradient, w, (3, 3)), steps, shape)


def conv_grad_w(x: np.ndarray, gradient: np.ndarray, stride: Pair, shape: Shape) -> np.ndarray:
    patches = strided(x, *patch_axes(x.shape, (shape[0], shape[1]), stride))
    return np.tensordot(patches, gradient, ((0, 1, 2), (0, 1, 2)))
