"""The deterministic policy as a pure function of flat vectors, in primitive ops.

    action, next_state = f(obs, mask, state)

It is traced for a batch of one, as `Policy.act` runs it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.errors import UsageError
from rlgraph.exporters.description import Description, Member, describe
from rlgraph.graph import functions as fn
from rlgraph.graph.formulas import ELEMENTWISE, REDUCTIONS
from rlgraph.graph.ops import OPS
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Tensor, Variable
from rlgraph.model.task import Head
from rlgraph.spaces import Layout, Leaf, field_name
from rlgraph.training.checkpoint import Checkpoint

COPIES = ("cast", "detach")  # An export is float32 throughout, so these change nothing.
EXPORTED = {*ELEMENTWISE, *REDUCTIONS, *COPIES}
EXPORTED |= {"matmul", "transpose", "argmax", "reshape", "slice", "concat", "expand", "take"}
EXPORTED |= {"conv", "strided"}
ROUNDING_LIMIT = 0.02  # of a feature's deviation


@dataclass(frozen=True)
class Mask:
    head: str
    start: int
    stop: int
    leaf: Leaf | None  # of the observation that holds it; None if it is given apart
    offset: int  # within that leaf


@dataclass(frozen=True)
class Trace:
    title: str
    description: Description
    inputs: dict[str, Tensor]  # obs, then mask and state if it has them
    outputs: dict[str, Tensor]  # action, then next_state if it has one
    steps: list[Tensor]  # the ops that follow from the inputs, in order
    constants: dict[Tensor, np.ndarray]  # all else that they read
    observed: list[Leaf]  # the leaves that acting reads, with their places in obs
    masks: list[Mask]
    actions: Layout

    @property
    def discrete(self) -> bool:
        return all(leaf.discrete for leaf in self.actions.leaves)

    def layout(self) -> list[str]:
        """The run, and what stands where, as lines of ASCII."""
        return [*self.description.notes, *map(str, self.members)]

    @property
    def members(self) -> list[Member]:
        masks = [Member("mask", x.start, x.stop, x.head, "non-zero if allowed") for x in self.masks]
        of = self.description.members
        return [*of("obs", self.observed), *masks, *of("action", self.actions.leaves)]


def trace(checkpoint: Checkpoint) -> Trace:
    experiment = checkpoint.experiment()
    checkpoint.warn_of_edited_imports()
    task = experiment.task
    masks = _separate_masks(task.heads, task.observations.leaves)
    # The first recording shows what acting reads, and the second has only that among its inputs.
    _, outputs = _record(experiment, [], [], masks)
    read = {x.name for x in _ancestors(outputs.values()) if isinstance(x, Variable)}
    observed = list(_packed(x for x in task.observations.leaves if field_name(x) in read))
    memories = [name for name in experiment.model.memories if name in read]
    inputs, outputs = _record(experiment, observed, memories, masks)

    steps, values = _fold_constants(outputs.values(), set(inputs.values()), checkpoint)
    _require_float32_to_resolve(experiment, values)
    with np.errstate(over="ignore"):
        used = [*(x for step in steps for x in step.inputs), *outputs.values()]
        constants = {x: np.asarray(values[x], np.float32) for x in used if x in values}
    title = f"A {experiment.spec['algorithm']['type']} policy, exported by rlgraph."
    return Trace(
        title=title,
        description=describe(checkpoint, experiment),
        inputs=inputs,
        outputs=outputs,
        steps=steps,
        constants=constants,
        observed=observed,
        masks=masks,
        actions=task.actions,
    )


def _fold_constants(
    outputs: Iterable[Tensor], inputs: set[Tensor], checkpoint: Checkpoint
) -> tuple[list[Tensor], dict[Tensor, np.ndarray]]:
    """The ops that follow from the inputs, and the values of all else."""
    steps = []
    values: dict[Tensor, np.ndarray] = {}
    for x in _ancestors(outputs):
        if x in inputs:
            continue
        if isinstance(x, Variable):
            values[x] = np.zeros(x.shape, x.dtype)
            checkpoint.fill({x.name: values[x]})
        elif x.op == "constant":
            values[x] = x.attrs["value"]
        elif not OPS[x.op].writes and all(source in values for source in x.inputs):
            with np.errstate(all="ignore"):
                value = OPS[x.op].meaning(*(values[source] for source in x.inputs), **x.attrs)
                values[x] = np.asarray(value, x.dtype)
        elif x.op == "conv" and x.inputs[1] not in values:
            raise UsageError("this policy's filters follow from its input, and cannot be exported")
        elif x.op in EXPORTED:
            steps.append(x)
        else:
            raise UsageError(f"this policy acts with the op {x.op}, which cannot be exported")
    return steps, values


def _require_float32_to_resolve(experiment: Experiment, values: dict[Tensor, np.ndarray]) -> None:
    """Training normalises a float64 reading before it rounds it, but an export is given float32."""
    model = experiment.model
    for node in model.nodes:
        center, gain = (model.weights.of.get(node, {}).get(key) for key in ("center", "gain"))
        wide = [name for name in node.fields if model.field_types[name] == F64]
        if not wide or center not in values or gain not in values:
            continue
        means, gains = values[center].ravel(), values[gain].ravel()
        # A gain of exactly 1 stands for a feature that never varied.
        rounding = np.abs(np.spacing(means.astype(np.float32))) * gains * (gains != 1)
        if rounding[at := rounding.argmax()] > ROUNDING_LIMIT:
            raise UsageError(
                f"an export takes float32, which is too coarse for {', '.join(wide)}: feature {at} "
                f"varies by {1 / gains[at]:.3g} around {means[at]:.9g}. Subtract that offset in "
                "the environment and train again, or act with `rlgraph.load`"
            )


def _separate_masks(heads: list[Head], leaves: list[Leaf]) -> list[Mask]:
    """Point the heads at one vector of masks, wherever the environment gives them."""
    masks: list[Mask] = []
    for head in heads:
        if head.mask:
            (field, offset), start = head.mask, masks[-1].stop if masks else 0
            leaf = next((x for x in leaves if field_name(x) == field), None)
            masks.append(Mask(head.name, start, start + head.size, leaf, offset))
            head.mask = ("mask", start)
    return masks


def _packed(leaves: Iterable[Leaf]) -> Iterator[Leaf]:
    start = 0
    for leaf in leaves:
        if leaf.low.size:
            yield replace(leaf, start=start)
            start += leaf.low.size


def _record(
    experiment: Experiment, observed: list[Leaf], memories: list[str], masks: list[Mask]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """A field or memory that is not listed is a variable of its own name.

    The state's first value is 1 once the episode has begun, so a state of zeros begins one.
    """
    task, model = experiment.task, experiment.model
    widths = [model.memories[name] for name in memories]
    obs = Variable("input/obs", (1, observed[-1].stop if observed else 0))
    mask = Variable("input/mask", (1, masks[-1].stop if masks else 0))
    state = Variable("input/state", (1, 1 + sum(widths)))
    with Program():
        frame: dict[str, Tensor] = {
            name: Variable(name, (1, at.stop - at.start)) if at.stop > at.start else obs[:, :0]
            for name, at in task.fields.items()
        }
        frame |= {field_name(x): obs[:, x.start : x.stop] for x in observed} | {"mask": mask}
        begun, *parts = fn.split(state, [1, *widths])
        last: dict[str, Tensor] = {k: Variable(k, (1, n)) for k, n in model.memories.items()}
        last |= zip(memories, parts, strict=True)
        first = fn.equal(begun, 0.0)
        frame = model.complete(frame, first, last)
        forward = model.forward(frame)
        decided = experiment.algorithm.decide(forward, None)
        action, frame = task.to_environment(decided), frame | model.after_acting(forward, decided)
        inputs: dict[str, Tensor] = {"obs": obs, "mask": mask} if masks else {"obs": obs}
        outputs = {"action": action}
        if state in set(_ancestors([action])):
            inputs["state"] = state
            outputs["next_state"] = fn.concat(
                [fn.maximum(first, 1.0), *(frame[k] for k in memories)]
            )
    return inputs, outputs


def _ancestors(outputs: Iterable[Tensor]) -> list[Tensor]:
    pending = list(outputs)
    seen = set(pending)
    while pending:
        fresh = set(pending.pop().inputs) - seen
        seen |= fresh
        pending += fresh
    return sorted(seen, key=lambda x: x.serial)
