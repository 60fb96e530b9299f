"""Drops each op that would only work out again a value that is already known."""

from collections import Counter
from collections.abc import Hashable

from rlgraph.graph.ops import OPS
from rlgraph.graph.program import Repeat, walk
from rlgraph.graph.tensor import Tensor

SMALL = 64  # elements up to which constants are compared by value


def duplicates(body: list[Tensor | Repeat]) -> dict[Tensor, Tensor]:
    """For each repeated op, the earlier one that has its value and is sure to have run."""
    originals: dict[Tensor, Tensor] = {}
    versions: Counter[Tensor] = Counter()  # how often each variable may have changed

    def identity(x: Tensor) -> Hashable:
        if x.op == "constant" and x.size <= SMALL:
            return x.dtype, x.shape, x.attrs["value"].tobytes()
        return originals.get(x, x).serial, versions.get(x)

    def visit(block: list[Tensor | Repeat], known: dict[Hashable, Tensor]) -> None:
        for x in block:
            if isinstance(x, Repeat):
                if not x.conditional:  # One round reads what the round before it wrote.
                    versions.update(v for y in walk(x.body) for v in y.inputs[: OPS[y.op].writes])
                visit(x.body, known.copy())
            elif OPS[x.op].writes or OPS[x.op].effect:
                versions.update(x.inputs[: OPS[x.op].writes])
            else:
                key = x.op, *x.attrs.items(), *map(identity, x.inputs)
                if (first := known.setdefault(key, x)) is not x:
                    originals[x] = first

    visit(body, {})
    return originals
