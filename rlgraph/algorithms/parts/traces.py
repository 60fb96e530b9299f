"""Eligibility traces, and the steps θ += rate · δ · e that follow them."""

from collections.abc import Sequence
from typing import Annotated, Any

from rlgraph.algorithms.parts.context import Context
from rlgraph.algorithms.parts.optimizers import RULES, Group, Optimizer, keep_in_bounds
from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.tensor import F32, Operand, Tensor, Variable
from rlgraph.model.node import Parameter
from rlgraph.spec.kinds import POSITIVE, Choice, Key, chosen


class Bounded:
    """Shrinks any step that would overshoot: Δθ = αδe / max(1, α·κ·max(|δ|, 1)·‖e‖₁).

    From "Streaming Deep Reinforcement Learning Finally Works" (arXiv 2410.14606). Parameters that
    actor and critic share belong to the actor's group, which then takes the larger κ.
    """

    actor_kappa: Annotated[float, Key(POSITIVE, "The actor's κ.")] = 3.0
    critic_kappa: Annotated[float, Key(POSITIVE, "The critic's κ.")] = 2.0


TRACE_OPTIMIZER = Choice("optimizer", {"bounded": Bounded, **RULES})


class Traces:
    def __init__(self, optimizer: Any, groups: Sequence[Group], context: Context) -> None:
        (self.kind, self.settings), self.clock = chosen(optimizer), context.clock
        self.groups = [group for group in groups if group.parameters]
        self.parameters = [w for group in groups for w in group.parameters]
        self.of_critic = set(context.model.weights.parameters(context.model.feeding("critic")))
        self.traces = [
            {w: Variable(f"trace/{copy}/{w.name}", w.shape) for w in self.parameters}
            for copy in range(context.copies)
        ]
        self.descent = Optimizer(optimizer, groups, self.clock) if self.kind in RULES else None

    def follow(self, copy: int, objective: Tensor, decay: Tensor, delta: Tensor) -> None:
        """e = decay · e + ∇objective, and then a step along δ · e."""
        traces = self.traces[copy]
        grads = dict(zip(traces, map(_factors, gradients(objective, self.parameters)), strict=True))
        if self.kind == "sgd":  # The step is known beforehand, so one pass does it all.
            for group in self.groups:
                step = (delta * self.clock.value(group.rate)).cast(F32)
                for w in group.parameters:
                    arrays = w, traces[w], *grads[w]
                    fn.update("traced_step", *arrays, decay=decay, step=step, bound=w.bound)
            return
        for w, trace in traces.items():
            fn.update("trace", trace, *grads[w], decay=decay)
        if self.descent:
            return self.descent.descend(dict(traces), -delta)
        for group in self.groups:
            self._bounded_step(group, traces, delta)

    def _bounded_step(self, group: Group, traces: dict[Parameter, Variable], delta: Tensor) -> None:
        kappa = self.settings[f"{group.name}_kappa"]
        if self.of_critic.intersection(group.parameters):
            kappa = max(kappa, self.settings["critic_kappa"])
        rate = self.clock.value(group.rate)
        length = fn.total([traces[w].reduce("sum_abs") for w in group.parameters])
        overshoot = length * fn.maximum(fn.absolute(delta), 1.0) * (rate * kappa)
        step = (delta * rate / fn.maximum(overshoot, 1.0)).cast(F32)
        for w in group.parameters:
            fn.update("add_scaled", w, traces[w], step=step)
        keep_in_bounds(group.parameters)


def _factors(gradient: Tensor) -> tuple[Operand, Operand]:
    """From one step, a dense layer's gradient is a column times a row."""
    if gradient.op == "matmul" and gradient.attrs["transpose_a"]:
        inputs, errors = gradient.inputs
        return inputs.reshape(-1, 1), errors
    return 1.0, gradient
