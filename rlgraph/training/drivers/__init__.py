"""A driver steps an environment's copies between an agent's two programs."""

from collections.abc import Sequence

from rlgraph.compiler.ports import Ports
from rlgraph.engine.machine import Machine
from rlgraph.envs.factory import Environment
from rlgraph.training.drivers.base import Driver
from rlgraph.training.drivers.compiled import CompiledDriver
from rlgraph.training.drivers.python import ParallelDriver, PythonDriver


def open_driver(
    environment: Environment,
    machine: Machine,
    ports: Ports,
    info_keys: Sequence[str] = (),
    twins: bool = True,
) -> Driver:
    """The fastest driver that behaves as the spec says."""
    env = environment.make()
    masks_in_info = ports.task.width > ports.task.observations.size
    if not masks_in_info and (compiled := environment.compiled(env, twins)):
        return CompiledDriver(machine, ports, info_keys, env, compiled)
    parallel = environment.settings["parallel"] and ports.obs.shape[0] > 1
    return (ParallelDriver if parallel else PythonDriver)(
        machine, ports, info_keys, env, environment
    )
