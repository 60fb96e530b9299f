"""Why a run did not learn: each check looks for one reason in its numbers, and names a key."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.experience.rewards import PER_STEP, REWARD_CLIP
from rlgraph.model.node import Node, ancestors
from rlgraph.training.health.measure import Arrays, NodeHealth, first_weights, root_mean_square
from rlgraph.training.health.outcome import Columns, filled

STUCK = 0.9  # a share of dead or saturated units at which a layer passes on next to nothing
LARGE_INPUT, LARGE_REWARD = 100.0, 1000.0
HIGH_RATE, VERY_HIGH_RATE = 3.0, 10.0  # as factors of the algorithm's default
HIGH_KL, GROWN_WEIGHTS = 0.5, 3.0
LOW_ENTROPY = 0.05  # as a share of the first
NARROW, WIDE = 0.01, 5.0  # deviations of an action, whose Box spans [-1, 1]


@dataclass(frozen=True)
class Finding:
    problem: str
    node: str | None
    seen: str
    key: str
    remedy: str  # with {} where the key goes; empty if mending an earlier finding should do

    @property
    def message(self) -> str:
        advice = f" Try {self.remedy.replace('{}', self.key, 1)}." if self.remedy else ""
        return f"{self.problem.capitalize()}: {self.seen}.{advice}"


def percent(share: float) -> str:
    """Rounded down, so that only all is 100 %."""
    return f"{math.floor(100 * share + 1e-9)} %"


def number(x: float) -> str:
    if not math.isfinite(x):
        return "not finite"
    return f"{float(f'{x:.2g}'):,.10g}" if 1e-3 <= abs(x) < 1e6 else f"{x:.2g}"


@dataclass
class Evidence:
    experiment: Experiment
    nodes: dict[str, NodeHealth]
    arrays: Arrays
    columns: Columns
    rewards: np.ndarray  # as the environment gave them: all that the run holds
    diverged: bool = False

    @property
    def keys(self) -> dict[str, Any]:
        return self.experiment.spec["algorithm"]

    def network(self) -> Iterator[tuple[Node, NodeHealth]]:
        return (
            (x, self.nodes[x.name]) for x in self.experiment.model.nodes if x.stage == "network"
        )

    def latest(self, column: str) -> float | None:
        values = filled(self.columns, column)
        return values[-1].item() if values.size else None

    def scaled(self, rewards: np.ndarray) -> np.ndarray | None:
        """As they are learned from, if the run says how that is."""
        if not (mode := self.keys.get("normalize_reward")):
            return rewards
        if "reward/gain" not in self.arrays:
            return None
        scaled = (rewards - self.arrays["reward/offset"]) * self.arrays["reward/gain"]
        return scaled if mode == PER_STEP else np.clip(scaled, -REWARD_CLIP, REWARD_CLIP)

    @cached_property
    def value_range(self) -> tuple[float, float] | None:
        """The lowest and highest return that such rewards can add up to."""
        gamma, rewards = self.keys.get("gamma"), self.scaled(self.rewards)
        if gamma is None or rewards is None or not rewards.size:
            return None
        # The rewards of hindsight's goals may be some that the agent has never earned.
        if self.keys.get("average_reward_rate") is not None or self.keys.get("hindsight"):
            return None
        horizon = 1 / (1 - gamma) if gamma < 1 else self.experiment.interface.time_limit
        if horizon is None:
            return None
        # Where the weight of entropy is logged, as in SAC, entropy is a reward too.
        bonus = self.columns.get("ent_coef", np.nan) * self.columns.get("entropy", np.nan)
        parts = np.append(rewards, 0), np.append(bonus, 0)
        ends = [horizon * sum(map(extreme, parts)) for extreme in (np.nanmin, np.nanmax)]
        if "replay/reward" not in self.arrays:  # A sample may miss a rare reward; returns do not.
            ends += list(filled(self.columns, "return") * self.arrays.get("reward/gain", 1.0))
        return float(min(ends)), float(max(ends))

    def is_impossible(self, value: float | None) -> bool:
        """Estimates err, and an untrained network's are near 1 whatever the rewards are."""
        if value is None or self.value_range is None:
            return False
        low, high = self.value_range
        margin = max((high - low) / 2, 1.0)
        return not low - margin <= value <= high + margin


Check = Callable[[Evidence], Iterator[Finding]]


def _rate_key(run: Evidence, node: Node) -> str:
    own = node in run.experiment.model.critic_nodes and run.keys.get("critic_learning_rate")
    return "algorithm.critic_learning_rate" if own else "algorithm.learning_rate"


def _large_inputs(run: Evidence) -> Iterator[Finding]:
    for node in (x for reader, _ in run.network() for x in reader.inputs if x.stage != "network"):
        size = run.nodes[node.name].output
        if size is not None and size > LARGE_INPUT and not node.output.categorical:
            seen = (
                f"the network reads {node.name} at a size of {number(size)}, and suits one near 1"
            )
            yield Finding(
                "large inputs", node.name, seen, "preprocess", "the layer normalize under {}"
            )


def _large_rewards(run: Evidence) -> Iterator[Finding]:
    largest = np.abs(run.rewards).max(initial=0)
    if run.keys.get("normalize_reward") is False and largest > LARGE_REWARD:
        seen = f"they reach {number(largest)} in size, and are learned from as they are"
        yield Finding("large rewards", None, seen, "algorithm.normalize_reward", "{}: true")


def _high_rate(run: Evidence) -> Iterator[Finding]:
    algorithm = run.experiment.algorithm
    usual = _peak(
        algorithm.dependent_defaults().get("learning_rate", type(algorithm).learning_rate)
    )
    rates = {k: _peak(x) for k, x in run.keys.items() if k.endswith("learning_rate") and x}
    key = max(rates, key=rates.__getitem__, default=None)
    if key is None or rates[key] <= HIGH_RATE * usual:
        return
    seen, very_high = f"{key} is {rates[key]:g}", rates[key] >= VERY_HIGH_RATE * usual
    if (kl := filled(run.columns, "approx_kl").max(initial=0)) > HIGH_KL:
        seen += f", and updates moved the policy by a KL of up to {number(kl)}, where 0.02 is usual"
    elif very_high and GROWN_WEIGHTS < (growth := _growth_of_weights(run)) < math.inf:
        seen += f", and the weights have grown to {number(growth)} times their first size"
    elif run.diverged:
        seen += f", which is {number(rates[key] / usual)} times the default"
    else:
        return
    yield Finding("rate too high", None, seen, f"algorithm.{key}", f"{{}}: {usual:g}")


def _peak(schedule: Any) -> float:
    return max(schedule["from"], schedule["to"]) if isinstance(schedule, dict) else schedule


def _growth_of_weights(run: Evidence) -> float:
    model = run.experiment.model
    now = root_mean_square(run.arrays[w.name] for w in model.weights.parameters(model.nodes))
    return now / (first_weights(run.experiment, model.nodes) or math.inf)


def _diverging_values(run: Evidence) -> Iterator[Finding]:
    for node, health in run.network():
        if health.value is None or run.value_range is None or not run.is_impossible(health.value):
            continue
        if not math.isfinite(health.value):  # Once one weight is not finite, all soon follow.
            continue
        low, high = map(number, run.value_range)
        seen = f"{node.name} expects {number(health.value)}, but the rewards allow {low} to {high}"
        if run.keys["gamma"] == 1:
            key, remedy = "algorithm.gamma", "{}: 0.99"
        elif run.keys.get("double") is False:
            key, remedy = "algorithm.double", "{}: true, and slower targets"
        elif run.keys.get("target_update_interval"):
            key, remedy = "algorithm.target_update_interval", "a longer {}, or a lower gamma"
        elif "tau" in run.keys:
            key, remedy = "algorithm.tau", "a lower {}, or a lower gamma"
        else:
            key, remedy = _rate_key(run, node), "a lower {}"
        if run.latest("length") and not filled(run.columns, "terminated").any():
            remedy += ". If the observation holds the time, end episodes with terminated"
        yield Finding("diverging values", node.name, seen, key, remedy)


def _dead_layer(run: Evidence) -> Iterator[Finding]:
    for node, health in run.network():
        if (health.dead or 0) >= STUCK:
            seen = (
                f"{percent(health.dead or 0)} of the units of {node.name} are off for every input"
            )
            remedy = f"leaky_relu in {{}}, or a lower {_rate_key(run, node)}"
            yield Finding("dead layer", node.name, seen, f"network.{node.block}.layers", remedy)


def _is_in_head(run: Evidence, node: Node) -> bool:
    """Whether no weights come between it and an output."""
    model = run.experiment.model
    weighted = {x for x in model.nodes if model.weights.parameters([x])}
    return node in ancestors(
        [model.blocks[x] for x in model.outputs if x in model.blocks], weighted
    )


def _saturated_layer(run: Evidence) -> Iterator[Finding]:
    for node, health in run.network():
        if (health.saturated or 0) >= STUCK and not _is_in_head(run, node):
            seen = f"{percent(health.saturated or 0)} of the values of {node.name} are at a limit"
            remedy = f"layer_norm before {node.type} in {{}}, or a lower {_rate_key(run, node)}"
            yield Finding(
                "saturated layer", node.name, seen, f"network.{node.block}.layers", remedy
            )


def _saturated_head(run: Evidence) -> Iterator[Finding]:
    for node, health in run.network():
        squashed = _is_in_head(run, node) and not node.output.probabilities
        share = max(health.at_limit or 0, (health.saturated or 0) * squashed)
        if share >= STUCK:
            what = "values" if health.at_limit is None else "actions"
            seen = f"{percent(share)} of the {what} of {node.name} are at a limit"
            key, remedy = _rate_key(run, node), "a lower {}"
            if "action_penalty" in run.keys and health.at_limit is not None:
                key, remedy = "algorithm.action_penalty", f"a higher {{}}, or a lower {key}"
            yield Finding("saturated head", node.name, seen, key, remedy)


def _more_exploration(run: Evidence) -> tuple[str, str]:
    if isinstance(run.keys.get("ent_coef"), int | float | dict):
        return "algorithm.ent_coef", "a higher {}, or a lower algorithm.learning_rate"
    if "target_entropy" in run.keys:
        return "algorithm.target_entropy", "a higher {}"
    return "algorithm.learning_rate", "a lower {}"


def _collapsed_entropy(run: Evidence) -> Iterator[Finding]:
    heads = run.experiment.task.heads
    unmasked = [head.name for head in heads if not head.mask]  # A mask comes after the network.
    for node, health in run.network():
        sure = health.saturated or 0
        if node.output.probabilities and node.block in unmasked and sure >= STUCK:
            seen = f"{node.name} is sure of one action in {percent(sure)} of states"
            yield Finding("collapsed entropy", node.name, seen, *_more_exploration(run))
    entropy = filled(run.columns, "entropy")
    if all(x.discrete for x in heads) and entropy.size and entropy[-1] < LOW_ENTROPY * entropy[0]:
        seen = f"the policy's entropy fell from {number(entropy[0])} to {number(entropy[-1])}"
        yield Finding("collapsed entropy", None, seen, *_more_exploration(run))


def _deviation(run: Evidence) -> Iterator[Finding]:
    heads = [head for head in run.experiment.task.heads if not head.discrete]
    std, blocks = run.latest("std"), run.experiment.model.blocks
    if std is None or NARROW <= std <= WIDE or not heads or not all(x.bounded.all() for x in heads):
        return
    node = blocks.get(heads[0].std) or blocks.get(heads[0].name)
    seen = f"the actions' deviation is {number(std)}, where their range is ±1"
    key, remedy = _more_exploration(run)
    if not 2 * NARROW < math.exp(run.keys.get("log_std_init") or 0.0) < WIDE / 2:
        key, remedy = "algorithm.log_std_init", "{}: 0"
    elif std > WIDE:
        key, remedy = key if run.keys.get("ent_coef") else "algorithm.learning_rate", "a lower {}"
    problem = "collapsed deviation" if std < NARROW else "exploded deviation"
    yield Finding(problem, node.name if node else None, seen, key, remedy)


CAUSES: list[Check] = [_large_inputs, _large_rewards, _high_rate]
SYMPTOMS: list[Check] = [
    *(_diverging_values, _dead_layer, _saturated_layer),
    *(_deviation, _saturated_head, _collapsed_entropy),
]


def findings_of(run: Evidence) -> list[Finding]:
    """Each problem once, at the first node that has it. A cause is mended before its symptoms."""
    with np.errstate(all="ignore"):
        causes, symptoms = (
            [found for check in checks if (found := next(check(run), None))]
            for checks in (CAUSES, SYMPTOMS)
        )
    if causes:
        return causes + [replace(x, key=causes[0].key, remedy="") for x in symptoms]
    return symptoms
