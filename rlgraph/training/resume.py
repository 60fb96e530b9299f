"""Which spec may continue a run: the same one, read with the defaults that the run began with."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlgraph.compiler.experiment import Experiment, Source, compile_spec
from rlgraph.compiler.language import NETWORK, SHORTHAND
from rlgraph.compiler.references import INIT_FROM, code_slots
from rlgraph.compiler.relocation import pure_path
from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.spec.document import Item
from rlgraph.training.checkpoint import Checkpoint
from rlgraph.user_code import location_of

# These change no weight, so a resumed run may set them anew.
FREE_KEYS = {
    ("evaluate",),
    ("data", "path"),  # The log may move. Its values are compared.
    *(("train", key) for key in ("steps", "episodes", "threads", "checkpoint_every")),
    *(("train", key) for key in ("log_every", "log_info", "tensorboard")),
}
TIME_LIMIT = ("env", "time_limit")
OFF_POLICY = ("dqn", "ddpg", "td3", "sac")
FORMER_EPISODES = 20
UNWRITTEN = object()


@dataclass(frozen=True)
class FormerDefault:
    key: str
    value: Any
    algorithms: tuple[str, ...] = ()  # for which it has changed; none means all


FORMER_DEFAULTS = (
    FormerDefault("env.action_mask", False),
    FormerDefault("preprocess", {}, OFF_POLICY),
    FormerDefault("algorithm.normalize_reward", False, OFF_POLICY),
    FormerDefault("algorithm.noise.type", "gaussian", ("ddpg", "td3")),
    FormerDefault("algorithm.n_steps", 1, ("td3",)),
    FormerDefault("algorithm.noise", None, ("sac",)),
    FormerDefault("algorithm.log_std_init", 0.0),
    FormerDefault("evaluate.every", 10_000),
    FormerDefault("evaluate.episodes", FORMER_EPISODES),
    FormerDefault("evaluate.metric", "return"),
)
NO_VISION = FormerDefault("network.vision", False)


def compile_for_resume(
    source: Source, overrides: Mapping[str, Any] | None, stored: Checkpoint
) -> Experiment:
    """`compile_spec`, but where a default has changed since the run began, it keeps its own."""
    had = [x for x in FORMER_DEFAULTS if _lookup(stored.spec, x.key) == x.value]
    blocks = stored.spec["network"].values()  # They are written out, with no key `vision`.
    if not any("conv2d" in layer for block in blocks for layer in block["layers"]):
        had.append(NO_VISION)
    return compile_spec(
        source, _with_defaults(source, overrides, had, stored.spec), resumed=stored.spec
    )


def compile_with_former_defaults(source: Source, overrides: Mapping[str, Any]) -> Experiment:
    """`compile_spec`, with the defaults of the first release."""
    spec = compile_spec(source, overrides).spec
    apply = [NO_VISION, *(x for x in FORMER_DEFAULTS if _lookup(spec, x.key) is not UNWRITTEN)]
    if _lookup(spec, "evaluate.metric"):  # Where the spec settles it, it has not changed.
        apply = [x for x in apply if x.key != "evaluate.metric"]
    return compile_spec(source, _with_defaults(source, overrides, apply, spec))


def _with_defaults(
    source: Source, overrides: Any, defaults: list[FormerDefault], resolved: Mapping[str, Any]
) -> Any:
    """The overrides, and each of these defaults whose key the user leaves out."""
    written = _written(source, overrides)
    if written is None:
        return overrides
    algorithm, given = resolved["algorithm"]["type"], written.get("algorithm")
    if algorithm != (given.get("type") if isinstance(given, dict) else given):
        return overrides
    kept = {
        x.key: x.value
        for x in defaults
        if algorithm in (x.algorithms or [algorithm])
        and _lookup(written, x.key) in (UNWRITTEN, None)
        and written.get(x.key.partition(".")[0]) is not False
    }
    # An override that reaches into a block would hide that it is one.
    outer = {path: x for path, x in (overrides or {}).items() if path.count(".") < 2}
    network = (_written(source, outer) or {}).get("network")
    if NETWORK.pick(document.wrap(network, "spec")) is not SHORTHAND:
        kept.pop(NO_VISION.key, None)
    return {k: v for k, v in (overrides or {}).items() if k not in kept} | kept


def _written(source: Source, overrides: Any) -> dict[str, Any] | None:
    """The sections and their keys as the user gave them. None leaves a fault to the compiler."""
    if not isinstance(overrides, Mapping | None):
        return None
    if isinstance(source, str | os.PathLike):
        if not os.path.isfile(source):
            return None
        source = document.read(Path(source))
    spec = (source if isinstance(source, Item) else document.wrap(dict(source), "spec")).plain()
    if not isinstance(spec, dict):
        return None
    for path, value in (overrides or {}).items():
        spec = _with(spec, path.split("."), value.plain() if isinstance(value, Item) else value)
    return spec


def _with(old: Any, keys: list[str], new: Any) -> Any:
    if not keys:
        return new
    old = old if isinstance(old, dict) else {"type": old}
    return old | {keys[0]: _with(old.get(keys[0]), keys[1:], new)}


def _lookup(spec: Any, key: str) -> Any:
    for name in key.split("."):
        spec = {"type": spec} if isinstance(spec, str) else spec
        spec = spec.get(name, UNWRITTEN) if isinstance(spec, Mapping) else UNWRITTEN
    return spec


def require_same_experiment(experiment: Experiment, checkpoint: Checkpoint) -> None:
    if "seen" not in checkpoint.progress:
        raise UsageError(f"{checkpoint.path} holds only a policy; start from it: train.init_from")
    for path, was, now in differences(experiment, checkpoint):
        if not any(path[: len(free)] == free for free in FREE_KEYS):
            problem = f"it is {now}, but the run to resume has {was}"
            experiment.faults.add(
                path, f"{problem}; only the budget, evaluation and logging may change"
            )
    for name in ("observation_space", "action_space"):
        was, now = (getattr(x.interface, name) for x in (checkpoint, experiment))
        if was != now:
            experiment.faults.add(("env", "id"), f"its {name} has changed from {was} to {now}")
    experiment.faults.check()


def differences(experiment: Experiment, stored: Checkpoint) -> Iterator[tuple[tuple, Any, Any]]:
    """Each key whose meaning differs, with its stored value and its new one."""
    code_keys = {path for path, _ in code_slots(experiment.spec)}
    is_same_code = stored.sources is not None and not stored.edited_sources(experiment)
    for path, was, now in _differences(stored.experiment().spec, experiment.spec, ()):
        if path == TIME_LIMIT and None in (was, now):
            # The first release wrote the environment's own limit here.
            was, now = stored.interface.time_limit, experiment.interface.time_limit
        elif (path in code_keys or path == INIT_FROM) and _is_namesake(was, now):
            old = was if path == INIT_FROM else location_of(was)
            is_gone = pure_path(old).is_absolute() and not os.path.exists(old)
            if is_gone or (path in code_keys and is_same_code):
                continue
        if was != now:
            yield path, was, now


def _differences(was: Any, now: Any, path: tuple) -> Iterator[tuple[tuple, Any, Any]]:
    if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        was, now = dict(enumerate(was)), dict(enumerate(now))
    if isinstance(was, dict) and isinstance(now, dict):
        for key in {**was, **now}:
            yield from _differences(was.get(key), now.get(key), (*path, key))
    elif was != now:
        yield path, was, now


def _is_namesake(was: Any, now: Any) -> bool:
    both = isinstance(was, str) and isinstance(now, str)
    return both and pure_path(was).name == pure_path(now).name
