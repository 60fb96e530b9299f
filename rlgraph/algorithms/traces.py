"""Eligibility traces, and the steps θ += rate · δ · e that follow them."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Annotated, Any

from rlgraph import nn
from rlgraph.nn import Key, Operand, Tensor

SPARSE = 1 << 14  # weights from which it pays to skip rows of a trace
UNKNOWN = 1e30  # bounds any trace that a resumed run begins with


class Bounded:
    """Shrinks any step that would overshoot: Δθ = αδe / max(1, α·κ·max(|δ|, 1)·‖e‖₁).

    From "Streaming Deep Reinforcement Learning Finally Works" (arXiv 2410.14606). Parameters that
    actor and critic share belong to the actor's group, which then takes the larger κ.
    """

    actor_kappa: Annotated[float, Key(nn.POSITIVE, "The actor's κ.")] = 3.0
    critic_kappa: Annotated[float, Key(nn.POSITIVE, "The critic's κ.")] = 2.0


_RULES: list[Any] = [nn.OPTIMIZERS, {"bounded": Bounded}]
TRACE_OPTIMIZER = nn.Choice("optimizer", ChainMap(*_RULES), nn.class_keys)


class Traces:
    """Those of one copy of the environment."""

    def __init__(self, algorithm: nn.Algorithm, groups: Sequence[nn.Group], copy: int) -> None:
        self.algorithm, self.clock = algorithm, algorithm.clock
        self.rule, self.settings = nn.chosen(algorithm.optimizer)
        self.groups = [group for group in groups if group.parameters]
        self.parameters = [w for group in groups for w in group.parameters]
        self.traces = {
            w: nn.Variable(f"trace/{copy}/{w.name}", w.shape, role=nn.Role.OPTIMIZER)
            for w in self.parameters
        }

    def follow(self, gradients: nn.Gradients, decay: Tensor, delta: Tensor) -> None:
        """e = decay · e + gradient, and then a step along δ · e."""
        traces = self.traces
        grads = {w: self._operands(w, gradient, decay) for w, gradient in gradients.items()}
        if self.rule == "sgd":  # The step is known beforehand, so one pass does it all.
            for group in self.groups:
                step = delta * self.clock.value(group.rate)
                for w in group.parameters:
                    arrays = w, traces[w], *grads[w]
                    nn.update("traced_step", *arrays, decay=decay, step=step, bound=w.bound)
        else:
            self._decay_and_step(grads, decay, delta)
        self.algorithm.note_gradients(dict(traces), delta)

    def _operands(self, w: nn.Parameter, gradient: Tensor, decay: Tensor) -> list[Operand]:
        """The gradient's two factors, and which rows of the trace may be other than 0.

        With sparse inputs, most rows have decayed to nothing. A bound on each row's size tells.
        """
        left, right = _factors(gradient)
        if w.size < SPARSE or not isinstance(left, Tensor):
            return [left, right, 1.0]
        name = f"{self.traces[w].name}/bound"
        bound = nn.Variable(name, left.shape, initial=UNKNOWN, role=nn.Role.SCRATCH)
        live = bound + abs(left)
        nn.update("trace", bound, abs(left), right.reduce("sum_abs"), 1.0, decay=decay)
        return [left, right, live]

    def _decay_and_step(self, grads: dict[nn.Parameter, Any], decay: Tensor, delta: Tensor) -> None:
        traces = self.traces
        for w, trace in traces.items():
            nn.update("trace", trace, *grads[w], decay=decay)
        if self.rule != "bounded":
            return self.algorithm.descent.descend(dict(traces), self.groups, -delta)
        for group in self.groups:
            self._bounded_step(group, delta)

    def _bounded_step(self, group: nn.Group, delta: Tensor) -> None:
        model, kappa = self.algorithm.model, self.settings[f"{group.name}_kappa"]
        if set(model.weights.parameters(model.feeding("critic"))).intersection(group.parameters):
            kappa = max(kappa, self.settings["critic_kappa"])
        rate = self.clock.value(group.rate)
        length = nn.total([self.traces[w].reduce("sum_abs") for w in group.parameters])
        overshoot = length * nn.maximum(nn.absolute(delta), 1.0) * (rate * kappa)
        step = delta * rate / nn.maximum(overshoot, 1.0)
        for w in group.parameters:
            nn.update("add_scaled", w, self.traces[w], step=step)
        nn.keep_in_bounds(group.parameters)


def _factors(gradient: Tensor) -> tuple[Operand, Tensor]:
    """From one step, a dense layer's gradient is a column times a row."""
    if (
        gradient.op == "matmul"
        and gradient.attrs["transpose_a"]
        and gradient.inputs[1].shape[0] == 1
    ):
        inputs, errors = gradient.inputs
        return inputs.reshape(-1, 1), errors
    return 1.0, gradient
