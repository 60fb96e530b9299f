"""`train.init_from`: a run that starts from another's weights."""

import logging

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.model.node import POLICY_PREFIXES
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.state import policy_arrays

log = logging.getLogger("rlgraph")


def start_from(origin: str, experiment: Experiment, machine: Machine) -> None:
    """Take the weights of the blocks that the other run has too, by name."""
    faults, key = experiment.faults, ("train", "init_from")
    try:
        stored = Checkpoint.find(origin).arrays(POLICY_PREFIXES)
    except UsageError as error:
        faults.add(key, str(error))
        faults.check()
    taken, fresh = {}, {}
    for name, array in policy_arrays(machine).items():
        block = name.removeprefix("twin/").split("/", 1)[1].rsplit("/", 2)[0]
        source = stored.get(name, stored.get(name.removeprefix("twin/")))
        if source is None:
            fresh[block] = True
        elif source.shape == array.shape:
            array[...], taken[block] = source, True
        else:
            shapes = f"{list(source.shape)} there and {list(array.shape)} here"
            faults.add(key, f"{name} is {shapes}; rename the block {block} to start it afresh")
    if not taken and not faults.found:
        faults.add(key, "that run has no block with weights that is named like one here")
    faults.check()
    for variable in machine.variables.values():
        if variable.starts_as is not None:
            np.copyto(machine[variable], machine[variable.starts_as])
    rest = f"; new weights in {', '.join(fresh)}" if fresh else ""
    log.info(f"Starting {', '.join(taken)} from {origin}{rest}.")
