"""Shares the copies out between worker processes."""

import multiprocessing
import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import cloudpickle
import gymnasium
import numpy as np

from rlgraph import resources
from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.factory import EnvError, Environment
from rlgraph.errors import UsageError
from rlgraph.training.drivers.base import EnvironmentFault
from rlgraph.training.drivers.channel import Channel
from rlgraph.training.drivers.goals import LabellingDriver
from rlgraph.training.drivers.worker import CLOSE, STEP, Job, forks, work

CLOSING_SECONDS = 2.0  # that the workers get to close their environments
# Seconds of polling, if each worker has a core. Woken from sleep, two may share one for a while.
PATIENCE = 0.05
MAIN_GUARD = '; a script that trains must do so under `if __name__ == "__main__":`'


class ParallelDriver(LabellingDriver):
    """The rows are in shared memory, and a channel to each worker says when they are ready."""

    description = "in worker processes"

    def __init__(
        self, machine: Machine, ports: Ports, info_keys: Sequence[str], environment: Environment
    ) -> None:
        super().__init__(machine, ports, info_keys)
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            raise SystemExit(1)  # A new worker is running the unguarded script. Its parent says so.
        spec = gymnasium.registry.get(environment.settings["id"])
        asked, cores, copies = environment.settings["parallel"], resources.cores(), len(self.obs)
        workers = min(cores if asked is True else asked, copies)
        job = Job(
            environment=replace(environment, faults=None),
            registration=cloudpickle.dumps(None if forks() else spec),
            task=ports.task,
            info_keys=info_keys,
            labels=self.labels,
            buffers=[multiprocessing.RawArray("d", x.size) for x in self.exchange],
            copies=copies,
        )
        self.shared = job.exchange()
        self.channels: list[Channel] = []
        self.processes: list[multiprocessing.Process] = []
        try:
            self._start_workers(job, workers, PATIENCE * (workers <= cores))
        except BaseException:
            self.close()
            raise

    def _start_workers(self, job: Job, workers: int, patience: float) -> None:
        try:
            for share in np.array_split(range(job.copies), workers):
                ours, theirs = Channel.pair(patience)
                process = multiprocessing.Process(
                    target=work, args=(job, share.tolist(), theirs, ours.pipe), daemon=True
                )
                process.start()
                theirs.pipe.close()
                self.channels.append(ours)
                self.processes.append(process)
            problems = self._answers()
        except (EOFError, ConnectionError):
            problem = "a worker process ended before it had made the environment"
            raise UsageError(f"env.parallel: {problem}" + ("" if forks() else MAIN_GUARD)) from None
        if len(problems) == job.copies:
            raise UsageError(f"env.parallel: no worker process can make it: {problems[0]}")
        if problems:
            advice = f"\nIf each needs a process of its own, set env.parallel: {job.copies}."
            raise EnvError(problems[0] + advice * (workers < job.copies))

    def reset(self, seeds: Sequence[int]) -> None:
        self._ask(pickle.dumps(list(seeds)))

    def _step(self) -> None:
        self._store_labels()
        self.shared.action[:] = self.action
        self._ask(STEP)

    def _ask(self, request: bytes) -> None:
        try:
            for channel in self.channels:
                channel.send(request)
            problems = self._answers()
        except (EOFError, OSError):
            raise EnvironmentFault("a worker process died") from None
        if problems:
            raise EnvironmentFault(problems[0])
        for ours, theirs in zip(self.exchange, self.shared, strict=True):
            ours[:] = theirs

    def _answers(self) -> list[str]:
        answers = [pickle.loads(x) for channel in self.channels if (x := channel.receive())]
        for labels in (x for x in answers if isinstance(x, dict)):
            self.waiting |= labels
        return [x for x in answers if isinstance(x, str)]

    def close(self) -> None:
        for channel in self.channels:
            with suppress(OSError), channel.pipe:
                channel.send(CLOSE)
        deadline = time.monotonic() + CLOSING_SECONDS
        for process in self.processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
