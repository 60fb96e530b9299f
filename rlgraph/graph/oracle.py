"""Runs programs op by op in NumPy: the reference for the engine, and a place for a debugger."""

from collections.abc import Mapping

import numpy as np

from rlgraph.graph.ops import OPS, Halt
from rlgraph.graph.program import Program, Repeat, variables_of
from rlgraph.graph.tensor import F32, F64, U8, Tensor, Variable


class Oracle:
    """Used as `engine.Machine` is. With `precision=F64` it computes everything in float64."""

    def __init__(
        self, programs: Mapping[str, Program], seed: int = 0, precision: np.dtype = F32
    ) -> None:
        self.programs = programs
        self.dtypes = {F32: precision, F64: F64, U8: U8}
        self.arrays: dict[str, np.ndarray] = {}
        self.values: dict[Tensor, np.ndarray] = {}
        for name, variable in variables_of(programs.values()).items():
            self.arrays[name] = np.zeros(variable.shape, self.dtypes[variable.dtype])
            variable.initialize(self.arrays[name], seed)

    def __getitem__(self, x: Tensor) -> np.ndarray:
        if isinstance(x, Variable):
            return self.arrays[x.name]
        if x.op == "constant":
            return x.attrs["value"].astype(self.dtypes[x.dtype])
        return self.values[x]

    def run(self, name: str) -> str | None:
        """Run a program; if it halts, give the reason."""
        try:
            with np.errstate(all="ignore"):
                self._run(self.programs[name].body)
        except Halt as halt:
            return halt.args[0]
        return None

    def _run(self, body: list[Tensor | Repeat]) -> None:
        for step in body:
            if isinstance(step, Repeat):
                count = self[step.count].item()
                for _ in range(count != 0 if step.conditional else int(count) if count > 0 else 0):
                    self._run(step.body)
                continue
            result = OPS[step.op].meaning(*(self[x] for x in step.inputs), **step.attrs)
            if not OPS[step.op].effect:
                self.values[step] = np.array(result, self.dtypes[step.dtype])
