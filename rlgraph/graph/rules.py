"""The shape and type rules of ops. Each raises for operands that the engine cannot run."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
U8 = np.dtype(np.uint8)  # only stored: rows are written from float32, and taken as float32

Shape = tuple[int, ...]
Types = tuple[Sequence[np.dtype], np.dtype]  # what each input is cast to, and the result's type


# Type rules. A Python number or an array counts as float32.


def floating(dtype: Any) -> np.dtype:
    if np.dtype(dtype) not in (F32, F64):
        raise TypeError(f"a tensor is float32 or float64, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def computed_as(dtype: np.dtype) -> np.dtype:
    return F32 if dtype == U8 else dtype


def widest(*dtypes: np.dtype, **attrs: Any) -> Types:
    dtype = F64 if F64 in dtypes else F32
    return [dtype] * len(dtypes), dtype


def only_float32(*dtypes: np.dtype, **attrs: Any) -> Types:
    if F64 in dtypes:
        raise TypeError("it takes only float32, but an operand is float64; use `.cast(F32)`")
    return as_float32(*dtypes)


def as_float32(*dtypes: np.dtype, **attrs: Any) -> Types:
    return [F32] * len(dtypes), F32


def as_float64(*dtypes: np.dtype, **attrs: Any) -> Types:
    return [F64] * len(dtypes), F64


def as_first(first: np.dtype, *others: np.dtype) -> Types:
    return [computed_as(first)] * (1 + len(others)), computed_as(first)


def indexed(source: np.dtype, rows: np.dtype, *values: np.dtype, **attrs: Any) -> Types:
    """Row numbers are float64, which counts exactly far beyond float32's 16 million."""
    return [source, F64, *[computed_as(source)] * len(values)], computed_as(source)


def converted(source: np.dtype, dtype: np.dtype) -> Types:
    return [computed_as(source)], floating(dtype)


def drawn(stream: np.dtype, shape: Shape, dtype: np.dtype) -> Types:
    return [F64], floating(dtype)


# Shapes.


def as_shape(sizes: Any) -> Shape:
    shape = tuple(sizes) if np.iterable(sizes) else (sizes,)
    if not all(isinstance(n, int | np.integer) for n in shape):
        raise TypeError(f"a shape is made of whole numbers, not {sizes!r}")
    if shape and min(shape) < 0:
        raise ValueError(f"the shape {shape} has a negative size")
    return tuple(map(int, shape))


def as_axis(axis: Any, shape: Shape) -> int:
    """The axis counted from the front."""
    if not isinstance(axis, int | np.integer):
        raise TypeError(f"an axis is a whole number, not {axis!r}")
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"a tensor of shape {shape} has no axis {axis}")
    return int(axis) % len(shape)


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def padded(shape: Shape, rank: int) -> Shape:
    """With leading axes of size 1, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + shape


def squeezed(shape: Shape) -> Shape:
    return tuple(n for n in shape if n != 1)


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """Any shape as three axes: those before this one, this one, and those after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


@functools.lru_cache(4096)
def merged_axes(*shapes: Shape) -> Sequence[tuple[int, list[bool]]]:
    """The axes of a broadcast, with neighbours merged where every operand treats them alike.

    Each is a size, and whether each operand varies along it. The engine loops over at most two.
    """
    full = broadcast(*shapes)
    merged: list[tuple[int, list[bool]]] = []
    for axis, size in enumerate(full):
        if size > 1:
            varies = [padded(shape, len(full))[axis] > 1 for shape in shapes]
            outer = merged.pop()[0] if merged and merged[-1][1] == varies else 1
            merged.append((outer * size, varies))
    return merged


# Shape rules.


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def same(x: Shape, **attrs: Any) -> Shape:
    return x


@functools.lru_cache(4096)
def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError("the shapes do not broadcast") from None


def reduction(x: Shape, axis: int) -> Shape:
    require(0 <= axis < len(x), f"there is no axis {axis}")
    require(x[axis], "the axis is empty")
    return resized(x, axis, 1)


def update(*shapes: Shape, writes: int, arrays: int) -> Shape:
    require(len(set(shapes[:writes])) == 1, "the variables must have one shape")
    require(broadcast(*shapes[:arrays]) == shapes[0], "the operands must broadcast to the first")
    require(len(merged_axes(*shapes[:arrays])) <= 2, "expand the operands to the first's shape")
    return single_numbers(*shapes[arrays:])


def single_numbers(*shapes: Shape, **attrs: Any) -> Shape:
    require(not any(map(squeezed, shapes)), "a single number is needed, not an array")
    return ()


def matmul(a: Shape, b: Shape, transpose_a: bool, transpose_b: bool) -> Shape:
    require(len(a) == len(b) == 2, "both must be matrices")
    require(not (transpose_a and transpose_b), "at most one may be transposed")
    rows, depth = a[::-1] if transpose_a else a
    other_depth, columns = b[::-1] if transpose_b else b
    require(depth == other_depth, f"{depth} columns meet {other_depth} rows")
    require(depth, "the inner axis is empty")
    return rows, columns


def transpose(x: Shape) -> Shape:
    require(len(x) == 2, "it needs a matrix")
    return x[::-1]


def argmax(x: Shape) -> Shape:
    return reduction(x, axis=max(len(x) - 1, 0))


def reshape(x: Shape, shape: Shape) -> Shape:
    require(math.prod(x) == math.prod(shape), f"that many values do not make the shape {shape}")
    return shape


def part(x: Shape, axis: int, start: int, stop: int) -> Shape:
    require(0 <= axis < len(x) and 0 <= start <= stop <= x[axis], "it is out of bounds")
    return resized(x, axis, stop - start)


def concat(*xs: Shape, axis: int) -> Shape:
    require(all(0 <= axis < len(x) for x in xs), f"there is no axis {axis}")
    require(len({resized(x, axis, 0) for x in xs}) == 1, f"only axis {axis} may differ in size")
    return resized(xs[0], axis, sum(x[axis] for x in xs))


def expand(x: Shape, axis: int, size: int) -> Shape:
    require(0 <= axis < len(x) and x[axis] == 1, f"axis {axis} must have size 1")
    return as_shape(resized(x, axis, size))


def take(x: Shape, rows: Shape) -> Shape:
    require(x and x[0], "there are no rows")
    require(not squeezed(rows[1:]), "the row numbers must be a vector or a single column")
    return (math.prod(rows), *x[1:])


def take_grad(gradient: Shape, rows: Shape, size: int) -> Shape:
    shape = as_shape((size, *gradient[1:]))
    require(take(shape, rows) == gradient, "each row needs one row number")
    return shape


def put(variable: Shape, start: Shape, rows: Shape) -> Shape:
    require(variable and rows and rows[1:] == variable[1:], "the rows differ from the variable's")
    require(rows[0] <= variable[0], "there are more rows than the variable has")
    return single_numbers(start)


def scatter(variable: Shape, rows: Shape, values: Shape) -> Shape:
    require(take(variable, rows) == values, "each row number needs one row like the variable's")
    return ()


def assign(variable: Shape, value: Shape) -> Shape:
    require(squeezed(variable) == squeezed(value), "the value must have the variable's shape")
    return ()


def scan(x: Shape, carry: Shape) -> Shape:
    require(x and x == carry, "both must have one shape, with time along the first axis")
    return x


def uniform(stream: Shape, shape: Shape, dtype: np.dtype) -> Shape:
    require(stream == (2,), "a stream is a key and a count")
    return shape


def shuffle(draws: Shape, count: Shape) -> Shape:
    require(len(draws) == 1, "the draws must be a vector")
    single_numbers(count)
    return draws


def tree_find(tree: Shape, masses: Shape) -> Shape:
    size = math.prod(tree)
    require(len(squeezed(tree)) == 1 and size.bit_count() == 1, "a sum tree has 2ⁿ nodes")
    return masses


def tree_set(tree: Shape, leaves: Shape, values: Shape) -> Shape:
    require(squeezed(tree_find(tree, leaves)) == squeezed(values), "each leaf needs one value")
    return ()
