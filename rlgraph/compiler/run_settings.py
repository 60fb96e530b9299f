"""The keys of a spec's `train` and `evaluate` sections."""

from typing import Any

from rlgraph.algorithms import Algorithm
from rlgraph.compiler.scoring_env import SCORING_ENV
from rlgraph.experience.clock import EPISODES, INTERVAL, schedule
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import (
    BOOLEAN,
    FRACTION,
    NAME,
    NUMBER,
    POSITIVE,
    Either,
    Key,
    ListOf,
    Record,
    Scalar,
    whole,
    word,
)

ENDLESS_CAP = 10_000  # where evaluation cuts an episode that has no time limit, at the earliest
INFO = "info."  # begins a metric that is read from the environment's `info`
FIT = "fit"  # the metric of a run with no environment
METRIC = Either(
    word("return", "reward_per_step"),
    Scalar("info.KEY", {"type": "string", "pattern": r"^info\..+"}),
)
SECONDS = Record({"seconds": Key(POSITIVE, "Seconds on the clock.")})
FINE_TUNE = Record(
    {
        "blocks": Key(
            ListOf(NAME, "a list of blocks"),
            "The only ones to take; by default a clone's policy.",
            None,
        ),
        "after": Key(
            whole(0), "Steps for which they stay as they are; by default the algorithm's.", None
        ),
        "pace": Key(
            schedule(FRACTION),
            "The share of each update that they then keep; by default the algorithm's.",
            None,
        ),
        "reach": Key(
            schedule(POSITIVE),
            "Off-policy: how far a critic usually draws a continuous action from that policy's.",
            None,
        ),
    }
)
TRAIN = Record(
    {
        "steps": Key(whole(), "The budget, summed over copies; by default the algorithm's.", None),
        "episodes": Key(whole(), "The budget in episodes.", None, excludes="steps"),
        "updates": Key(
            whole(),
            "The budget of `bc` and `iql`, whose steps are updates.",
            None,
            excludes="steps",
        ),
        "seed": Key(whole(0, 2**64), "Seeds every random stream.", 0),
        "checkpoint_every": Key(
            Either(whole(), EPISODES, SECONDS), "How often to save the whole run.", {"seconds": 60}
        ),
        "log_every": Key(
            INTERVAL,
            "How often `metrics.csv` gets a row; by default every 1,000 steps, and from a "
            "million steps on, 900 times for each tenfold.",
            None,
        ),
        "log_info": Key(
            ListOf(NAME, "a list of keys", 0, 1000),
            "Numeric `info` keys to average in each row.",
            [],
        ),
        "tensorboard": Key(BOOLEAN, "Also write the metrics for TensorBoard.", False),
        "threads": Key(
            whole(1, 64),
            "Threads for wide layers; each needs an idle core. Results do not depend on it.",
            1,
        ),
        "precision": Key(
            word("float32", "bfloat16"),
            "Of the inner layers' products in an update; by default `float32`.",
            None,
        ),
        "init_from": Key(NAME, "A run or checkpoint whose weights to start from, by block.", None),
        "fine_tune": Key(
            Either(FINE_TUNE, BOOLEAN),
            "Protects the policy of `init_from` from new critics; by default if it is a clone.",
            None,
        ),
    }
)
EVALUATE = Record(
    {
        "every": Key(
            INTERVAL,
            "How often to score the policy; by default every 10,000 steps, but seldom enough "
            "to take about a fifth of all steps at most.",
            None,
        ),
        "episodes": Key(
            whole(1, 10**6),
            "The episodes of each evaluation; by default from 1 long one to 100 short ones, "
            "or 20 if `every` is given.",
            None,
        ),
        "sample": Key(BOOLEAN, "Sample actions instead of taking the likeliest.", False),
        "max_steps": Key(
            whole(), "Cuts a longer episode; by default only one that does not seem to end.", None
        ),
        "metric": Key(
            METRIC,
            "The score; by default `return`, or `reward_per_step` for an endless task or an "
            "average-reward agent. `info.KEY` is that value at each episode's last step.",
            None,
        ),
        "stop_at": Key(NUMBER, "End the run once the score is at least this.", None),
        "env": Key(
            SCORING_ENV,
            "Keys of `env` that differ when scoring. `kwargs` changes only the arguments given.",
            None,
        ),
    }
)


def complete_evaluation(
    spec: dict[str, Any], algorithm: Algorithm, faults: Faults, time_limit: int | None
) -> None:
    if spec["evaluate"]:
        spec["evaluate"] = evaluation_settings(spec["evaluate"], spec, faults, time_limit)
        if spec["evaluate"]["sample"] and not algorithm.stochastic:
            faults.add(("evaluate", "sample"), "this algorithm's policy does not sample; remove it")


def evaluation_settings(
    settings: Any, spec: dict[str, Any], faults: Faults, time_limit: int | None = None
) -> dict[str, Any]:
    if settings is True:
        settings = EVALUATE.resolve(faults.root.holding({}), ("evaluate",), faults)
    return settings | {"metric": settings["metric"] or _default_metric(settings, spec, time_limit)}


def _default_metric(
    settings: dict[str, Any], spec: dict[str, Any], time_limit: int | None
) -> str | None:
    """None while it depends on whether episodes end, which only playing them shows."""
    if not spec["env"]["id"]:
        return None
    if spec["algorithm"].get("average_reward_rate") is not None:
        return "reward_per_step"
    limited = time_limit or settings["max_steps"]
    has_goal = settings["stop_at"] is not None  # It needs its unit from the start.
    return "return" if limited or has_goal else None
