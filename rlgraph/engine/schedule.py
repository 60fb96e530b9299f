"""Flattens a program into steps, fuses what pays, and finds when each buffer is last needed."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable

from rlgraph.engine.matrix import EPILOGUES, GATHERED_EPILOGUES
from rlgraph.engine.operation import Operation
from rlgraph.engine.passes import gather_passes
from rlgraph.engine.products import uses_dots
from rlgraph.engine.subexpressions import duplicates
from rlgraph.graph.formulas import ELEMENTWISE
from rlgraph.graph.program import Program, Repeat
from rlgraph.graph.tensor import Tensor

FUSIBLE = ("add", *EPILOGUES)


def schedule(program: Program, threads: int = 1) -> list[Operation]:
    steps = _fuse(_without_unread(_flatten(program.body, duplicates(program.body))))
    steps = gather_passes(steps) if threads > 1 else steps
    find_lifetimes(steps)
    return steps


def _flatten(body: list[Tensor | Repeat], originals: dict[Tensor, Tensor]) -> list[Operation]:
    steps = []
    for x in body:
        if isinstance(x, Repeat):
            count = originals.get(x.count, x.count)
            begin = Operation("branch" if x.conditional else "enter", count, (count,))
            steps += [begin, *_flatten(x.body, originals), Operation("leave", count)]
        elif x not in originals:
            op, sources = x.chain or (x.op, x.inputs)
            inputs = tuple(originals.get(source, source) for source in sources)
            steps.append(Operation(op, x, inputs, dict(x.attrs)))
    return steps


def _without_unread(steps: list[Operation]) -> list[Operation]:
    """Usually, nothing else reads the ops within a chain."""
    kept, read = [], set[Tensor]()
    for step in reversed(steps):
        if step.out in read or step.written or not step.gives_value:
            kept.append(step)
            read.update(step.inputs)
    return kept[::-1]


def _fuse(steps: list[Operation]) -> list[Operation]:
    """A matrix product takes in the bias, activation or derivative that alone reads it next."""
    readers = Counter(x for step in steps for x in step.inputs)
    fused: list[Operation] = []
    for step in steps:
        last = fused[-1] if fused else step
        follows = last.op in ABSORB and readers[last.out] == 1 and step.op in FUSIBLE
        if follows and step.inputs[0] is last.out and ABSORB[last.op](last, step):
            last.inputs += step.inputs[1:]
            last.out = step.out
        else:
            fused.append(step)
    return fused


def _absorb(product: Operation, step: Operation) -> bool:
    (rows, columns), attrs = product.out.shape, product.attrs
    if attrs["transpose_a"] or "epilogue" in attrs:
        return False
    if step.op == "add" and step.inputs[1].shape == (columns,) and "bias" not in attrs:
        if attrs["transpose_b"]:
            return False
        attrs["bias"] = True
        return True
    if uses_dots(rows, product.inputs[0].shape[1], columns, attrs["transpose_b"]):
        return False
    if step.op in EPILOGUES and step.inputs[-1].shape == product.out.shape:
        attrs["epilogue"] = step.op
        if len(step.inputs) > 1:
            attrs["other"] = True
        return True
    return False


def _absorb_into_convolution(conv: Operation, step: Operation) -> bool:
    if "epilogue" in conv.attrs:
        return False
    if step.op == "add" and step.inputs[1].shape == conv.out.shape[3:] and "bias" not in conv.attrs:
        conv.attrs["bias"] = True
    elif step.op in GATHERED_EPILOGUES:
        conv.attrs["epilogue"] = step.op
    else:
        return False
    return True


ABSORB = {"matmul": _absorb, "conv": _absorb_into_convolution}


def _is_contiguous(step: Operation) -> bool:
    if step.op == "slice":
        return math.prod(step.out.shape[: step.attrs["axis"]]) == 1
    return step.op in ("reshape", "detach")


def find_lifetimes(steps: list[Operation], results: Iterable[Tensor] = ()) -> None:
    """Fill in `is_view`, `home` and `frees`. The buffers of `results` are never freed."""
    born: dict[Tensor, int] = {}
    last: dict[Tensor, int] = {}
    writes: dict[Tensor, list[int]] = defaultdict(list)
    blocks: list[tuple[int, list[Tensor]]] = []
    for at, step in enumerate(steps):
        for x in step.inputs:
            last[x] = at
            # A value from outside a repeated block must last to the end of that block.
            outermost = next((reads for begin, reads in blocks if born.get(x, at) < begin), [])
            outermost.append(x)
        if step.op in ("enter", "branch"):
            blocks.append((at, []))
        elif step.op == "leave":
            last.update(dict.fromkeys(blocks.pop()[1], at))
        else:
            for variable in step.written:
                writes[variable].append(at)
            if step.gives_value:
                born[step.out] = at
    last.update(dict.fromkeys(results, len(steps)))

    def keeps(variable: Tensor, after: int, x: Tensor) -> bool:
        """Whether the variable stays as it is after that step for as long as x is in use."""
        changes = writes.get(variable, [])
        return bisect_right(changes, after) == bisect_right(changes, last[x])

    for x, at in reversed(born.items()):
        step, following = steps[at], steps[min(at + 1, len(steps) - 1)]
        if _is_contiguous(step):
            step.is_view = keeps(step.inputs[0], at, x)
        elif _may_write_directly(step, following) and keeps(following.inputs[0], at + 1, x):
            step.home = following.inputs[0]
        if step.is_view:
            last[step.inputs[0]] = max(last[step.inputs[0]], last[x])
        elif step.home is None and last[x] < len(steps):
            steps[last[x]].frees.append(x)


def _may_write_directly(step: Operation, following: Operation) -> bool:
    """The op may be reading the variable too, which is safe if it writes only a single number."""
    assigned = following.op == "assign" and following.inputs[1] is step.out
    return assigned and step.out.size == 1 and (step.op in ELEMENTWISE or step.op == "cast")
