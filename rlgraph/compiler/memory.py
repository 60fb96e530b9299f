"""Refuses a run that cannot fit in memory, before any of it is allocated."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from rlgraph.compiler.experiment import Experiment
from rlgraph.graph.tensor import F32, Program

NETWORK = ("network",)
BUFFER, ROLLOUT, BATCH = (("algorithm", key) for key in ("buffer_size", "n_steps", "batch_size"))
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # There is no such file, or it says "max".
        return min(total, int(CONTAINER_LIMIT.read_text()))
    return total


def require_room_to_record(experiment: Experiment) -> None:
    """Recording makes constants as long as a batch, so a rough bound must come first."""
    settings, model = experiment.spec["algorithm"], experiment.model
    copies, steps = experiment.spec["env"]["copies"], settings.get("n_steps", 1)
    if isinstance(steps, dict):
        steps = -(-steps["episodes"] // copies) * experiment.interface.time_limit
    weights = model.parameter_count(model.nodes)
    values = sum(node.output.size for node in model.nodes)
    uses: dict[tuple[str, ...], int] = {NETWORK: weights + values * copies}
    if "buffer_size" in settings:
        uses[BATCH] = values * settings["batch_size"]
    else:
        uses[ROLLOUT] = values * steps * copies
    _require_room(experiment, {key: size * F32.itemsize for key, size in uses.items()})


def require_room_to_run(experiment: Experiment, programs: Collection[Program]) -> None:
    uses: Counter[tuple[str, ...]] = Counter()
    for name, x in {k: x for p in programs for k, x in p.variables.items()}.items():
        owner = {"replay": BUFFER, "rollout": ROLLOUT}.get(name.partition("/")[0], NETWORK)
        uses[owner] += x.size * x.dtype.itemsize
    batch = next((key for key in (BATCH, ROLLOUT) if key[1] in experiment.spec[key[0]]), NETWORK)
    values = (x for p in programs for x in p.tensors() if x.op not in ("reshape", "detach"))
    uses[batch] += sum(x.size * x.dtype.itemsize for x in values)
    _require_room(experiment, uses)


def _require_room(experiment: Experiment, uses: dict[tuple[str, ...], int]) -> None:
    needed, memory = sum(uses.values()), available()
    if needed > memory:
        # Gradients count with the batch, but it is the network that makes them large.
        key = NETWORK if uses[NETWORK] > memory / 4 else max(uses, key=uses.__getitem__)
        sizes = f"{needed / 2**30:,.1f} GiB of memory and this machine has {memory / 2**30:.1f}"
        experiment.faults.add(key, f"the run needs at least {sizes}; make it smaller")
        experiment.faults.check()
