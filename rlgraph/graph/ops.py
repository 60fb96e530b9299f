"""Every primitive op's shape rule and NumPy meaning.

A shape rule takes the inputs' shapes and a meaning takes their arrays; both then take the op's
attributes. Derivatives are in `autodiff`, kernels in `rlgraph.engine`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rlgraph.graph import formulas

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Op:
    shape: Callable[..., Shape]
    meaning: Callable[..., Any]
    writes: int = 0  # how many leading inputs are variables that it changes
    effect: bool = False  # it gives no value, and runs although nothing reads it


class Halt(Exception):
    """Ends a program early; its argument is the reason."""


def same(shape: Shape, *others: Shape, **attrs: Any) -> Shape:
    return shape


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def effect(meaning: Callable[..., None], writes: int) -> Op:
    return Op(lambda *shapes, **attrs: (), meaning, writes, effect=True)


def matmul_shape(a: Shape, b: Shape, transpose_a: bool, transpose_b: bool) -> Shape:
    (rows, depth), (other_depth, columns) = (
        a[::-1] if transpose_a else a,
        b[::-1] if transpose_b else b,
    )
    if depth != other_depth:
        raise ValueError(f"cannot multiply matrices of shapes {a} and {b}")
    return rows, columns


def matmul(a: np.ndarray, b: np.ndarray, transpose_a: bool, transpose_b: bool) -> np.ndarray:
    return (a.T if transpose_a else a) @ (b.T if transpose_b else b)


def reduce(reduction: formulas.Reduction, x: np.ndarray, axis: int) -> np.ndarray:
    terms = reduction.term(np, x)
    return (terms.max if reduction.largest else terms.sum)(axis, keepdims=True)


def update(formula: formulas.Formula, *inputs: np.ndarray) -> None:
    count = formulas.array_count(formula)
    numbers = [number.reshape(()) for number in inputs[count:]]
    scalars = dict(zip(formulas.scalar_names(formula), numbers, strict=True))
    for variable, value in zip(inputs, formula(np, *inputs[:count], **scalars), strict=False):
        variable[...] = value


def assign(variable: np.ndarray, value: np.ndarray) -> None:
    variable[...] = value.reshape(variable.shape)


def in_bounds(rows: np.ndarray, last: int) -> np.ndarray:
    """Row numbers as integers from 0 to `last`. NaN is 0."""
    return np.fmin(np.fmax(rows.ravel(), 0), last).astype(int)


def stored(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A byte is the nearest whole number from 0 to 255. NaN is 0."""
    return np.rint(np.fmin(np.fmax(values, 0), 255)) if dtype == np.uint8 else values


def put(variable: np.ndarray, start: np.ndarray, rows: np.ndarray) -> None:
    (first,) = in_bounds(start, len(variable) - len(rows))
    variable[first : first + len(rows)] = stored(rows, variable.dtype)


def scatter(variable: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for row, value in zip(in_bounds(rows, len(variable) - 1), values.copy(), strict=True):
        variable[row] = stored(value, variable.dtype)


def halt(condition: np.ndarray, reason: str) -> None:
    if condition.item() != 0:
        raise Halt(reason)


def scan(x: np.ndarray, carry: np.ndarray) -> np.ndarray:
    """y[t] = x[t] + carry[t] · y[t + 1], from the last row back."""
    y = x.copy()
    for t in reversed(range(len(x) - 1)):
        y[t] += carry[t] * y[t + 1]
    return y


def uniform(stream: np.ndarray, shape: Shape, bits: int) -> np.ndarray:
    """Values strictly between 0 and 1. The stream is a key and the count of values drawn."""
    key, drawn = stream.astype(np.uint64)
    z = (key << np.uint64(11)) + drawn + np.arange(np.prod(shape, dtype=int), dtype=np.uint64)
    stream[1] += z.size
    z *= np.uint64(formulas.GOLDEN)
    for shift, factor in zip((30, 27), formulas.MIX, strict=True):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    z ^= z >> np.uint64(31)
    return (((z >> np.uint64(64 - bits)) + 0.5) / 2.0**bits).reshape(shape)


def shuffle(draws: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A permutation of 0 … count − 1, repeated to the length of `draws`."""
    order = np.arange(count.item())
    for i in range(len(order)):
        j = int(draws[i] * (i + 1))
        order[i], order[j] = order[j], i
    return np.resize(order, draws.shape)


def tree_set(tree: np.ndarray, leaves: np.ndarray, values: np.ndarray) -> None:
    """In a sum tree, node i is the sum of 2i and 2i + 1, and the second half holds the leaves."""
    for leaf, value in zip(leaves.ravel(), values.ravel(), strict=True):
        node = len(tree) // 2 + int(leaf)
        tree[node] = value
        while node := node // 2:
            tree[node] = tree[2 * node] + tree[2 * node + 1]


def tree_find(tree: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The leaves at which the running sum passes `mass`; never an empty one."""
    node = np.ones(mass.shape, int)
    while node.flat[0] < len(tree) // 2:
        right = (mass >= tree[2 * node]) & (tree[2 * node + 1] > 0)
        mass, node = mass - right * tree[2 * node], 2 * node + right
    return node - len(tree) // 2


OPS: dict[str, Op] = {
    **{
        name: Op(np.broadcast_shapes, partial(formula, np))
        for name, formula in formulas.ELEMENTWISE.items()
    },
    **{
        name: Op(lambda x, axis: resized(x, axis, 1), partial(reduce, reduction))
        for name, reduction in formulas.REDUCTIONS.items()
    },
    **{
        name: effect(partial(update, formula), writes)
        for name, (formula, writes) in formulas.UPDATES.items()
    },
    "matmul": Op(matmul_shape, matmul),
    "argmax": Op(lambda x: (x[0], 1), lambda x: x.argmax(1, keepdims=True)),
    "cast": Op(same, lambda x: x),
    "detach": Op(same, lambda x: x),
    "reshape": Op(lambda x, shape: shape, lambda x, shape: x.reshape(shape)),
    "slice": Op(
        lambda x, axis, start, stop: resized(x, axis, stop - start),
        lambda x, axis, start, stop: x.take(range(start, stop), axis),
    ),
    "concat": Op(
        lambda *xs, axis: resized(xs[0], axis, sum(x[axis] for x in xs)),
        lambda *xs, axis: np.concatenate(xs, axis),
    ),
    "expand": Op(resized, lambda x, axis, size: x.repeat(size, axis)),
    "take": Op(lambda x, rows: (rows[0], *x[1:]), lambda x, rows: x[in_bounds(rows, len(x) - 1)]),
    "scan": Op(same, scan),
    "uniform": Op(lambda stream, shape, bits: shape, uniform, writes=1),
    "shuffle": Op(same, shuffle),
    "tree_find": Op(lambda tree, mass: mass, tree_find),
    "tree_set": effect(tree_set, 1),
    "assign": effect(assign, 1),
    "put": effect(put, 1),
    "scatter": effect(scatter, 1),
    "halt": effect(halt, 0),
}
