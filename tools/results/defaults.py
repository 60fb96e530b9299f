"""Two-line specs, on the tasks that the defaults were tuned on and on others."""

from functools import partial
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from ..markdown import number, numbers, table
from .entry import EPISODES, Baseline, Entry, Reference, Result, solved
from .report import paragraphs, score_table, shortfalls
from .zoo import PUBLISHED

DISCRETE = ("dqn", "a2c", "td_ac", "ppo")
CONTINUOUS = ("ddpg", "td3", "sac")
TUNED_ON = {
    **{("CartPole-v1", x): solved("CartPole-v1") for x in DISCRETE},
    **{("Pendulum-v1", x): Reference(PUBLISHED[f"pendulum_{x}"][0], "Zoo") for x in CONTINUOUS},
}
PERSISTENT = "dqn_persistent"  # the same two lines, and `persistence: 100`
# Every task that was tried, with its algorithms and how many seeds each ran on.
UNSEEN = {
    "Acrobot-v1": (DISCRETE, 3),
    "FrozenLake-v1": (DISCRETE, 3),
    "LunarLander-v3": (DISCRETE, 1),
    "MountainCar-v0": (DISCRETE, 5),
    "InvertedPendulum-v5": (CONTINUOUS, 3),
    "InvertedDoublePendulum-v5": (CONTINUOUS, 3),
    "Reacher-v5": (CONTINUOUS, 3),
    "MountainCarContinuous-v0": (CONTINUOUS, 5),
}


def name_of(task: str, player: str) -> str:
    return f"defaults_{task.partition('-')[0].lower()}_{player}"


def two_lines(task: str, algorithm: str, **options: Any) -> Entry:
    spec, title = {"env": task, "algorithm": algorithm}, f"`{algorithm}` on {task}"
    return Entry(name_of(task, algorithm), spec, title=title, **options)


def persistent(task: str, seeds: int) -> Entry:
    spec = {"env": task, "algorithm": {"type": "dqn", "persistence": 100}}
    return Entry(name_of(task, PERSISTENT), spec, seeds=range(seeds))


def untrained(task: str) -> dict[str, float]:
    """The scores of random actions and of always action 0, and Gymnasium's mark for solved."""
    with gymnasium.make(task) as env:
        space = env.action_space
        space.seed(0)
        zero = np.zeros(space.shape, space.dtype)[()]

        def play(act: Any, seed: int) -> float:
            env.reset(seed=seed)
            total, over = 0.0, False
            while not over:
                _, reward, terminated, truncated, _ = env.step(act())
                total, over = total + float(reward), terminated or truncated
            return total

        return {
            "random": fmean(play(space.sample, seed) for seed in range(EPISODES)),
            "constant": fmean(play(lambda: zero, seed) for seed in range(EPISODES)),
            "solved": env.spec.reward_threshold,
        }


ENTRIES = [
    *(two_lines(*pair, reference=reference) for pair, reference in TUNED_ON.items()),
    *(Baseline(name_of(task, "untrained"), partial(untrained, task)) for task in UNSEEN),
    *(two_lines(task, x, seeds=range(n)) for task, (names, n) in UNSEEN.items() for x in names),
    *(persistent(task, n) for task, (names, n) in UNSEEN.items() if "dqn" in names),
]

TUNED_TEXT = """\
## Defaults

Each run here is a spec of two lines, `env` and `algorithm`, with the algorithm's default budget.
The defaults were tuned on these two tasks."""

UNSEEN_TEXT = """\
### Other tasks

These are all the tasks that were tried. They had a part in three choices: the default `noise`,
`td3`'s `n_steps`, and leaving `dqn`'s `persistence` off. No other default was tuned on them.

An algorithm learns a task, shown in **bold**, if its
median is at least halfway from the better of two untrained policies to Gymnasium's
`reward_threshold` ("Solved"). One acts at random, and the other always takes action 0. Brackets
hold the scores of seeds 0, 1 and so on; a lone score is seed 0's."""


def learns(result: Result | None, marks: dict[str, float]) -> bool:
    halfway = (max(marks["random"], marks["constant"]) + marks["solved"]) / 2
    return result is not None and result.complete and result.median() >= halfway


def cell(result: Result | None, marks: dict[str, float]) -> str:
    if result is None:
        return "not run"
    bold = "**" if learns(result, marks) else ""
    each = f" ({numbers(result.each('score'))})" if len(result.runs) > 1 else ""
    return f"{bold}{number(result.median())}{bold}{each}"


def unseen_table(results: dict[str, Any], algorithms: tuple[str, ...]) -> str:
    rows, failures = [], []
    for task, (names, _) in UNSEEN.items():
        if names == algorithms and (marks := results.get(name_of(task, "untrained"))):
            runs = {x: results.get(name_of(task, x)) for x in algorithms}
            references = [number(marks[key]) for key in ("random", "constant", "solved")]
            rows.append([task, *references, *(cell(run, marks) for run in runs.values())])
            if failed := [f"`{x}`" for x, run in runs.items() if run and not learns(run, marks)]:
                failures.append(f"{task} by {', '.join(failed)}")
    header = ["Task", "Random", "Action 0", "Solved", *(f"`{x}`" for x in algorithms)]
    return paragraphs(table(header, rows), f"Not learned: {'; '.join(failures)}." * bool(failures))


def persistence_table(results: dict[str, Any]) -> str:
    rows = [
        [task, cell(result, results[name_of(task, "untrained")])]
        for task in UNSEEN
        if (result := results.get(name_of(task, PERSISTENT)))
    ]
    return table(["Task", "`dqn` with `persistence: 100`"], rows)


def section(results: dict[str, Any]) -> str:
    tuned = [x for x in results.values() if isinstance(x, Result) and x.entry.reference]
    unseen = [unseen_table(results, DISCRETE), persistence_table(results)]
    unseen.append(unseen_table(results, CONTINUOUS))
    return paragraphs(TUNED_TEXT, score_table(tuned), shortfalls(tuned), UNSEEN_TEXT, *unseen)
