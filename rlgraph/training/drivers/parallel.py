"""Steps each copy in a process of its own."""

import multiprocessing
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.exchange import Exchange
from rlgraph.envs.factory import EnvError, Environment
from rlgraph.errors import UsageError
from rlgraph.model.task import Task
from rlgraph.streams import prepare_streams
from rlgraph.training.drivers.base import EnvironmentFault
from rlgraph.training.drivers.goals import LabellingDriver
from rlgraph.training.drivers.stepper import Stepper
from rlgraph.user_code import GlobalGenerators, import_reference, seed_globals

CLOSING_SECONDS = 2.0  # that the workers get to close their environments
STEP, START, CLOSE = b"s", b"r", b"c"  # A request's first byte. A seed follows START.
LABELS = b"\0"  # begins an answer that is no error
MAIN_GUARD = '; a script that trains must do so under `if __name__ == "__main__":`'


class ParallelDriver(LabellingDriver):
    """The rows are in shared memory. A worker answers with nothing, labels, or an error."""

    description = "in worker processes"

    def __init__(
        self, machine: Machine, ports: Ports, info_keys: Sequence[str], environment: Environment
    ) -> None:
        super().__init__(machine, ports, info_keys)
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            raise SystemExit(1)  # A new worker is running the unguarded script. Its parent says so.
        spec = gymnasium.registry.get(environment.settings["id"])
        job = Job(
            environment=replace(environment, faults=None),
            registration=cloudpickle.dumps(None if _forks() else spec),
            task=ports.task,
            info_keys=info_keys,
            labels=self.labels,
            buffers=[multiprocessing.RawArray("d", x.size) for x in self.exchange],
            copies=len(self.obs),
        )
        self.shared = job.exchange()
        self.pipes: list[Any] = []
        self.processes: list[multiprocessing.Process] = []
        try:
            self._start_workers(job)
        except BaseException:
            self.close()
            raise

    def _start_workers(self, job: "Job") -> None:
        try:
            for copy in range(job.copies):
                ours, theirs = multiprocessing.Pipe()
                process = multiprocessing.Process(target=_work, args=(job, copy, theirs, ours))
                process.daemon = True
                process.start()
                theirs.close()
                self.pipes.append(ours)
                self.processes.append(process)
            problems = self._answers()
        except (EOFError, ConnectionError):
            problem = "a worker process ended before it had made the environment"
            raise UsageError(
                f"env.parallel: {problem}" + ("" if _forks() else MAIN_GUARD)
            ) from None
        if len(problems) == job.copies:
            raise UsageError(f"env.parallel: no worker process can make it: {problems[0]}")
        if problems:
            raise EnvError(problems[0])

    def reset(self, seeds: Sequence[int]) -> None:
        self._ask([START + str(seed).encode() for seed in seeds])

    def _step(self) -> None:
        self._store_labels()
        self.shared.action[:] = self.action
        self._ask([STEP] * len(self.pipes))

    def _ask(self, requests: list[bytes]) -> None:
        try:
            for pipe, request in zip(self.pipes, requests, strict=True):
                pipe.send_bytes(request)
            problems = self._answers()
        except (EOFError, OSError):
            raise EnvironmentFault("a worker process died") from None
        if problems:
            raise EnvironmentFault(problems[0])
        for ours, theirs in zip(self.exchange, self.shared, strict=True):
            ours[:] = theirs

    def _answers(self) -> list[str]:
        problems = []
        for copy, pipe in enumerate(self.pipes):
            if (answer := pipe.recv_bytes()).startswith(LABELS):
                self.waiting[copy] = np.frombuffer(answer, offset=len(LABELS))
            elif answer:
                problems.append(answer.decode())
        return problems

    def close(self) -> None:
        for pipe in self.pipes:
            with suppress(OSError), pipe:
                pipe.send_bytes(CLOSE)
        deadline = time.monotonic() + CLOSING_SECONDS
        for process in self.processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()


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

    def make(self, copy: int) -> gymnasium.Env:
        if not _forks():
            for reference in self.environment.imports:
                import_reference(reference)
            with GlobalGenerators(0):  # Unpickling may import the user's module.
                if spec := cloudpickle.loads(self.registration):
                    gymnasium.registry[spec.id] = spec
        return self.environment.make(copy)


def _forks() -> bool:
    """Whether a worker begins as a copy of this process, with all that it has imported."""
    return multiprocessing.get_start_method() == "fork"


def _work(job: Job, copy: int, pipe: Any, parents_end: Any) -> None:
    parents_end.close()  # A forked worker would hold it open, and outlive a killed parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it too; the trainer ends it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    prepare_streams()
    with suppress(EOFError, ConnectionError):
        try:
            env = job.make(copy)
        except UsageError as error:
            return pipe.send_bytes(_encoded(error))
        with env:
            rows = job.exchange().of_copy(copy)
            _serve(Stepper(env, job.task, job.info_keys, rows, job.labels), pipe)


def _serve(stepper: Stepper, pipe: Any) -> None:
    pipe.send_bytes(b"")
    while (request := pipe.recv_bytes()) != CLOSE:
        labels = None
        try:
            if request == STEP:
                labels = stepper.step()
            else:
                seed = int(request.removeprefix(START))
                seed_globals(seed)
                stepper.start(seed)
        except EnvironmentFault as fault:
            pipe.send_bytes(_encoded(fault))
        else:
            pipe.send_bytes(b"" if labels is None else LABELS + labels.tobytes())


def _encoded(error: Exception) -> bytes:
    return str(error).encode(errors="replace")
