"""Without an environment, a policy's score is its fit to episodes that it did not learn from."""

import math
from typing import Any

import numpy as np

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.run_settings import FIT
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.experience.transition import Batch
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program, repeat
from rlgraph.graph.tensor import F64, Role, Variable
from rlgraph.model.recurrence import Sequences
from rlgraph.nn.offline import Offline
from rlgraph.training import state
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.training.drivers.base import Divergence
from rlgraph.training.drivers.log import feed_log
from rlgraph.training.horizon import Horizon
from rlgraph.training.scores import Outcome, Scores


class Fits(Scores):
    def each(self, metric: str) -> np.ndarray:
        return np.array(self.returns) / self.lengths

    def row(self) -> dict[str, float]:
        return {f"eval_{FIT}": self.mean}


class HeldOut:
    """In an evaluator's place. It has weights of its own, and reads the replay in `fed`."""

    def __init__(self, experiment: Experiment, learner: Learner, fed: Machine) -> None:
        self.logged, algorithm = experiment.logged, learner.algorithm
        assert isinstance(algorithm, Offline)
        buffer, size = algorithm.replay.buffer, algorithm.batch_size
        blocks = math.ceil((self.logged.held_out + 1) / size)
        self.results = Variable("held_out/results", (blocks * size, 2), role=Role.SCRATCH)
        done = Variable("held_out/done", (), F64, role=Role.SCRATCH)
        with Program() as program:
            done.assign(0)
            with repeat(blocks):
                # In order, and from the step before, so that recurrent states are as in acting.
                rows = buffer.size - 1 + done + np.arange(size)[:, None]
                step = buffer.read(rows)
                if learner.model.recurrent_nodes:
                    step.obs = Sequences(step.obs, size, step.first)
                step.reward = learner.context.rewards(step.reward)
                batch = Batch(**vars(step), discount=algorithm.gamma * step.alive, rows=rows)
                error = fn.concat(algorithm.errors(algorithm.forward(batch.obs), batch.action))
                worth = 0.0 * step.alive + algorithm.worth(batch)
                algorithm.refresh_states(batch)
                self.results.put(done, fn.concat([error.sum(1), worth]))
                done.assign(done + size)
        shared = fed.arrays.keys() - state.policy_arrays(fed).keys()
        arrays = {name: fed.arrays[name] for name in shared}
        self.machine = Machine({"fit": program}, shared=arrays, blank_weights=True)

    def run(self, *_: Any, **__: Any) -> Scores:
        """Always on all held-out steps, so it has no use for an evaluator's seeds and quota."""
        self.machine.run("fit")
        count = self.logged.held_out
        error, worth = self.machine[self.results][1 : count + 1].astype(float).T
        fit = -error * worth / max(worth.mean(), 1e-300)
        if not np.isfinite(fit).all():
            raise Divergence("the fit to held-out episodes is not finite")
        starts = np.flatnonzero(self.logged.log.first[self.logged.steps[-count:]][1:]) + 1
        scores = Fits(Horizon(FIT, None))
        for episode in np.split(fit, starts):
            scores.add(Outcome(float(episode.sum()), len(episode), False, False, math.nan, 0.0))
        return scores


def held_out_scores(stored: Checkpoint) -> Scores:
    """Of a saved policy. The log is read again."""
    experiment = stored.experiment()
    if not experiment.spec["evaluate"]:
        raise UsageError("this run held no episodes out, and has no environment; give --set env=ID")
    learner = Learner(experiment)
    machine = Machine(learner.programs, extra=learner.ports.variables())
    state.load_policy(stored, machine)
    feed_log(experiment, learner, machine)
    held_out = HeldOut(experiment, learner, machine)
    state.load_policy(stored, held_out.machine)
    return held_out.run()
