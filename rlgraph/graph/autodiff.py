"""Reverse-mode differentiation: one pass back over the recorded ops."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rlgraph.graph import scope
from rlgraph.graph.derivatives import DERIVATIVES, SELECTORS, ZERO
from rlgraph.graph.formulas import UPDATES
from rlgraph.graph.ops import OPS
from rlgraph.graph.rules import U8, padded
from rlgraph.graph.tensor import Role, Tensor, Variable, apply, constant

# A weight, a statistic or a stored step is a given, however it got its value. These are not.
CARRIERS = (Role.STATE, Role.SCRATCH)

Term = tuple[Tensor, Tensor]  # a tensor, and a part of its gradient
# From the results' gradients (None for zero) and the sources that are wanted, terms of theirs.
Backward = Callable[[list, Collection[Tensor]], Iterable[Term]]


@dataclass(eq=False)
class _Derivative:
    results: Sequence[Tensor]
    sources: Sequence[Tensor]
    backward: Backward


def gradients(loss: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
    """Record the gradient of a single number with respect to each target, and no other."""
    targets = _checked(loss, targets)
    found = pull_back([(loss.clone(), constant(np.ones(loss.shape), loss.dtype))], targets)
    return [found[x] if x in found else constant(np.zeros(x.shape), x.dtype) for x in targets]


def pull_back(seeds: Sequence[Term], targets: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """From the gradients of some results, those of the targets that they depend on."""
    reaches, found, done = set(targets), dict[Tensor, Tensor](), set()

    def add(terms: Iterable[Term]) -> None:
        for x, g in terms:
            found[x] = found[x] + g if x in found else g

    path = _path([y for y, _ in seeds], reaches)
    add(seeds)
    for y in reversed(path):
        if y not in found:
            continue
        if y.derivative is None:
            # Last input first: a dense layer's input gradient then directly precedes its reader.
            inputs = [(i, x) for i, x in reversed(_differentiable_inputs(y)) if x in reaches]
            add((x, _unbroadcast(DERIVATIVES[y.op](found[y], y, i), x)) for i, x in inputs)
        elif y.derivative not in done:
            done.add(y.derivative)
            add(y.derivative.backward([found.get(x) for x in y.derivative.results], reaches))
    return {x: found[x] for x in targets if x in found}


def with_derivative(
    values: Sequence[Tensor], sources: Sequence[Tensor], backward: Backward
) -> list[Tensor]:
    """The values, as if one op had made them all from the sources."""
    results = [apply("reshape", x, shape=x.shape) for x in values]
    derivative = _Derivative(results, sources, backward)
    for x in results:
        x.derivative = derivative
    return results


def _checked(loss: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(loss, Tensor) or isinstance(targets, Tensor):
        raise TypeError("gradients takes a tensor and a list of tensors")
    if loss.size != 1:
        raise ValueError(f"a loss is a single number, not {loss}; take its `mean()` or `sum()`")
    targets = list(targets)
    for x in targets:
        if not isinstance(x, Tensor) or x.dtype == U8 or (x.op == "constant" and x.size):
            raise TypeError(f"there is no gradient with respect to {x!r}; use a float variable")
        if x.bypassed:
            raise ValueError(f"log({x}) was simplified away; take the gradient by the exponent")
    for x in (loss, *targets):
        scope.current().require_visible(x)
    return targets


def _path(results: list[Tensor], reaches: set[Tensor]) -> list[Tensor]:
    """The ops between the targets and the results, in order. They are added to `reaches`."""
    block, targets, path = scope.current(), set(reaches), []
    versions: dict[Tensor, int] = {}
    for y in _ancestors(results, targets):
        sources = [x for _, x in _differentiable_inputs(y) if x in reaches]
        if not sources:
            continue
        if OPS[y.op].effect:
            raise ValueError(
                f"no gradient passes through {y.inputs[0]}, or out of a `repeat` or `when`; "
                "use the value itself and a Python loop, or `detach()` it if it needs no gradient"
            )
        if y.op not in DERIVATIVES:
            raise ValueError(f"the op {y.op} has no derivative; `detach()` its inputs")
        reaches.add(y)
        path.append(y)
        for x in sources:
            version = sum(write.serial < y.serial for write in block.writes.get(x, ()))
            if versions.setdefault(x, version) != version:
                raise ValueError(f"the loss reads {x} both before and after it is changed")
    return path


def _differentiable_inputs(y: Tensor) -> list[tuple[int, Tensor]]:
    if y.derivative is not None:
        return list(enumerate(y.derivative.sources))
    if y.op in ZERO:
        return []
    return [(i, x) for i, x in enumerate(y.inputs) if (y.op, i) not in SELECTORS]


def _assignments_read(y: Tensor, targets: set[Tensor]) -> list[Tensor]:
    """The earlier ops of this program that gave the variables which `y` reads their values."""
    block = scope.current()
    return [
        write
        for _, x in _differentiable_inputs(y)
        if isinstance(x, Variable) and x.role in CARRIERS and x not in targets
        for write in block.writes.get(x, ())
        # In a loop that has ended, a later op may have written it in the round before.
        if write.op not in UPDATES and (write.serial < y.serial or not block.sees(y))
    ]


def _ancestors(results: list[Tensor], targets: set[Tensor]) -> list[Tensor]:
    seen, pending = set(results), list(results)
    while pending:
        y = pending.pop()
        for x in [x for _, x in _differentiable_inputs(y)] + _assignments_read(y, targets):
            if x not in seen:
                seen.add(x)
                pending.append(x)
    return sorted(seen, key=lambda x: x.serial)


def _unbroadcast(g: Tensor, x: Tensor) -> Tensor:
    if g.shape == x.shape:
        return g
    for axis, size in enumerate(padded(x.shape, g.ndim)):
        if size != g.shape[axis]:
            g = g.sum(axis)
    return g.reshape(*x.shape)
