"""A worker process of `env.parallel`: it steps its share of the copies whenever it is asked."""

import multiprocessing
import pickle
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from rlgraph.envs.conformance import repeated_instance
from rlgraph.envs.exchange import Exchange
from rlgraph.envs.factory import Environment
from rlgraph.errors import UsageError
from rlgraph.model.task import Task
from rlgraph.streams import prepare_streams
from rlgraph.training.drivers.base import EnvironmentFault
from rlgraph.training.drivers.channel import Channel
from rlgraph.training.drivers.stepper import Stepper
from rlgraph.user_code import GlobalGenerators, import_reference, seed_globals

# Any other request is the pickled seeds of all copies. An answer is empty, or a pickled error's
# text, or the pickled labels of hindsight by copy.
STEP, CLOSE = b"", b"c"


@dataclass(frozen=True)
class Job:
    """What a worker needs, even one that starts as a new Python."""

    environment: Environment
    registration: bytes  # the id's EnvSpec, which the calling program may have made or edited
    task: Task
    info_keys: Sequence[str]
    labels: tuple[int, int] | None
    buffers: list[Any]
    copies: int

    def exchange(self) -> Exchange:
        arrays = [np.ctypeslib.as_array(x) for x in self.buffers]
        return Exchange(*(x.reshape(self.copies, x.size // self.copies) for x in arrays))

    def steppers(self, share: Sequence[int], opened: ExitStack) -> dict[int, Stepper]:
        if not forks():
            for reference in self.environment.imports:
                import_reference(reference)
            with GlobalGenerators(0):  # Unpickling may import the user's module.
                if spec := cloudpickle.loads(self.registration):
                    gymnasium.registry[spec.id] = spec
        envs = [opened.enter_context(self.environment.make(copy)) for copy in share]
        if problem := repeated_instance(envs):
            raise UsageError(problem)
        rows = self.exchange()
        return {
            copy: Stepper(env, self.task, self.info_keys, rows.of_copy(copy), self.labels)
            for copy, env in zip(share, envs, strict=True)
        }


def forks() -> bool:
    """Whether a worker begins as a copy of this process, with all that it has imported."""
    return multiprocessing.get_start_method() == "fork"


def work(job: Job, share: Sequence[int], channel: Channel, parents_end: Any) -> None:
    parents_end.close()  # A forked worker would hold it open, and outlive a killed parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it too; the trainer ends it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    prepare_streams()
    with suppress(EOFError, ConnectionError), ExitStack() as opened:
        try:
            steppers = job.steppers(share, opened)
        except UsageError as error:
            return channel.send(pickle.dumps(str(error)))
        channel.send(b"")
        while (request := channel.receive()) != CLOSE:
            try:
                answer: Any = _serve(request, steppers)
            except EnvironmentFault as fault:
                answer = str(fault)
            channel.send(pickle.dumps(answer) if answer else b"")


def _serve(request: bytes, steppers: dict[int, Stepper]) -> dict[int, np.ndarray]:
    if request == STEP:
        return {copy: x for copy, stepper in steppers.items() if (x := stepper.step()) is not None}
    seeds = pickle.loads(request)
    seed_globals(seeds[min(steppers)])
    for copy, stepper in steppers.items():
        stepper.start(seeds[copy])
    return {}
