"""Checks what an algorithm records, for the mistakes that would otherwise train in silence."""

from collections.abc import Iterator

from rlgraph.errors import UsageError
from rlgraph.experience.replay import PrioritizedReplay
from rlgraph.graph import functions as fn
from rlgraph.graph.ops import OPS
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import Role, Tensor, Variable
from rlgraph.model.model import Model
from rlgraph.nn.base import Algorithm
from rlgraph.spec.blame import place_of
from rlgraph.spec.declarations import class_keys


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
    if problem := next(_omissions(algorithm, program), None):
        raise UsageError(f"{place_of(type(algorithm))}{problem}")


def _omissions(algorithm: Algorithm, program: Program) -> Iterator[str]:
    changed = set(written(program))
    if not any(isinstance(x, Variable) and x.role is Role.WEIGHT for x in changed):
        yield "it never changes a weight; call self.minimize(loss, group) in its update"
    for x in program.variables.values():
        if x.role is Role.WEIGHT and x not in changed:
            yield f"no minimize changes {x.name}; give it a group, if need be with a rate of 0"
        if x.role is Role.TARGET and x not in changed:
            yield "it reads self.target(), but never calls self.update_targets()"
    replay = algorithm.experience
    if isinstance(replay, PrioritizedReplay) and replay.highest not in changed:
        yield "prioritized_replay needs a call of self.replay.update_priorities(batch, error)"
    for key in class_keys(algorithm.__class__):
        name = key.removesuffix("_learning_rate")
        if (
            name != key
            and getattr(algorithm, key) is not None
            and name not in algorithm.groups_made
        ):
            yield f"{key} has no effect, as no group is named {name!r}"
    for node in algorithm.model.nodes:
        if node.has_training_mode and not algorithm.training_pass:
            yield f"{node.type} needs the pass that is differentiated to have training=True"


def require_action(algorithm: Algorithm, action: object, rows: int) -> None:
    shape = (rows, sum(head.width for head in algorithm.task.heads))
    if not isinstance(action, Tensor) or action.shape != shape:
        raise UsageError(
            f"{place_of(algorithm.decide)}an action must be a tensor of shape "
            f"{list(shape)}, not {action!r}; a Discrete action is its index, as from nn.argmax "
            "of [batch, actions], and a reduction keeps its axis"
        )
