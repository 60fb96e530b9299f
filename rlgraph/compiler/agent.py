"""The programs that an environment's driver calls in turn: `act`, then after its step, `learn`."""

from rlgraph.algorithms.parts.context import Context, Step
from rlgraph.compiler import memory
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.ports import PAUSED, Ports
from rlgraph.compiler.tally import Tally
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F64, Program, Variable
from rlgraph.model.statistics import Normalizers


class Learner:
    """Trains until the clock passes `last_step` or `last_episode`."""

    def __init__(self, experiment: Experiment) -> None:
        memory.require_room_to_record(experiment)
        spec, model, self.algorithm = experiment.spec, experiment.model, experiment.algorithm
        copies, self.info_keys = spec["env"]["copies"], spec["train"]["log_info"]
        self.ports = ports = Ports(experiment, copies, len(self.info_keys))
        limit = experiment.interface.time_limit
        self.context = Context(model, copies, limit, Normalizers(model), ports.first)
        self.clock = self.context.clock
        self.algorithm.start(self.context)
        self.last_step, self.last_episode = (Variable(f"pause/{x}", (), F64) for x in "se")
        # What `learn` needs of the moment of acting.
        self.rows = Variable("step/obs", ports.obs.shape)
        self.began = Variable("step/first", (copies, 1))
        self.action = Variable("step/action", (copies, sum(x.width for x in model.task.heads)))
        self.tally = Tally(ports, self.clock)
        with Program() as act:
            self._act()
        with Program() as learn:
            self._learn()
        self.programs = {"act": act, "learn": learn}
        memory.require_room_to_run(experiment, self.programs.values())

    def _act(self) -> None:
        ports, normalizers = self.ports, self.context.normalizers
        rows = ports.checked(ports.obs)
        frame = ports.perceive(rows)
        normalizers.observe(ports.model.forward(frame))
        if not self.algorithm.publishes_statistics:
            normalizers.publish()
        action = self.algorithm.act(frame)
        ports.send(action)
        self.action.assign(action)
        self.rows.assign(rows)
        self.began.assign(ports.first)

    def _learn(self) -> None:
        ports, task, clock = self.ports, self.ports.task, self.clock
        observed, reward = task.frame(ports.checked(ports.next_obs)), ports.checked(ports.reward)
        next_frame = ports.model.complete(observed, ports.first * 0.0, ports.memories)
        self.tally.record()
        frame = {**task.frame(self.rows), **ports.memories}
        self.algorithm.learn(Step(frame, self.action, reward, next_frame, ports.alive, self.began))
        fn.halt(clock.steps > self.last_step, PAUSED)
        fn.halt(clock.episodes > self.last_episode, PAUSED)
