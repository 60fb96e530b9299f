"""`train.init_from`: a run that starts from another's weights."""

import logging
import re

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.tasks import task_of
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.state import policy_arrays

log = logging.getLogger("rlgraph")


# A variable of a block, or of its twin, is named stage/block/layer/name.
OF_BLOCK = re.compile(r"(?:twin/)?((?:network|preprocess)/(.+)/[^/]+/[^/]+)", re.DOTALL)


def start_from(origin: str, experiment: Experiment, machine: Machine) -> None:
    """Take the weights of the blocks that the other run has too, by name."""
    faults, key = experiment.faults, ("train", "init_from")
    try:
        stored = Checkpoint.find(origin)
    except UsageError as error:
        faults.add(key, str(error))
        faults.check()
    names, given = set(stored.names), experiment.algorithm.set_by_keys(experiment.model)
    taken, fresh = {}, {}
    if fine_tune := experiment.spec["train"]["fine_tune"]:
        _require_same_actions(stored, experiment)
    for name, array in policy_arrays(machine).items():
        if (parts := OF_BLOCK.fullmatch(name)) is None or name in given:
            continue
        if fine_tune and parts[2] not in fine_tune["blocks"]:
            fresh[parts[2]] = True
            continue
        block, found = parts[2], [x for x in (name, parts[1]) if x in names]
        if not found:
            fresh[block] = True
        elif (source := stored.array(found[0])).shape == array.shape:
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


def _require_same_actions(stored: Checkpoint, experiment: Experiment) -> None:
    """A network's actions are shares of their range, so another range is another policy."""
    theirs = task_of(stored.interface, stored.spec["env"], experiment.faults).heads
    was, now = (
        [(x.name, x.low.round(5).tolist(), x.high.round(5).tolist()) for x in heads]
        for heads in (theirs, experiment.task.heads)
    )
    if was != now:
        there, here = (", ".join(f"{k} from {a} to {b}" for k, a, b in x) for x in (was, now))
        problem = f"its actions are {there}, and these {here}; clone it with the same range"
        experiment.faults.add(("train", "init_from"), problem)
