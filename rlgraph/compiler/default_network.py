"""Writes out the blocks that the short form of `network`, or a missing section, stands for."""

from collections.abc import Mapping
from typing import Any

from rlgraph.compiler import language
from rlgraph.compiler.default_vision import Blocks, Vision, default_vision, source_of
from rlgraph.model.builder import reads
from rlgraph.model.model import Output
from rlgraph.nn.base import Algorithm, Defaults
from rlgraph.spec import document
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import Kind, MapOf
from rlgraph.spec.overrides import override

NORMALIZED = {"normalized": {"input": "obs", "layers": ["normalize"]}}


def expand_short_form(
    spec: dict[str, Any], algorithm: Algorithm, overrides: Mapping[str, Any], faults: Faults
) -> None:
    """`overrides` are those that reach into the network."""

    def resolved(kind: Kind, value: Any, section: str, changes: Mapping[str, Any]) -> Any:
        item = document.wrap({section: value}, faults.locate((section,)))
        item = override(item, MapOf(kind, ""), changes)
        return kind.resolve(item.value[section], (section,), faults)

    short, defaults = spec["network"], algorithm.defaults
    short["hidden"] = list(defaults.hidden) if short["hidden"] is None else short["hidden"]
    short["activation"] = short["activation"] or defaults.activation
    in_short = {k: v for k, v in overrides.items() if k.split(".")[1] in short}
    if in_short:
        short = resolved(language.SHORTHAND, short, "network", in_short)
    if faults.under("network") or faults.under("preprocess"):
        faults.check()
    preprocess = spec["preprocess"] or {}
    read = {name for block in preprocess.values() for name in reads(block, "preprocess")}
    inputs = short["input"] or [name for name in preprocess if name not in read] or ["obs"]
    vision = Vision([inputs] if isinstance(inputs, str) else inputs)
    normalize = spec["preprocess"] is None and not short["input"]
    if short["vision"]:
        layers = None if short["vision"] is True else short["vision"]
        task = algorithm.task
        vision = default_vision(vision.inputs, layers, preprocess, task, defaults, normalize)
        if layers and not vision.encoders:
            faults.add(("network", "vision"), "the network reads no picture; remove it")
    has_units = any(not leaf.discrete for leaf in algorithm.task.observations.leaves)
    if normalize and has_units and not vision.encoders:
        vision = Vision(list(NORMALIZED), preprocess=NORMALIZED)
    added = resolved(language.PREPROCESS, vision.preprocess, "preprocess", {})
    spec["preprocess"] = preprocess | added
    after_each = [*defaults.before_activation, short["activation"]]
    hidden = [x for n in short["hidden"] for x in (_dense(n, defaults.hidden_init), *after_each)]
    memory = [short["memory"]] if short["memory"] else []
    blocks = _blocks(algorithm.outputs(), vision, memory, hidden, defaults)
    in_blocks = {k: v for k, v in overrides.items() if k not in in_short}
    spec["network"] = resolved(language.BLOCKS, blocks, "network", in_blocks)


def _blocks(
    outputs: Mapping[str, Output],
    vision: Vision,
    memory: list[Any],
    hidden: list[Any],
    defaults: Defaults,
) -> Blocks:
    """The outputs that acting reads share their hidden layers; each critic has its own.

    All share a picture's encoder, but for a critic of actions, which has its own.
    """
    actors = {k: x for k, x in outputs.items() if not x.optional and not x.critic}
    critics = {k: x for k, x in outputs.items() if not x.optional and x.critic}
    blocks = dict(vision.encoders)
    source, own = source_of(vision.inputs), memory + hidden
    if len(actors) > 1 and own:
        blocks["actor_trunk"] = {**source, "layers": own}
        source, own = {"input": "actor_trunk"}, []
    for name, output in actors.items():
        last = [_dense("auto", defaults.actor_init), *_ending(output)]
        blocks[name] = {**source, "layers": own + last}
    for name, output in critics.items():
        last = [_dense(output.size, defaults.critic_init), *_ending(output)]
        seen = vision.for_critic(name) if output.reads_action else vision
        blocks |= seen.encoders
        read, own = seen.inputs, memory + hidden
        if memory and output.reads_action:  # The action to be valued joins after the memory.
            blocks[f"{name}_memory"] = {**source_of(read), "layers": memory}
            read, own = [f"{name}_memory"], hidden
        blocks[name] = {**source_of(read + ["action"] * output.reads_action), "layers": own + last}
    return blocks


def _dense(units: int | str, init: Any) -> dict[str, Any]:
    return {"dense": {"units": units, "init": init}}


def _ending(x: Output) -> list[str]:
    return ["softmax"] * x.probabilities + ["softplus"] * x.positive + ["tanh"] * x.squashed
