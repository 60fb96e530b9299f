"""Programs, which record what is done with tensors, and their only control flow."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rlgraph.graph import scope
from rlgraph.graph.ops import OPS
from rlgraph.graph.tensor import F64, U8, Tensor, Variable, constant


@dataclass(eq=False)
class Repeat:
    count: Tensor
    conditional: bool  # whether any count but 0 means once
    body: list[Tensor | Repeat] = field(default_factory=list)


@contextmanager
def repeat(count: Tensor | int) -> Iterator[None]:
    """Run the ops recorded inside `count` times, rounded down. Only variables carry values out."""
    with _block(count, conditional=False).entered():
        yield


@contextmanager
def when(condition: Tensor | bool) -> Iterator[None]:
    """Run the ops recorded inside once, unless the condition is 0."""
    with _block(condition, conditional=True).entered():
        yield


def _block(number: Tensor | int, conditional: bool) -> scope.Scope:
    count = number if isinstance(number, Tensor) else constant(number, F64)
    if count.size != 1 or count.dtype == U8:
        raise ValueError(
            f"`when` and `repeat` take a single float, not {count}; `where` chooses by element"
        )
    outer, block = scope.current(), Repeat(count, conditional)
    outer.require_visible(count)
    outer.body.append(block)
    return outer.inner(block.body)


class Program:
    """Ops in the order in which they run. Those that reach no variable are dropped."""

    def __init__(self) -> None:
        self.body: list[Tensor | Repeat] = []
        self.variables: dict[str, Variable] = {}

    def __enter__(self) -> Program:
        self._token = scope.innermost.set(scope.Scope(self.body))
        return self

    def __exit__(self, error: type | None, *details: object) -> None:
        scope.innermost.reset(self._token)
        del self._token
        if error:
            return
        needed: set[Tensor] = set()
        self.body[:] = _prune(self.body, needed)
        for x in sorted(needed, key=lambda x: x.serial):
            if isinstance(x, Variable) and self.variables.setdefault(x.name, x) is not x:
                raise ValueError(f"two variables are named {x.name}")

    def __add__(self, other: Program) -> Program:
        """One program and then the other."""
        both = Program()
        both.body, both.variables = self.body + other.body, variables_of([self, other])
        return both

    def tensors(self) -> Iterator[Tensor]:
        """Every op once, in order, whichever block it is in."""
        return walk(self.body)


def walk(body: list[Tensor | Repeat]) -> Iterator[Tensor]:
    for step in body:
        if isinstance(step, Repeat):
            yield from walk(step.body)
        else:
            yield step


def variables_of(
    programs: Iterable[Program], extra: Iterable[Variable] = ()
) -> dict[str, Variable]:
    """Variables of one name share an array, so they must agree on its shape and type."""
    found: dict[str, Variable] = {}
    for x in itertools.chain(extra, *(program.variables.values() for program in programs)):
        other, found[x.name] = found.get(x.name, x), x
        if (other.shape, other.dtype) != (x.shape, x.dtype):
            raise ValueError(f"two different variables have one name: {other} and {x}")
    return found


def _prune(body: list[Tensor | Repeat], needed: set[Tensor]) -> list[Tensor | Repeat]:
    kept: list[Tensor | Repeat] = []
    for step in reversed(body):
        if isinstance(step, Repeat):
            step.body[:] = _prune(step.body, needed)
            if step.body:
                needed.add(step.count)
                kept.append(step)
        elif OPS[step.op].effect or step in needed:
            needed.update(step.inputs, step.chain[1] if step.chain else ())
            kept.append(step)
    return kept[::-1]
