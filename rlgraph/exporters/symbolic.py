"""Runs the formulas of elementwise ops on text, so that no back end lists those ops."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np


def number(value: float) -> str:
    """The shortest text that reads back as this float32."""
    return str(np.float32(value))


class Symbolic:
    """The `xp` of `graph.formulas` for a back end, in which every value is a piece of text.

    `emit(op, *operands)` writes one of the operators + - * / < == or one of xp's functions.
    """

    def __init__(self, emit: Callable[..., str], literal: Callable[[float], str]) -> None:
        self._emit, self._literal = emit, literal

    def evaluate(self, formula: Callable[..., "_Value"], operands: Iterable[str]) -> str:
        return formula(self, *(_Value(self, text) for text in operands)).text

    def call(self, op: str, *operands: "_Value | float") -> "_Value":
        texts = (x.text if isinstance(x, _Value) else self._literal(x) for x in operands)
        return _Value(self, self._emit(op, *texts))

    def __getattr__(self, function: str) -> Callable[..., "_Value"]:
        return lambda *operands: self.call(function, *operands)


def _operator(op: str, swap: bool = False) -> Callable:
    return lambda a, b: a.xp.call(op, *((b, a) if swap else (a, b)))


@dataclass(eq=False)
class _Value:
    xp: Symbolic
    text: str

    __add__, __radd__ = _operator("+"), _operator("+", swap=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swap=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swap=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swap=True)
    __lt__, __gt__ = _operator("<"), _operator("<", swap=True)
    __eq__ = _operator("==")
