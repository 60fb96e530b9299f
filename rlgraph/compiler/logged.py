"""What a spec with `data` must keep to, and which of the log's steps its run learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlgraph import data
from rlgraph.algorithms import ALGORITHMS, Algorithm
from rlgraph.data import Log, LogError
from rlgraph.envs.interface import Interface
from rlgraph.nn.off_policy import OffPolicy
from rlgraph.nn.offline import Offline
from rlgraph.spec.faults import Faults

Spec = dict[str, Any]
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 10_000
NEED_ENV = ("episodes", "sample", "max_steps", "metric", "env")  # keys of `evaluate`


def check_sources(spec: Spec, faults: Faults) -> None:
    """Whether the algorithm has what it learns from. It turns `train.updates` into steps."""
    env, train = spec["env"], spec["train"]
    kind = ALGORITHMS[spec["algorithm"]["type"]] if spec["algorithm"] else Algorithm
    offline = issubclass(kind, Offline)
    if not env["id"] and not faults.under("env"):
        if any(env[key] for key in ("kwargs", "wrappers", "time_limit")):
            faults.add(("env", "id"), "missing; give a name")
        elif not spec["data"] or (spec["algorithm"] and not offline):
            alone = "; only bc and iql learn from data alone" if spec["data"] else ""
            faults.add(("env",), f"missing; give a name{alone}")
        elif isinstance(spec["evaluate"], dict):
            for key in filter(spec["evaluate"].get, NEED_ENV):
                faults.add(("evaluate", key), "it needs env; held-out episodes score this run")
    if not spec["algorithm"]:
        return
    if offline and not spec["data"] and not faults.under("data"):
        faults.add(("data",), "missing; this algorithm learns from a log, so give its path")
    if spec["data"] and not issubclass(kind, Offline | OffPolicy):
        problem = "this algorithm learns only from its own steps"
        faults.add(("data",), f"{problem}; clone the log with bc, and give that as train.init_from")
    for key in filter(train.get, ("episodes", "log_info") if offline else ("updates",)):
        problem = "it plays no episodes to learn" if offline else "its budget is train.steps"
        faults.add(("train", key), f"not for this algorithm: {problem}")
    if offline and train["updates"]:
        train["steps"], train["updates"] = train["updates"], None


def check_column_order(spec: Spec, interface: Interface, faults: Faults) -> None:
    """Columns are taken in their order, which their names may show to be wrong."""
    if not spec["data"] or spec["env"]["wrappers"]:
        return
    for key, signals in interface.signal_names.items():
        columns, own = spec["data"][key], [name.casefold() for name in signals]
        given = [name.casefold() for name in columns] if isinstance(columns, list) else []
        if any(name in own and name != wanted for name, wanted in zip(given, own, strict=False)):
            faults.add(("data", key), f"the plant's order is {', '.join(signals)}")


def interface_of_log(spec: Spec, faults: Faults) -> Interface:
    spec["env"]["action_mask"] = spec["env"]["action_mask"] or False
    faults.check()
    with data.reporting(faults):
        observations, actions = data.spaces_of(spec["data"])
    return Interface(observations, actions, time_limit=None)


@dataclass
class Logged:
    """The log's steps, in the order in which they are fed."""

    log: Log
    steps: np.ndarray  # rows of the log
    held_out: int  # how many at the end only score the policy

    def __str__(self) -> str:
        episodes = int(self.log.first[self.steps].sum())
        size = f"{len(self.steps):,} steps in {episodes:,} episode{'s' * (episodes > 1)}"
        earned = (
            ""
            if self.log.reward is None
            else f", with a mean return of {self.log.reward.sum() / episodes:.5g}"
        )
        held_out = f"; {self.held_out:,} steps are held out" * bool(self.held_out)
        return f"The log has {size}{earned}{held_out}."

    @classmethod
    def of(cls, log: Log, spec: Spec, algorithm: Algorithm, faults: Faults) -> "Logged":
        task, offline = algorithm.task, isinstance(algorithm, Offline)
        with_outcome = getattr(algorithm, "reads_outcomes", True)
        with data.reporting(faults):
            if with_outcome and log.reward is None:
                problem = "missing; this algorithm learns from rewards, so name their column"
                raise LogError(f"{problem}, or use bc", "reward")
            if not offline and task.width > task.observations.size:
                raise LogError("a log has no action masks, unless they are part of the observation")
            if len(steps := log.steps(with_outcome)) < 2:
                needs = "an action" + " and the next row of its episode" * with_outcome
                raise LogError(f"it has {len(steps)} steps to learn from; each needs {needs}")
        if isinstance(algorithm, OffPolicy) and len(steps) > algorithm.buffer_size:
            problem = f"the log has {len(steps):,} steps; make it larger than that"
            faults.add(("algorithm", "buffer_size"), problem)
            faults.check()
        if spec["env"]["id"] or not spec["evaluate"]:
            return cls(log, steps, held_out=0)
        return cls(log, *_hold_out(steps, log.first[steps]))


def _hold_out(steps: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, int]:
    """Whole episodes, or the end of a long one. Every seed holds out the same."""
    wanted = int(np.clip(HELD_OUT_SHARE * len(steps), 1, MOST_HELD_OUT))
    episode = np.cumsum(first) - 1
    lengths = np.bincount(episode)
    order = np.random.default_rng(0).permutation(len(lengths))
    chosen = np.zeros(len(lengths), bool)
    chosen[order[: np.searchsorted(np.cumsum(lengths[order]), wanted) + 1]] = True
    held = chosen[episode]
    count = int(held.sum())
    return np.append(steps[~held], steps[held]), count if count < 2 * wanted else wanted
