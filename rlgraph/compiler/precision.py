"""Which of an update's products `train.precision: bfloat16` applies to."""

import logging
from collections.abc import Collection

from rlgraph.compiler.experiment import Experiment
from rlgraph.model.node import Node, ancestors

log = logging.getLogger("rlgraph")


def bfloat16_nodes(experiment: Experiment) -> Collection[Node]:
    """The layers between others that have weights: inputs and outputs need all their digits."""
    if experiment.spec["train"]["precision"] != "bfloat16":
        return ()
    from rlgraph.engine import simd

    if not simd.HAS_BFLOAT16:
        log.warning("This CPU has no bfloat16 instruction (AVX512-BF16), so training uses float32.")
        return ()
    model = experiment.model
    weighted = {node for node in model.nodes if model.weights.parameters([node])}
    read = set(ancestors(source for node in weighted for source in node.inputs))
    deep: set[Node] = set()
    for node in model.nodes:
        if any(source in weighted or source in deep for source in node.inputs):
            deep.add(node)
    return weighted & read & deep
