"""A learning agent: the program `act`, and after the environment's step, `observe` and `update`."""

from collections.abc import Callable

from rlgraph.compiler import memory
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.feed import Feed
from rlgraph.compiler.policy_check import require_action, require_learning
from rlgraph.compiler.ports import PAUSED, Ports
from rlgraph.compiler.precision import bfloat16_nodes
from rlgraph.compiler.restraint import Restraint
from rlgraph.compiler.tally import Tally
from rlgraph.errors import UsageError
from rlgraph.experience.buffer import require_storable
from rlgraph.experience.context import Context
from rlgraph.experience.rewards import RewardScaler
from rlgraph.experience.sample import keep_sample
from rlgraph.experience.transition import Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Role, Tensor, Variable
from rlgraph.model.forward import in_bfloat16
from rlgraph.model.task import Frame
from rlgraph.nn.offline import Offline
from rlgraph.spec.blame import blaming_users

FORBIDDEN = "the algorithm chose an action that the mask forbids"


class Learner:
    """Trains until the clock passes `last_step` or `last_episode`."""

    def __init__(self, experiment: Experiment) -> None:
        memory.require_room_to_record(experiment)
        spec, algorithm = experiment.spec, experiment.algorithm
        self.algorithm, self.model = algorithm, experiment.model
        copies, self.info_keys = spec["env"]["copies"], spec["train"]["log_info"]
        self.ports = Ports(experiment, copies, len(self.info_keys))
        self.context = Context(
            model=self.model,
            copies=copies,
            time_limit=experiment.interface.time_limit,
            gamma=algorithm.gamma,
            rewards=RewardScaler(algorithm.normalize_reward, copies, algorithm.gamma),
            first=self.ports.first,
            sequence_length=algorithm.sequence_length if self.model.recurrent_nodes else None,
        )
        self.clock = self.context.clock
        self.last_step, self.last_episode = (
            Variable(f"pause/{unit}", (), F64, role=Role.SCRATCH) for unit in ("step", "episode")
        )
        self.tally = Tally(self.ports, self.clock)
        fine_tune = spec["train"]["fine_tune"]
        self.restraint = (
            Restraint(fine_tune, algorithm, self.model, self.clock) if fine_tune else None
        )
        algorithm.tether = self.restraint.tether if self.restraint and fine_tune["reach"] else None
        with blaming_users():
            if isinstance(algorithm, Offline):
                self._start_offline(algorithm, len(experiment.logged.steps))
            else:
                self._start_acting(with_log=bool(spec["data"]))
            with Program() as self.update, in_bfloat16(bfloat16_nodes(experiment)):
                algorithm.update()
                if self.restraint:
                    self.restraint.slow_weights()
        with Program() as pause:
            fn.halt(self.clock.steps > self.last_step, PAUSED)
            fn.halt(self.clock.episodes > self.last_episode, PAUSED)
        # A driver makes one call on each side of the environment's step.
        self.programs = {"act": self.act, "learn": self.observe + self.update + pause}
        self.programs |= {"feed": self.feed.program} if self.feed else {}
        require_learning(algorithm, self.programs["learn"])
        memory.require_room_to_run(experiment, self.programs.values())

    def _start_acting(self, with_log: bool) -> None:
        self.algorithm.start(self.context)
        self.ports.hindsight = getattr(self.algorithm.experience, "hindsight", None)
        with Program() as self.act:
            self.take_action(self.algorithm.act)
        with Program() as self.observe:
            self.store_step()
        if with_log and self.context.extras:
            raise UsageError("data: this algorithm remembers values as it acts, which a log lacks")
        self.feed = Feed(self) if with_log else None

    def _start_offline(self, algorithm: Offline, steps: int) -> None:
        """Only the log's steps are stored, and each step of the run is just an update."""
        algorithm.expect(steps)
        algorithm.start(self.context)
        self.feed = Feed(self)
        self.feed.leave_unsaved(but=[node.memory for node in self.model.recurrent_nodes])
        self.act = Program()
        with Program() as self.observe:
            self.clock.steps.assign(self.clock.steps + 1)

    def take_action(self, choose: Callable[[Frame], Tensor]) -> None:
        ports, model = self.ports, self.model
        rows = ports.checked(ports.obs)
        obs = ports.perceive(rows)
        require_storable(model, obs)
        model.collect_statistics(obs)
        if self.restraint:
            self.restraint.keep_statistics()
        if not self.algorithm.experience.holds_statistics:
            model.publish_statistics()
        action = choose(obs)
        self._require_allowed(obs, action)
        ports.send(model.forward(obs), action)  # The engine drops what the algorithm's pass did.
        # What `observe` needs of this moment.
        self.rows, self.action = _kept("obs", rows), _kept("action", action)
        self.began = _kept("first", ports.first)
        self.memories = ports.memories | {k: _kept(k, obs[k]) for k in model.acting_memories}

    def _require_allowed(self, obs: Frame, action: Tensor) -> None:
        task = self.model.task
        require_action(self.algorithm, action, rows=self.context.copies)
        for head, part in zip(task.heads, task.split(action), strict=True):
            if (allowed := head.allowed(obs)) is not None:
                fn.halt(fn.equal(fn.pick(allowed, part), 0.0).sum(), FORBIDDEN)

    def store_step(self) -> None:
        ports, model = self.ports, self.model
        observed = model.task.frame(ports.checked(ports.next_obs))
        ports.checked(ports.reward)
        next_obs = model.complete(observed, ports.first * 0.0, ports.memories)
        require_storable(model, next_obs)
        self.tally.record()
        step = Transition(
            obs=model.typed(model.task.frame(self.rows)) | self.memories,
            action=self.action,
            reward=ports.reward,
            next_obs=next_obs,
            alive=ports.alive,
            first=self.began,
            extras=dict(self.context.extras),
            active=ports.active,
        )
        keep_sample(step, model, self.clock)
        self.context.rewards.add(step)
        self.algorithm.observe(step)


def _kept(name: str, value: Tensor) -> Variable:
    variable = Variable(f"step/acted/{name}", value.shape, value.dtype, role=Role.SCRATCH)
    variable.assign(value)
    return variable
