"""A variable of stored steps, of which a checkpoint holds only the part in use."""

from collections.abc import Callable

import numpy as np

from rlgraph.graph.ops import Shape
from rlgraph.graph.tensor import Role, Variable

Read = Callable[[Variable], np.ndarray]


class Column(Variable):
    """`in_use(read)` gives the rows that hold something, and so the only ones to be saved."""

    def __init__(
        self, name: str, shape: Shape, dtype: np.dtype, in_use: Callable[[Read], slice]
    ) -> None:
        super().__init__(name, shape, dtype, role=Role.EXPERIENCE)
        self.in_use = in_use
