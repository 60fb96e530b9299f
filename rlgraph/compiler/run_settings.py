"""The keys of a spec's `train` and `evaluate` sections."""

from typing import Any

from rlgraph.algorithms import Algorithm
from rlgraph.experience.clock import EPISODES, INTERVAL
from rlgraph.spec.faults import Faults
from rlgraph.spec.kinds import (
    BOOLEAN,
    NAME,
    NUMBER,
    POSITIVE,
    Either,
    Key,
    ListOf,
    Record,
    whole,
    word,
)

ENDLESS_CAP = 10_000  # where evaluation cuts an episode that has no time limit
SECONDS = Record({"seconds": Key(POSITIVE, "Seconds on the clock.")})
TRAIN = Record(
    {
        "steps": Key(whole(), "The budget, summed over copies; by default the algorithm's.", None),
        "episodes": Key(whole(), "The budget in episodes.", None, excludes="steps"),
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
        "threads": Key(whole(1, 64), "Threads for wide layers. Results do not depend on it.", 1),
        "init_from": Key(NAME, "A run or checkpoint whose weights to start from, by block.", None),
    }
)
EVALUATE = Record(
    {
        "every": Key(INTERVAL, "How often to score the policy.", 10_000),
        "episodes": Key(whole(1, 10**6), "The episodes of each evaluation.", 20),
        "sample": Key(BOOLEAN, "Sample actions instead of taking the likeliest.", False),
        "max_steps": Key(
            whole(),
            f"Cuts a longer episode; by default {ENDLESS_CAP:,} if there is no time limit.",
            None,
        ),
        "metric": Key(
            word("return", "reward_per_step"),
            "The score; by default `return`, or for an average-reward agent `reward_per_step`.",
            None,
        ),
        "stop_at": Key(NUMBER, "End the run once the score is at least this.", None),
    }
)


def complete_evaluation(spec: dict[str, Any], algorithm: Algorithm, faults: Faults) -> None:
    if spec["evaluate"]:
        spec["evaluate"] = evaluation_settings(spec["evaluate"], spec, faults)
        if spec["evaluate"]["sample"] and not algorithm.stochastic:
            faults.add(("evaluate", "sample"), "this algorithm's policy does not sample; remove it")


def evaluation_settings(settings: Any, spec: dict[str, Any], faults: Faults) -> dict[str, Any]:
    if settings is True:
        settings = EVALUATE.resolve(faults.root.holding({}), ("evaluate",), faults)
    average = spec["algorithm"].get("average_reward_rate") is not None
    return {
        **settings,
        "metric": settings["metric"] or ("reward_per_step" if average else "return"),
    }
