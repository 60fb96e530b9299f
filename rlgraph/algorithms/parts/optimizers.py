"""Optimisers. Each changes a parameter in one pass over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from rlgraph.experience.clock import Clock, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.tensor import F32, F64, Operand, Tensor, Variable
from rlgraph.model.node import Parameter
from rlgraph.spec import kinds
from rlgraph.spec.kinds import Choice, Key, chosen

DECAY = kinds.number(0, 0.999999)
Eps = Annotated[float, Key(kinds.number(1e-20), "Added to the root of the mean square.")]


class Rule:
    """Moves parameters against their gradients times `scale`."""

    def __init__(self, name: str, **settings: Any) -> None:
        vars(self).update(settings)
        self.name = name
        self.slots: dict[str, Variable] = {}

    def slot(self, kind: str, like: Variable) -> Variable:
        name = f"{self.name}/{kind}/{like.name}"
        return self.slots.setdefault(name, Variable(name, like.shape))

    def step(self, pairs: list[tuple[Parameter, Tensor]], rate: Operand, scale: Operand) -> None:
        raise NotImplementedError


def _single(x: Operand) -> Operand:
    return x.cast(F32) if isinstance(x, Tensor) else x


class Sgd(Rule):
    """Plain gradient steps."""

    def step(self, pairs: list[tuple[Parameter, Tensor]], rate: Operand, scale: Operand) -> None:
        step = _single(-rate * scale)
        for w, g in pairs:
            fn.update("add_scaled", w, g, step=step)


class RmsProp(Rule):
    """Divides each gradient by the root of its running mean square."""

    alpha: Annotated[float, Key(DECAY, "The decay of the mean square.")] = 0.99
    eps: Eps = 1e-5

    def step(self, pairs: list[tuple[Parameter, Tensor]], rate: Operand, scale: Operand) -> None:
        numbers = {"scale": scale, "rate": _single(rate), "alpha": self.alpha, "eps": self.eps}
        for w, g in pairs:
            fn.update("rmsprop", w, self.slot("square", w), g, **numbers)


class Adam(Rule):
    """Running means of the gradient and its square, corrected for their start at zero."""

    eps: Eps = 1e-8
    beta1: Annotated[float, Key(DECAY, "The decay of the mean.")] = 0.9
    beta2: Annotated[float, Key(DECAY, "The decay of the mean square.")] = 0.999

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.powers = [Variable(f"{name}/beta{i}_power", (), F64, 1.0) for i in (1, 2)]

    def step(self, pairs: list[tuple[Parameter, Tensor]], rate: Operand, scale: Operand) -> None:
        for power, beta in zip(self.powers, (self.beta1, self.beta2), strict=True):
            power.assign(power * beta)
        root = fn.sqrt(1.0 - self.powers[1])
        rate, eps = _single(root * rate / (1.0 - self.powers[0])), _single(root * self.eps)
        numbers = {"scale": scale, "rate": rate, "beta1": self.beta1, "beta2": self.beta2}
        for w, g in pairs:
            fn.update(
                "adam", w, self.slot("mean", w), self.slot("square", w), g, eps=eps, **numbers
            )


RULES: dict[str, type[Rule]] = {"adam": Adam, "rmsprop": RmsProp, "sgd": Sgd}
OPTIMIZER = Choice("optimizer", RULES)


@dataclass
class Group:
    """Parameters that share a learning rate."""

    name: str
    parameters: list[Parameter]
    rate: Schedule


class Optimizer:
    def __init__(
        self, choice: Any, groups: Sequence[Group], clock: Clock, max_norm: float | None = None
    ) -> None:
        kind, settings = chosen(choice)
        self.clock, self.max_norm = clock, max_norm
        self.groups = [(RULES[kind](f"optimizer/{x.name}", **settings), x) for x in groups]
        self.parameters = [w for group in groups for w in group.parameters]

    def minimize(self, loss: Tensor) -> None:
        grads = gradients(loss, self.parameters)
        scale: Operand = 1.0
        if self.max_norm is not None and grads:
            norm = fn.sqrt(fn.total([g.reduce("sum_squares") for g in grads]))
            scale = fn.minimum(self.max_norm / (norm + 1e-6), 1.0)
        self.descend(dict(zip(self.parameters, grads, strict=True)), scale)

    def descend(self, grads: dict[Parameter, Tensor], scale: Operand) -> None:
        for rule, group in self.groups:
            if group.parameters:
                pairs = [(w, grads[w]) for w in group.parameters]
                rule.step(pairs, self.clock.value(group.rate), scale)
        keep_in_bounds(self.parameters)


def keep_in_bounds(parameters: Sequence[Parameter]) -> None:
    for w in parameters:
        if math.isfinite(w.bound):
            fn.update("limit", w, bound=w.bound)
