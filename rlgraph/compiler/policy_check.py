"""Traces an algorithm's policy as a loaded run will: with nothing but its variables."""

from rlgraph.errors import UsageError
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import Program, Role, Tensor, Variable
from rlgraph.model.model import Model
from rlgraph.model.task import Frame
from rlgraph.nn.base import Algorithm


def claim_policy_state(algorithm: Algorithm, model: Model) -> None:
    """Whatever `decide` reads becomes part of the saved policy."""
    obs: Frame = {k: Variable(k, (1, n), role=Role.SCRATCH) for k, n in model.field_widths.items()}
    streams = [None, fn.Stream("check")][: 1 + algorithm.stochastic]
    with Program() as program:
        forward = model.forward(obs)
        for stream in streams:
            action = algorithm.decide(forward, stream)
            require_action(algorithm, action, rows=1)
            fn.require_finite(action, "")
    if any(x.op in ("assign", "put", "scatter") for x in program.tensors()):
        raise UsageError("neither decide nor a layer outside training may assign a variable")
    for variable in program.variables.values():
        if variable.role is Role.STATE and not isinstance(variable, fn.Stream):
            variable.role = Role.STATISTIC


def require_action(algorithm: Algorithm, action: object, rows: int) -> None:
    shape = (rows, sum(head.width for head in algorithm.task.heads))
    if not isinstance(action, Tensor) or action.shape != shape:
        code = getattr(algorithm.decide, "__code__")  # noqa: B009
        raise UsageError(
            f"{code.co_filename}:{code.co_firstlineno}: an action must be a tensor of shape "
            f"{list(shape)}, not {action!r}; a Discrete action is its index, as from nn.argmax"
        )
