"""Builds one block, named `x`, into an agent, and runs it on the engine."""

import numpy as np
from gymnasium import spaces

from rlgraph.graph.tensor import Variable
from tests.algorithms.rig import Rig, eager, spec_of


def box(low, high, *shape):
    return spaces.Box(np.float32(low), np.float32(high), shape or None)


class Block(Rig):
    """`block` is a whole block, or the layers of one that reads `obs`."""

    def __init__(self, stage, block, observations, copies=1, **others):
        block = block if isinstance(block, dict) else {"input": "obs", "layers": block}
        sections = {"preprocess": {}, "network": {"q": {"input": "x", "layers": [{"dense": 2}]}}}
        sections[stage] |= {"x": block, **others}
        spec = spec_of(eager("dqn", learning_starts=1000), None, copies, **sections)
        super().__init__(spec, spaces.Discrete(2), observations)
        self.signal = self.model.blocks["x"].output

    def __call__(self, *observations, learning=False):
        """The block's values for a batch."""
        task, rows = self.experiment.task, np.zeros((len(observations), self.ports.obs.shape[1]))
        for observation, row in zip(observations, rows, strict=True):
            task.observations.write(observation, row)

        def record():
            frame = task.frame(Variable("batch", rows.shape, initial=rows)) | self.ports.memories
            return {"x": self.algorithm.forward(frame, training=learning)["x"]}

        return self.compute(record)["x"]

    def range(self):
        return [bound.tolist() for bound in self.signal.bounds()]
