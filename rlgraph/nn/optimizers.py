"""How gradients become steps: a rule, and the groups of parameters that it moves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlgraph.experience.clock import Clock, Schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import F32, Initial, Operand, Role, Tensor, Variable
from rlgraph.model.node import Parameter
from rlgraph.spec.blame import missing
from rlgraph.spec.choices import Choice
from rlgraph.spec.declarations import Settings, class_keys
from rlgraph.spec.registry import Registry

Gradients = Mapping[Parameter, Tensor]


class UpdateRule(Settings):
    """An optimiser of the spec. Define `update`, or `step` to see all parameters at once."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self._name = name
        self._slots: dict[str, Variable] = {}

    def state(
        self, name: str, shape: Shape = (), init: Initial = 0.0, dtype: np.dtype = F32
    ) -> Variable:
        """A variable of the optimiser, which is saved with the run."""
        variable = Variable(f"{self._name}/{name}", shape, dtype, init, Role.OPTIMIZER)
        return self._slots.setdefault(name, variable)

    def slot(self, name: str, parameter: Parameter) -> Variable:
        """A variable shaped like the parameter, and its alone."""
        return self.state(f"{name}/{parameter.name}", parameter.shape)

    def update(self, parameter: Parameter, gradient: Tensor, rate: Operand) -> None:
        raise missing(self, "update(parameter, gradient, rate)")

    def step(self, grads: Gradients, rate: Operand, scale: Operand) -> None:
        """Move the parameters against their gradients times `scale`."""
        for parameter, gradient in grads.items():
            self.update(parameter, gradient * scale, rate)


OPTIMIZERS: Registry[type[UpdateRule]] = Registry("optimizer")
OPTIMIZER = Choice("optimizer", OPTIMIZERS, class_keys)


@dataclass
class Group:
    """Parameters that share a learning rate and an optimiser's state."""

    name: str
    parameters: list[Parameter]
    rate: Schedule


class Optimizer:
    def __init__(self, rule: type[UpdateRule], settings: Mapping[str, Any], clock: Clock) -> None:
        self._rule, self._settings, self._clock = rule, settings, clock
        self._rules: dict[str, UpdateRule] = {}  # by group

    def minimize(self, loss: Tensor, groups: Sequence[Group], max_norm: float | None) -> Gradients:
        """Take one step, and give the gradients as they were before any clipping."""
        parameters = [w for group in groups for w in group.parameters]
        if len(set(parameters)) < len(parameters):
            raise ValueError("these groups share a parameter, which would take two steps")
        grads = dict(zip(parameters, gradients(loss, parameters), strict=True))
        for group in groups:
            if group.parameters and all(_is_zero(grads[w]) for w in group.parameters):
                raise ValueError(f"this loss does not depend on the group {group.name!r}")
        scale: Operand = 1.0
        if max_norm is not None and grads:
            scale = fn.minimum(max_norm / (length_of(grads) + 1e-6), 1.0)
        self.descend(grads, groups, scale)
        return grads

    def descend(self, grads: Gradients, groups: Sequence[Group], scale: Operand) -> None:
        for group in groups:
            if group.parameters:
                fresh = self._rule(f"optimizer/{group.name}", self._settings)
                own = {w: grads[w] for w in group.parameters}
                rule = self._rules.setdefault(group.name, fresh)
                rule.step(own, self._clock.value(group.rate), scale)
                keep_in_bounds(group.parameters)


def _is_zero(gradient: Tensor) -> bool:
    return gradient.op == "constant" and not gradient.attrs["value"].any()


def length_of(grads: Gradients) -> Tensor:
    return fn.sqrt(fn.total([g.reduce("sum_squares") for g in grads.values()]))


def keep_in_bounds(parameters: Sequence[Parameter]) -> None:
    for w in parameters:
        if math.isfinite(w.bound):
            fn.update("limit", w, bound=w.bound)
