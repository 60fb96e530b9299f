"""rlgraph, through its public API."""

import tempfile
from typing import Any

from ..workloads import ENDLESS, EPSILON, NOISE, WHEELLY_SPEC, Workload
from . import Tick

_NOISE = {"noise": {"type": "gaussian", "std": NOISE}}
OWN_SETTINGS = {
    "dqn": {"double": False, "epsilon": EPSILON, "persistence": None},
    "ddpg": _NOISE,
    "td3": _NOISE,
    "sac": {"noise": None},
}


def network_of(workload: Workload) -> dict[str, Any]:
    if not workload.convolutions:
        memory = {"memory": {"lstm": workload.lstm}} if workload.lstm else {}
        return {"hidden": list(workload.hidden), "activation": workload.activation, **memory}
    keys = ("filters", "size", "stride")
    layers = [{"conv2d": dict(zip(keys, x, strict=True))} for x in workload.convolutions]
    layers += [{"dense": units} for units in workload.hidden]
    return {"hidden": [], "vision": [x for layer in layers for x in (layer, workload.activation)]}


def spec_of(workload: Workload, steps: int) -> dict[str, Any]:
    algorithm = {"type": workload.algorithm, "optimizer": "adam", "normalize_reward": False}
    algorithm |= {"sequence_length": workload.sequence_length} if workload.lstm else {}
    env = {"id": workload.env, "copies": workload.copies, "compiled": workload.compiled}
    if workload.pooled:
        kwargs = {"task_id": workload.env, "num_envs": workload.copies, "num_threads": 1}
        env = {"id": "envpool:make_gymnasium", "kwargs": kwargs}
    train = {"seed": 0, "threads": workload.threads, "precision": workload.precision}
    return {
        "env": env | {"parallel": workload.parallel or False},
        "preprocess": {},
        "network": network_of(workload),
        "algorithm": algorithm | workload.settings | OWN_SETTINGS.get(workload.algorithm, {}),
        "train": train | {"steps": steps},
        "evaluate": False,
    }


def train(workload: Workload, tick: Tick) -> None:
    import rlgraph  # Here, because the benchmark's own process wants only `spec_of`.

    if workload.algorithm == "td_ac":
        spec = WHEELLY_SPEC
        overrides = {f"algorithm.{key}": value for key, value in workload.settings.items()}
        overrides |= {"env.copies": workload.copies, "train.steps": ENDLESS, "evaluate": False}
        overrides |= {"env.kwargs.objective": "find_label", "env.time_limit": None}
    else:
        spec, overrides = spec_of(workload, ENDLESS), {}
    rlgraph.train(
        spec,
        out=f"{tempfile.mkdtemp()}/run",
        overrides=overrides,
        progress=lambda progress: tick(int(progress.steps), lambda: int(progress.updates)),
    )
