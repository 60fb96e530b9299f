"""Wheelly: the shipped spec, its variants and fixed policies, all scored on `find_label`."""

from statistics import median
from typing import Any

import gymnasium
import numpy as np

from rlgraph.envs.wheelly.robot import HALT, STRAIGHT

from ..markdown import number, numbers, table
from . import probes
from .entry import Baseline, Entry, Result
from .report import curves, score_table

ENV, SPEC = "rlgraph/Wheelly-v0", "specs/wheelly_td.yaml"
TURN_RIGHT = 27  # the move of 45° at no speed

ORIGINAL_FORM = {
    "algorithm.gamma": None,
    "algorithm.average_reward_rate": 5e-3,
    "algorithm.trace_decay": 0.5,
    "algorithm.ent_coef": 0,
    "algorithm.learning_rate.from": 2e-4,
    "algorithm.learning_rate.to": 1e-5,
    "network.layer0.layers.0.dense.dropout": 0.2,
    **{f"network.hidden{i}.layers.{j}.dense.dropout": 0.5 for i in range(3) for j in (0, 2)},
}
UNGRADED = {  # with settings tuned for it
    "env.kwargs.objective": "find_label",
    "env.copies": 1,
    "env.time_limit": None,
    "algorithm.learning_rate": {"from": 6e-4, "to": 1e-5, "over": 2_500_000},
    "algorithm.gamma": 0.8,
    "algorithm.trace_decay": 0.5,
    "algorithm.actor_weights": {"move": 0.4, "sensorAction": 0.4},
    "algorithm.ent_coef": {"from": 0.05, "to": 0.01, "over": 2_500_000},
    "train.steps": 2_500_000,
    "evaluate.every": 2_500_000,
    "evaluate.episodes": 40,
    "evaluate.env": None,
}
HALTING = UNGRADED | {
    "env.kwargs.objective": "halt",
    "evaluate.every": 10_000,
    "evaluate.episodes": 3,
    "evaluate.stop_at": 0.9,
}


def figures(episodes: list[probes.Episode]) -> dict[str, float]:
    return {
        "reward": float(np.mean([episode["reward"] for episode in episodes])),
        "blocked": float(np.mean([episode["blocked"] for episode in episodes])),
        "labelled": float(np.mean([episode["label"].any() for episode in episodes])),
    }


def behaviour(run: Any) -> dict[str, float]:
    return figures(probes.play(gymnasium.make(ENV), probes.trained_actor(run, sample=True)))


def baselines() -> dict[str, Any]:
    env = gymnasium.make(ENV)
    policies = {
        "random": probes.random_actor(env),
        "halting": probes.constant_actor({"move": HALT, "sensorAction": STRAIGHT}),
        "spinning": probes.constant_actor({"move": TURN_RIGHT, "sensorAction": STRAIGHT}),
    }
    return {name: figures(probes.play(env, start)) for name, start in policies.items()}


FINDERS = [
    Entry("wheelly_td", SPEC, title="`wheelly_td`", probe=behaviour),
    Entry("wheelly_original", SPEC, ORIGINAL_FORM, title="The original's form", probe=behaviour),
    Entry("wheelly_ungraded", SPEC, UNGRADED, title="Trained on `find_label`", probe=behaviour),
]
ENTRIES = [
    *FINDERS,
    Entry("wheelly_halt", SPEC, HALTING, title="The objective `halt`"),
    Baseline("wheelly_baselines", baselines),
]


def behaviour_row(result: Result) -> list[str]:
    blocked, labelled = ([100 * x for x in result.each(key)] for key in ("blocked", "labelled"))
    return [
        result.title,
        f"**{number(result.median())}**",
        f"**{number(median(blocked))}** ({numbers(blocked)})",
        f"**{median(labelled):.0f}** ({', '.join(f'{x:.0f}' for x in labelled)})",
    ]


def wheelly(results: dict[str, Any]) -> str:
    finders = [results[entry.name] for entry in FINDERS]
    runs = [*finders, results["wheelly_halt"], results["cartpole_td"]]
    rows = [behaviour_row(result) for result in finders] + [
        [name, number(x["reward"]), number(100 * x["blocked"]), f"{100 * x['labelled']:.0f}"]
        for name, x in results["wheelly_baselines"].items()
    ]
    header = [
        "Policy",
        "Reward per step",
        "Blocked steps, %",
        "Episodes with the label's reward, %",
    ]
    return f"""\
### Wheelly

The agent of Marco Marini's [Wheelly](https://github.com/m-marini/wheellyj) robot, on
[our model](environments.md#wheelly) of it, so there is no figure of the original's to compare with.
The preprocessors, layers and online TD(λ) updates are the original's. `wheelly_td` trains on the
graded objective `approach_label`, discounted and without dropout. Its score is the reward per step
of `find_label`, with sampled actions, over 2,000 steps in fresh arenas.

- **The original's form** trains on `approach_label` too, with Wheelly's average reward, dropout
  and λ, and no entropy bonus. It does not learn the task. It diverged with the spec's settings, so
  it has a fifth of their rate, and was not tuned further.
- **Trained on `find_label`** itself, the agent learns to explore, and not to stop at the label.
- **The objective `halt`** is both trained on and scored.
- **`cartpole_td`** is the same algorithm with bounded steps on CartPole-v1, with a budget of
  500,000 steps.

{score_table(runs)}

{curves(runs, "wheelly")}

In the first two panels, a line is the reward of `approach_label` in training's short episodes.
On `find_label`, beside fixed policies, of which halting and spinning keep the sonar straight:

{table(header, rows)}

The softmax after tanh keeps some randomness in both heads, so resting at the label earns at most
about 0.9 a step. The rest is lost in the search, and by resting just outside the rewarded range,
which the map's 0.2 m cells cannot always tell from inside it."""
