"""Refuses a run that cannot fit in memory, before any of it is allocated."""

from collections import Counter
from collections.abc import Collection

from rlgraph import resources
from rlgraph.compiler.experiment import Experiment
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F32, Role

Place = tuple[str, ...]  # of the key that decides a use of memory
NETWORK = ("network",)


def _place(key: str | None) -> Place:
    return ("algorithm", key) if key else NETWORK


def require_room_to_record(experiment: Experiment) -> None:
    """Recording makes constants as long as a batch, so a rough bound must come first."""
    model, outline = experiment.model, experiment.outline
    values = sum(node.output.size for node in model.nodes)
    uses: Counter[Place] = Counter()
    uses[NETWORK] += model.parameter_count(model.nodes) + values * experiment.spec["env"]["copies"]
    uses[_place(outline.batch_key)] += values * outline.batch_size
    _require_room(experiment, Counter({key: n * F32.itemsize for key, n in uses.items()}))


def require_room_to_run(experiment: Experiment, programs: Collection[Program]) -> None:
    outline, uses = experiment.outline, Counter[Place]()
    for x in {name: x for p in programs for name, x in p.variables.items()}.values():
        key = next(iter(outline.memory_keys), None) if x.role is Role.EXPERIENCE else None
        uses[_place(key)] += x.size * x.dtype.itemsize
    values = (x for p in programs for x in p.tensors() if x.op not in ("reshape", "detach"))
    uses[_place(outline.batch_key)] += sum(x.size * x.dtype.itemsize for x in values)
    _require_room(experiment, uses)


def _require_room(experiment: Experiment, uses: Counter[Place]) -> None:
    needed, memory = uses.total(), resources.memory_limit()
    if needed > memory:
        # Gradients count with the batch, but it is the network that makes them large.
        key = NETWORK if uses[NETWORK] > memory / 4 else uses.most_common(1)[0][0]
        sizes = f"{needed / 2**30:,.1f} GiB of memory and may use {memory / 2**30:.1f}"
        experiment.faults.add(key, f"the run needs at least {sizes}; make it smaller")
        experiment.faults.check()
