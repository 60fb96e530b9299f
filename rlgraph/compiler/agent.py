"""The programs that an environment's driver calls in turn: `act`, then after its step, `learn`."""

from rlgraph.algorithms.parts.context import DIVERGED, Context, Step
from rlgraph.compiler import memory
from rlgraph.compiler.experiment import Experiment
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Program, Tensor, Variable, when
from rlgraph.model.statistics import Normalizers
from rlgraph.model.task import Frame

# Why a program halts.
PAUSED = "paused"
NOTHING_ALLOWED = "the action mask allows no action"


class Ports:
    """The variables that an agent and its environment exchange, one row for each copy."""

    def __init__(self, experiment: Experiment, copies: int, info: int = 0) -> None:
        self.task, self.model = experiment.task, experiment.model
        self.obs, self.next_obs, self.action, self.reward, self.info = (
            Variable(f"port/{name}", (copies, width), F64)
            for name, width in {
                "obs": self.task.width,
                "next_obs": self.task.width,
                "action": self.task.actions.size,
                "reward": 1,
                "info": info,
            }.items()
        )
        # Whether the episode did not terminate, and whether `obs` begins a new one.
        self.alive, self.first = (Variable(f"port/{x}", (copies, 1)) for x in ("alive", "first"))
        self.memories = {k: Variable(k, (copies, n)) for k, n in self.model.memories.items()}

    def variables(self) -> list[Variable]:
        return [x for x in vars(self).values() if isinstance(x, Variable)]

    def checked(self, port: Variable) -> Tensor:
        """A port's rows as float32. It halts, with the port's name, on a value that is unusable."""
        rows = port.cast(F32)
        fn.require_finite(rows, port.name)
        for leaf in self.task.observations.leaves:
            if leaf.discrete and port is not self.reward:
                values = rows[:, leaf.start : leaf.stop]
                nearest = fn.clip(fn.floor(values), leaf.low.ravel(), leaf.high.ravel())
                fn.halt((values - nearest).reduce("sum_abs"), port.name)
        return rows

    def perceive(self, rows: Tensor) -> Frame:
        """The frame that the agent acts on."""
        frame = self.model.complete(self.task.frame(rows), self.first, self.memories)
        for head in self.task.heads:
            if (allowed := head.allowed(frame)) is not None:
                fn.halt(fn.equal(allowed.reduce("sum_abs", 1), 0.0).sum(), NOTHING_ALLOWED)
        for name, remembered in self.memories.items():
            remembered.assign(frame[name])
        return frame

    def send(self, action: Tensor) -> None:
        fn.require_finite(action, DIVERGED + "the action")
        self.action.assign(self.task.to_environment(action))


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
        # For each copy: the episode so far, and sums since the last row of metrics.
        self.episode_return, self.episode_length = (
            Variable(f"episode/{name}", (copies, 1), F64) for name in ("return", "length")
        )
        self.sums = {
            name: Variable(f"report/{name}", (copies, 1), F64)
            for name in ("return", "length", "reward")
        }
        self.info_sums, self.info_counts = (
            Variable(f"report/info_{x}", ports.info.shape, F64) for x in ("sums", "counts")
        )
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
        self._tally()
        frame = {**task.frame(self.rows), **ports.memories}
        self.algorithm.learn(Step(frame, self.action, reward, next_frame, ports.alive, self.began))
        fn.halt(clock.steps > self.last_step, PAUSED)
        fn.halt(clock.episodes > self.last_episode, PAUSED)

    def _tally(self) -> None:
        """Reported returns are the environment's own, in float64."""
        ports, clock, sums = self.ports, self.clock, self.sums
        clock.steps.assign(clock.steps + self.context.copies)
        self.episode_return.assign(self.episode_return + ports.reward)
        self.episode_length.assign(self.episode_length + 1)
        sums["reward"].assign(sums["reward"] + ports.reward)
        if self.info_keys:
            given = fn.equal(ports.info, ports.info)  # NaN stands for a missing key.
            self.info_sums.assign(self.info_sums + fn.where(given, ports.info, 0.0))
            self.info_counts.assign(self.info_counts + given)
        ended = ports.first.sum()
        with when(ended > 0):
            clock.episodes.assign(clock.episodes + ended)
            for name, running in (("return", self.episode_return), ("length", self.episode_length)):
                sums[name].assign(sums[name] + running * ports.first)
                running.assign(running * (1.0 - ports.first))


class Player:
    """Acts without learning, on one copy. It pauses when the episode ends or passes `last_step`."""

    def __init__(self, experiment: Experiment, sample: bool) -> None:
        self.ports = ports = Ports(experiment, 1)
        self.stream = fn.Stream("evaluation")
        self.total, self.steps, self.last_step = (
            Variable(f"play/{name}", (1, 1), F64) for name in ("return", "steps", "last_step")
        )
        with Program() as act:
            forward = experiment.model.forward(ports.perceive(ports.checked(ports.obs)))
            for block in experiment.model.outputs:
                if experiment.model.blocks[block] in experiment.algorithm.actor_nodes(ports.model):
                    fn.require_finite(forward[block], DIVERGED + block)
            ports.send(experiment.algorithm.decide(forward, self.stream if sample else None))
        with Program() as score:
            ports.checked(ports.next_obs)
            ports.checked(ports.reward)
            self.total.assign(self.total + ports.reward)
            self.steps.assign(self.steps + 1)
            fn.halt(ports.first + (self.steps > self.last_step), PAUSED)
        self.programs = {"act": act, "learn": score}
