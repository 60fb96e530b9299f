from dataclasses import dataclass, field

from rlgraph.graph.ops import OPS
from rlgraph.graph.rules import around
from rlgraph.graph.tensor import Tensor

CONTROL = ("enter", "branch", "leave")  # One of the first two begins a block.


@dataclass(eq=False)
class Operation:
    """A step of a scheduled program."""

    op: str  # a primitive op, a chain, or one of CONTROL
    out: Tensor
    inputs: tuple[Tensor, ...] = ()
    attrs: dict = field(default_factory=dict)
    is_view: bool = False  # whether `out` is just an address within its input
    home: Tensor | None = None  # the variable into which `out` is computed, to save an `assign`
    frees: list[Tensor] = field(default_factory=list)  # buffers that no later step reads
    shared_pass: int | None = None  # the number of the pass that threads share, if it is in one

    @property
    def written(self) -> tuple[Tensor, ...]:
        """The variables that it changes."""
        return self.inputs[: OPS[self.op].writes] if self.op in OPS else ()

    @property
    def gives_value(self) -> bool:
        return not OPS[self.op].effect if self.op in OPS else self.op not in CONTROL

    @property
    def offset(self) -> int:
        """How many elements into its input a slice begins; 0 for any other op."""
        if self.op != "slice":
            return 0
        return self.attrs["start"] * around(self.out.shape, self.attrs["axis"])[2]
