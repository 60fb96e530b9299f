"""The table of primitive ops, and what each means in NumPy.

An op's shape rule takes its inputs' shapes, its type rule their types, and its meaning their
arrays; each then takes the op's attributes. Derivatives are in `derivatives`, kernels in
`rlgraph.engine`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rlgraph.graph import bfloat16, formulas, rules, splitmix, windows
from rlgraph.graph.rules import Shape, Types


@dataclass(frozen=True)
class Op:
    shape: Callable[..., Shape]
    types: Callable[..., Types]
    meaning: Callable[..., Any]
    writes: int = 0  # how many leading inputs are variables that it changes
    effect: bool = False  # it gives no value, and runs although nothing reads it


class Halt(Exception):
    """Ends a program early; its argument is the reason."""


def _product(shape: Callable[..., Shape], meaning: Callable[..., np.ndarray]) -> Op:
    in_either_precision = bfloat16.optional(meaning, bfloat16.rounded)
    return Op(bfloat16.optional(shape, tuple), rules.only_float32, in_either_precision)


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


def indices(rows: np.ndarray, last: int) -> np.ndarray:
    return formulas.in_bounds(np, rows.ravel(), last).astype(int)


def stored(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A byte is the nearest whole number from 0 to 255. NaN is 0."""
    return np.rint(formulas.in_bounds(np, values, 255)) if dtype == rules.U8 else values


def take(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return x[indices(rows, len(x) - 1)]


def take_grad(gradient: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    total = np.zeros((size, *gradient.shape[1:]), gradient.dtype)
    np.add.at(total, indices(rows, size - 1), gradient)
    return total


def put(variable: np.ndarray, start: np.ndarray, rows: np.ndarray) -> None:
    (first,) = indices(start, len(variable) - len(rows))
    variable[first : first + len(rows)] = stored(rows, variable.dtype)


def scatter(variable: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for row, value in zip(indices(rows, len(variable) - 1), values, strict=True):
        variable[row] = stored(value, variable.dtype)


def halt(condition: np.ndarray, reason: str) -> None:
    if condition.item() != 0:
        raise Halt(reason)


def scan(x: np.ndarray, carry: np.ndarray) -> np.ndarray:
    y = x.copy()
    for t in reversed(range(len(x) - 1)):
        y[t] += carry[t] * y[t + 1]
    return y


def uniform(stream: np.ndarray, shape: Shape, dtype: np.dtype) -> np.ndarray:
    """Values strictly between 0 and 1. The stream is a key and the count of values drawn."""
    (key, drawn), bits = stream.astype(np.uint64), np.finfo(dtype).nmant
    counts = drawn + np.arange(math.prod(shape), dtype=np.uint64)
    stream[1] += counts.size
    return (((splitmix.draw(key, counts) >> 64 - bits) + 0.5) / 2.0**bits).reshape(shape)


def shuffle(draws: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A permutation of 0 … count − 1, repeated to the length of `draws`."""
    order = np.arange(max(1, indices(count, len(draws)).item()))
    for i in range(len(order)):
        (j,) = indices(draws[i] * (i + 1), i)
        order[i], order[j] = order[j], i
    return np.resize(order, draws.shape)


def tree_set(tree: np.ndarray, leaves: np.ndarray, values: np.ndarray) -> None:
    """In a sum tree, node i is the sum of 2i and 2i + 1, and the second half holds the leaves."""
    tree, first = tree.reshape(-1), tree.size // 2
    for node, value in zip(first + indices(leaves, first - 1), values.ravel(), strict=True):
        tree[node] = value
        while node := node // 2:
            tree[node] = tree[2 * node] + tree[2 * node + 1]


def tree_find(tree: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The leaves at which the running sum passes `mass`; never an empty one."""
    tree, node = tree.reshape(-1), np.ones(mass.shape, int)
    while node.flat[0] < len(tree) // 2:
        right = (mass >= tree[2 * node]) & (tree[2 * node + 1] > 0)
        mass, node = mass - np.where(right, tree[2 * node], 0), 2 * node + right
    return node - len(tree) // 2


OPS: dict[str, Op] = {
    **{
        name: Op(rules.broadcast, rules.widest, partial(formula, np))
        for name, formula in formulas.ELEMENTWISE.items()
    },
    **{
        name: Op(rules.reduction, rules.widest, partial(reduce, reduction))
        for name, reduction in formulas.REDUCTIONS.items()
    },
    **{
        name: Op(
            partial(rules.update, writes=writes, arrays=formulas.array_count(formula)),
            rules.as_float32,
            partial(update, formula),
            writes=writes,
            effect=True,
        )
        for name, (formula, writes) in formulas.UPDATES.items()
    },
    "matmul": _product(rules.matmul, matmul),
    "transpose": Op(rules.transpose, rules.only_float32, np.transpose),
    "strided": Op(windows.strided_shape, rules.only_float32, windows.strided),
    "strided_grad": Op(windows.strided_grad_shape, rules.only_float32, windows.strided_grad),
    "conv": _product(windows.conv_shape, windows.conv),
    "conv_grad_x": _product(windows.conv_grad_x_shape, windows.conv_grad_x),
    "conv_grad_w": _product(windows.conv_grad_w_shape, windows.conv_grad_w),
    "argmax": Op(rules.argmax, rules.only_float32, lambda x: x.argmax(-1, keepdims=True)),
    "scan": Op(rules.scan, rules.only_float32, scan),
    "cast": Op(rules.same, rules.converted, lambda x, dtype: x),
    "detach": Op(rules.same, rules.widest, lambda x: x),
    "reshape": Op(rules.reshape, rules.widest, lambda x, shape: x.reshape(shape)),
    "slice": Op(
        rules.part, rules.widest, lambda x, axis, start, stop: x.take(range(start, stop), axis)
    ),
    "concat": Op(rules.concat, rules.widest, lambda *xs, axis: np.concatenate(xs, axis)),
    "expand": Op(rules.expand, rules.widest, lambda x, axis, size: x.repeat(size, axis)),
    "take": Op(rules.take, rules.indexed, take),
    "take_grad": Op(rules.take_grad, rules.indexed, take_grad),
    "uniform": Op(rules.uniform, rules.drawn, uniform, writes=1),
    "shuffle": Op(rules.shuffle, rules.as_float64, shuffle),
    "tree_find": Op(rules.tree_find, rules.as_float64, tree_find),
    "tree_set": Op(rules.tree_set, rules.as_float64, tree_set, writes=1, effect=True),
    "assign": Op(rules.assign, rules.as_first, assign, writes=1, effect=True),
    "put": Op(rules.put, rules.indexed, put, writes=1, effect=True),
    "scatter": Op(rules.scatter, rules.indexed, scatter, writes=1, effect=True),
    "halt": Op(rules.single_numbers, rules.widest, halt, effect=True),
}
