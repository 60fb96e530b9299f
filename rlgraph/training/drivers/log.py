"""A log in an environment's place: it fills the replay, and then only updates remain."""

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.ports import Ports
from rlgraph.data import Log, LogError, reporting
from rlgraph.engine.machine import Machine
from rlgraph.experience import sample
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers.base import Driver


class LogDriver(Driver):
    description = "from the log"

    def __init__(self, machine: Machine, ports: Ports, log: Log) -> None:
        super().__init__(machine, ports, info_keys=())
        self.provenance = {"log": log.digest}

    def reset(self, seeds: object) -> None:
        pass

    def _step(self) -> None:
        pass


def require_same_log(experiment: Experiment, stored: Checkpoint) -> None:
    with reporting(experiment.faults):
        if stored.progress.get("log") != experiment.log.digest:
            remedy = "restore it, or start a new run with this one as train.init_from"
            raise LogError(f"the log has changed since the run to resume began; {remedy}")
        if (
            bool(stored.spec["evaluate"]) != bool(experiment.spec["evaluate"])
            and not experiment.has_env
        ):
            experiment.faults.add(("evaluate",), "it decides what is held out, so it cannot change")


def feed_log(experiment: Experiment, learner: Learner, machine: Machine) -> None:
    """Store the log's steps as the agent's own are stored. They count for no budget or metric."""
    feed, logged, copies = learner.feed, experiment.logged, learner.context.copies
    assert feed
    starts, length = _shares(logged.log.first[logged.steps], copies)
    for begun in range(0, length, feed.length):
        times = np.arange(begun, min(begun + feed.length, length))
        places = (times[:, None] + starts).ravel()
        rows, following = (logged.steps.take(x, mode="wrap") for x in (places, places + 1))
        ends = logged.log.first[following]
        machine[feed.chunk][: len(rows)] = _chunk(experiment, rows, ends)
        machine[feed.count][...] = len(times)
        if reason := machine.run("feed"):
            with reporting(experiment.faults):
                where = logged.log.place(rows[int(machine[feed.position])])
                raise LogError(f"{where}: {_in_terms_of_log(reason)}")
    if logged.held_out:  # They stay in the buffer, beyond what sampling reaches.
        buffer = learner.algorithm.experience.buffer
        machine[buffer.head][...] = machine[buffer.size][...] = length - logged.held_out
    counts = learner.clock.steps, learner.clock.episodes, *learner.tally.variables()
    for name in machine.arrays.keys() & {sample.PREFIX + "due", *(x.name for x in counts)}:
        machine.arrays[name][...] = 0.0


def _shares(first: np.ndarray, copies: int) -> tuple[np.ndarray, int]:
    """Where each copy begins, and the steps that all take so that none of the log is left out.

    Each begins with an episode, as its memories need, so some steps may be stored twice.
    """
    episodes = np.flatnonzero(first)
    even = np.arange(copies) * len(first) // copies
    starts = episodes[np.searchsorted(episodes, even, side="right") - 1]
    return starts, int(np.diff(starts, append=len(first)).max())


def _chunk(experiment: Experiment, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
    log, task = experiment.log, experiment.task
    masks = np.ones((len(rows), task.width - task.observations.size))
    return np.column_stack(
        [
            *(log.obs[rows], masks, log.first[rows]),
            task.from_environment(log.action[rows]),
            np.zeros(len(rows)) if log.reward is None else log.reward[rows],
            *(log.obs[rows + log.goes_on[rows]], masks, ~log.terminated[rows], ends),
        ]
    )


def _in_terms_of_log(reason: str) -> str:
    if reason.startswith("port/"):
        return "a value in this row or the next is too large for float32"
    return reason.replace("the algorithm chose", "it has")
