"""The block of a program into which ops are being recorded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlgraph.graph.program import Repeat
    from rlgraph.graph.tensor import Tensor

innermost: ContextVar[Scope | None] = ContextVar("innermost", default=None)


@dataclass(eq=False)
class Scope:
    body: list[Tensor | Repeat]
    outer: tuple[Scope, ...] = ()
    # For each variable, the ops of the whole program that have changed it so far.
    writes: dict[Tensor, list[Tensor]] = field(default_factory=dict)

    def inner(self, body: list[Tensor | Repeat]) -> Scope:
        return Scope(body, (*self.outer, self), self.writes)

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = innermost.set(self)
        try:
            yield
        finally:
            innermost.reset(token)

    def sees(self, x: Tensor) -> bool:
        """Outside its own block, a value may never have been computed."""
        return x.scope is None or x.scope is self or x.scope in self.outer

    def require_visible(self, x: Tensor) -> None:
        if x.scope and not self.sees(x):
            place = "a `repeat` or `when` block that has ended"
            place = place if x.scope.writes is self.writes else "another program"
            raise ValueError(f"{x} was made in {place}; pass it on by assigning it to a variable")

    def changed_since(self, variable: Tensor, reader: Tensor) -> bool:
        return variable in self.writes and self.writes[variable][-1].serial > reader.serial


def current() -> Scope:
    scope = innermost.get()
    if scope is None:
        raise ValueError("tensors can be computed only while a program is being recorded")
    return scope
