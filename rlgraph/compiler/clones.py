"""A spec whose `train.init_from` is a clone: it takes that policy's blocks, and explores gently."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import safetensors

from rlgraph.algorithms import ALGORITHMS, Algorithm
from rlgraph.compiler.references import init_from
from rlgraph.model.builder import reads
from rlgraph.model.model import Output
from rlgraph.model.task import Task
from rlgraph.nn.off_policy import OffPolicy
from rlgraph.nn.offline import Offline
from rlgraph.spec.faults import Faults

Spec = dict[str, Any]
Blocks = dict[str, Any]
STAGES = ("preprocess", "network")
ON_POLICY = {"after": 20_000, "pace": {"from": 0, "to": 0.1, "over": 200_000}, "reach": None}
OFF_POLICY = {"after": 10_000, "pace": 0.05, "reach": 0.3}


@dataclass
class Clone:
    """The blocks of its policy, without its critics."""

    preprocess: Blocks
    network: Blocks
    adapted: bool = False  # whether they suit this algorithm already

    @classmethod
    def of(cls, spec: Spec, task: Task, resumed: Spec | None) -> "Clone | None":
        """A run that is resumed has them itself, so it does not need the clone any more."""
        setting = spec["train"]["fine_tune"]
        if (
            setting is False
            or (isinstance(setting, dict) and setting["blocks"])
            or _is_offline(spec)
        ):
            return None
        if resumed:
            held = (resumed["train"].get("fine_tune") or {}).get("blocks")
            return cls(*_needed(resumed, held), adapted=True) if held else None
        origin = _stored_spec(init_from(spec))
        if not (origin and _is_offline(origin)):
            return None
        return cls(*_needed(origin, (head.name for head in task.heads)))

    def join(self, spec: Spec, stage: str, algorithm: Algorithm, faults: Faults) -> None:
        """To the blocks that the user wrote. Its weights mean something only in its own."""
        own = spec[stage] or {}
        blocks = self.preprocess if stage == "preprocess" else self._policy_for(algorithm, faults)
        for name, block in blocks.items():
            if own.get(name) not in (None, block):
                remedy = "remove this block to take that one, or set train.fine_tune: false"
                faults.add((stage, name), f"the clone's differs; {remedy}")
        spec[stage] = blocks | own

    def replace_policy(self, spec: Spec, algorithm: Algorithm, faults: Faults) -> None:
        """In a default network. What the clone lacks, such as a critic, stays as it is."""
        outputs = algorithm.outputs()
        blocks = spec["network"] | self._policy_for(algorithm, faults)
        for name in (head.name for head in algorithm.task.heads):
            if name in self.network and name not in outputs:
                blocks |= _action_values(blocks, outputs, preferences=name)
        spec["network"] = _needed({"preprocess": {}, "network": blocks}, outputs)[1]

    def _policy_for(self, algorithm: Algorithm, faults: Faults) -> Blocks:
        """Without a tanh that the algorithm applies itself, or a softmax that it cannot use."""
        outputs, blocks = algorithm.outputs(), dict(self.network)
        for name in (x.name for x in algorithm.task.heads if x.name in blocks and not self.adapted):
            if name not in outputs or outputs[name].before_tanh:
                if name in outputs and blocks[name]["layers"][-1:] != ["tanh"]:
                    problem = f"this algorithm squashes, so the clone's {name} must end in tanh"
                    faults.add(("train", "init_from"), problem)
                blocks[name] = blocks[name] | {"layers": blocks[name]["layers"][:-1]}
        return blocks


def _is_offline(spec: Spec) -> bool:
    return issubclass(ALGORITHMS.get(spec["algorithm"]["type"], object), Offline)


def _action_values(blocks: Blocks, outputs: Mapping[str, Output], preferences: str) -> Blocks:
    """Values whose best action is the clone's: its logits are advantages beside a new value."""
    values = {}
    for name in (name for name, output in outputs.items() if output.value and not output.critic):
        *hidden, last = blocks[name]["layers"]
        own = [*hidden, {"dense": last["dense"] | {"units": 1}}]
        values[f"{name}_value"] = blocks[name] | {"layers": own}
        values[name] = {"concat": [f"{name}_value", preferences], "layers": ["dueling"]}
    return values


def _needed(spec: Spec, names: Iterable[str]) -> tuple[Blocks, Blocks]:
    """For each stage, these blocks and all that they read."""
    pending, found = list(names), set()
    while pending:
        found.add(name := pending.pop())
        for stage in (stage for stage in STAGES if name in spec[stage]):
            pending += set(reads(spec[stage][name], stage)) - found
    preprocess, network = ({k: x for k, x in spec[stage].items() if k in found} for stage in STAGES)
    return preprocess, network


def _stored_spec(run: str | None) -> Spec:
    """Empty if it cannot be read, which the run reports when it comes to load the weights."""
    path = run and (os.path.join(run, "last.safetensors") if os.path.isdir(run) else run)
    unreadable = OSError, safetensors.SafetensorError, LookupError, TypeError, ValueError
    with suppress(*unreadable), safetensors.safe_open(path, "numpy") as file:
        return dict(json.loads(file.metadata()["rlgraph"])["spec"])
    return {}


def gentle_defaults(algorithm: Algorithm) -> dict[str, Any]:
    """The usual ones explore as if nothing were known."""
    defaults: dict[str, Any] = {"log_std_init": -1.5}
    if isinstance(algorithm, OffPolicy):
        noise = None if algorithm.stochastic else {"type": "gaussian", "std": 0.3}
        defaults = {
            "learning_starts": 0,
            "n_steps": 3,
            "noise": noise,
            "epsilon": 0.1,
        }
    return {k: x for k, x in defaults.items() if getattr(algorithm, k, None) is not None}


def complete_fine_tuning(
    spec: Spec, clone: Clone | None, algorithm: Algorithm, faults: Faults
) -> None:
    """Write out `train.fine_tune`, so that the resolved spec needs nothing of the clone."""
    train, key = spec["train"], ("train", "fine_tune")
    if not (train["fine_tune"] or clone):
        return
    given = train["fine_tune"] if isinstance(train["fine_tune"], dict) else {}
    own = [name for stage in STAGES for name in spec[stage]]
    taken = [name for name in own if clone and name in clone.preprocess | clone.network]
    defaults = {"blocks": taken} | (OFF_POLICY if isinstance(algorithm, OffPolicy) else ON_POLICY)
    train["fine_tune"] = defaults | {k: v for k, v in given.items() if v is not None}
    if not train["init_from"]:
        faults.add(key, "it has no effect without train.init_from; remove it")
    elif not (blocks := train["fine_tune"]["blocks"]):
        faults.add((*key, "blocks"), "missing; list the blocks to take from train.init_from")
    elif unknown := [name for name in blocks if name not in own]:
        faults.add((*key, "blocks"), f"this spec has no block {unknown[0]!r}")
