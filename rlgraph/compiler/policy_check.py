"""Checks what an algorithm records, for the mistakes that would otherwise train in silence."""

from rlgraph.errors import UsageError
from rlgraph.graph import functions as fn
from rlgraph.graph.ops import OPS
from rlgraph.graph.tensor import Program, Role, Tensor
from rlgraph.model.model import Model
from rlgraph.model.node import Parameter
from rlgraph.nn.base import Algorithm
from rlgraph.spec.blame import place_of


def claim_policy_state(algorithm: Algorithm, model: Model) -> None:
    """Trace `decide` as a loaded run will. Whatever it reads becomes part of the saved policy."""
    streams = [None, fn.Stream("check")][: 1 + algorithm.stochastic]
    with Program() as program:
        forward = model.forward(model.blank_frame())
        for stream in streams:
            action = algorithm.decide(forward, stream)
            require_action(algorithm, action, rows=1)
            fn.require_finite(action, "")
    if any(not isinstance(x, fn.Stream) for x in written(program)):
        raise UsageError("neither decide nor a layer outside training may assign a variable")
    for variable in program.variables.values():
        if variable.role is Role.STATE and not isinstance(variable, fn.Stream):
            variable.role = Role.STATISTIC


def written(program: Program) -> list[Tensor]:
    return [x for op in program.tensors() for x in op.inputs[: OPS[op.op].writes]]


def require_learning(algorithm: Algorithm, program: Program) -> None:
    if not any(isinstance(x, Parameter) for x in written(program)):
        problem = "it never changes a weight; call self.minimize(loss, group) in its update"
        raise UsageError(f"{place_of(type(algorithm))}{problem}")


def require_action(algorithm: Algorithm, action: object, rows: int) -> None:
    shape = (rows, sum(head.width for head in algorithm.task.heads))
    if not isinstance(action, Tensor) or action.shape != shape:
        raise UsageError(
            f"{place_of(algorithm.decide)}an action must be a tensor of shape "
            f"{list(shape)}, not {action!r}; a Discrete action is its index, as from nn.argmax"
        )
