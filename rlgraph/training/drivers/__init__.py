"""A driver steps an environment's copies between an agent's two programs."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

import gymnasium

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import Experiment
from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.factory import EnvError, Environment
from rlgraph.nn.offline import Offline
from rlgraph.training.drivers.base import Driver, UnknownInfo
from rlgraph.training.drivers.compiled import CompiledDriver
from rlgraph.training.drivers.log import LogDriver
from rlgraph.training.drivers.python import PythonDriver
from rlgraph.training.drivers.vector import VectorDriver

MANY_COPIES = 16
ONE_INSTANCE = (
    "If only one can exist at a time, as with a real machine, set env.copies: 1 and "
    "evaluate: false, and release what it holds in close()."
)


def training_driver(experiment: Experiment, learner: Learner, machine: Machine) -> Driver:
    if isinstance(experiment.algorithm, Offline):
        return LogDriver(machine, learner.ports, experiment.log)
    if experiment.interface.autoreset:
        vector = experiment.environment.make_vector()
        _warn_of_slow_scoring(experiment)
        return VectorDriver(machine, learner.ports, learner.info_keys, vector)
    try:
        return open_driver(experiment.environment, machine, learner.ports, learner.info_keys)
    except UnknownInfo as error:
        experiment.faults.add(("train", "log_info"), str(error))
        experiment.faults.check()
        raise


def _warn_of_slow_scoring(experiment: Experiment) -> None:
    env, evaluation = experiment.spec["env"], experiment.spec["evaluate"]
    is_fixed = "num_envs" not in env["kwargs"] and env["copies"] > MANY_COPIES
    if is_fixed and evaluation and not evaluation["env"]:
        logging.getLogger("rlgraph").warning(
            f"Evaluation steps all {env['copies']:,} copies to score one. To spare that, let the "
            "function take num_envs, and give it in env.kwargs."
        )


def open_driver(
    environment: Environment,
    machine: Machine,
    ports: Ports,
    info_keys: Sequence[str] = (),
    equivalents: bool = True,
    env: gymnasium.Env | None = None,
) -> Driver:
    """The fastest driver that behaves as the spec says.

    With `equivalents`, a compiled equivalent may replace one of Gymnasium's environments.
    Given `env`, it steps that instance in Python, and leaves closing it to the caller.
    """
    if env is not None:
        return PythonDriver(machine, ports, info_keys, [env], ExitStack())
    try:
        return _open(environment, machine, ports, info_keys, equivalents)
    except EnvError as error:  # Checking the spec has made it once, so the spec is not at fault.
        problem = f"a second instance cannot be made: {error}\n{ONE_INSTANCE}"
        raise environment.refusal(EnvError(problem)) from error


def _open(
    environment: Environment,
    machine: Machine,
    ports: Ports,
    info_keys: Sequence[str],
    equivalents: bool,
) -> Driver:
    copies = ports.obs.shape[0]
    if environment.settings["parallel"] and copies > 1:
        from rlgraph.training.drivers.parallel import ParallelDriver

        return ParallelDriver(machine, ports, info_keys, environment)
    with ExitStack() as opened:
        envs = [opened.enter_context(environment.make())]
        needs_python = ports.task.width > ports.task.observations.size or ports.hindsight
        if not needs_python and (compiled := environment.compiled(envs[0], equivalents)):
            return CompiledDriver(machine, ports, info_keys, envs[0], compiled)
        envs += [opened.enter_context(environment.make(copy)) for copy in range(1, copies)]
        return PythonDriver(machine, ports, info_keys, envs, opened.pop_all())
