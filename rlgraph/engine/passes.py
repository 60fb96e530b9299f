"""Finds the passes of a program: runs of ops in which no row of a batch reads another.

Each thread takes its share of the rows through a whole pass, so activations stay in its cache.
A sum over the batch, such as a weight's gradient, comes after the pass and keeps its order.
"""

import copy
import math
from dataclasses import replace

from rlgraph.engine.assembler import SHARED_PRODUCT
from rlgraph.engine.operation import Operation
from rlgraph.engine.simd import LANES
from rlgraph.graph.formulas import CHAINS, ELEMENTWISE, REDUCTIONS
from rlgraph.graph.tensor import U8, Tensor

SHARE_ROWS = 16  # A share is a multiple of this, so that it is made of whole cache lines.
ALONG_AN_AXIS = {*REDUCTIONS, "slice", "concat", "expand"}
BY_FIRST_INPUT = {"conv", "conv_grad_x", "strided", "strided_grad", "argmax"}
BY_FIRST_INPUT |= {"cast", "detach", "reshape"}


def batch_inputs(step: Operation) -> list[int]:
    """Which inputs give row i of the result from their own row i; none if rows are mixed."""
    out, inputs, every = step.out, step.inputs, list(range(len(step.inputs)))
    if not out.shape or len(out) < 2 * SHARE_ROWS:
        return []
    if step.op in ELEMENTWISE or step.op in CHAINS:
        found = [i for i in every if inputs[i].ndim == out.ndim]
    elif step.op in ALONG_AN_AXIS:
        found = every if step.attrs["axis"] else []
    elif step.op in BY_FIRST_INPUT:
        found = [0]
    elif step.op == "matmul" and not step.attrs["transpose_a"]:
        found = [0, every[-1]] if "other" in step.attrs else [0]
    elif step.op == "take":  # Its kernel writes whole vectors, which may reach another's share.
        found = [1] if inputs[0].dtype == U8 or out.size // len(out) % LANES == 0 else []
    else:
        found = []
    return [i for i in found if inputs[i].shape[:1] == out.shape[:1]]


def share_of(step: Operation, rows: int) -> Operation:
    """The step as it would be on a batch of this many rows."""

    def cut(x: Tensor) -> Tensor:
        part = copy.copy(x)
        part.shape, part.size = (rows, *x.shape[1:]), rows * math.prod(x.shape[1:])
        return part

    split = batch_inputs(step)
    inputs = tuple(cut(x) if i in split else x for i, x in enumerate(step.inputs))
    return replace(step, out=cut(step.out), inputs=inputs)


def gather_passes(steps: list[Operation]) -> list[Operation]:
    """Bring each pass's steps together, and number those that are worth sharing."""
    ordered: list[Operation] = []
    inside: dict[Tensor, Operation] = {}
    after: dict[Tensor, Operation] = {}

    def close() -> None:
        if sum(map(_multiply_adds, inside.values())) >= SHARED_PRODUCT:
            for step in inside.values():
                step.shared_pass = len(ordered)
        ordered.extend([*inside.values(), *after.values()])
        inside.clear()
        after.clear()

    for step in steps:
        waits = any(x in after for x in step.inputs)
        if step.written or not step.gives_value:
            close()
            ordered.append(step)
        elif split := batch_inputs(step):
            mixes = any(x in inside for i, x in enumerate(step.inputs) if i not in split)
            if waits or mixes or len(next(iter(inside), step.out)) != len(step.out):
                close()
            inside[step.out] = step
        elif waits or any(x in inside for x in step.inputs):
            after[step.out] = step
        else:
            ordered.append(step)
    close()
    return ordered


def _multiply_adds(step: Operation) -> int:
    """Roughly: any other op is counted as a few for each value."""
    if step.op == "matmul":
        return len(step.out) * step.inputs[1].size
    if step.op in ("conv", "conv_grad_x"):
        patches = step.out if step.op == "conv" else step.inputs[0]
        return math.prod(patches.shape[:3]) * step.inputs[1].size
    return 0 if step.op in ("reshape", "detach") else 8 * step.out.size
