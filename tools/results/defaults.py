"""Two-line specs, on the tasks that the defaults were tuned on and on others."""

from functools import partial
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from .entry import EPISODES, Baseline, Entry, Result
from .report import number, numbers, table, verdict

DISCRETE = ("dqn", "a2c", "td_ac", "ppo")
CONTINUOUS = ("ddpg", "td3", "sac")
# By task, the algorithms and the score that every seed must reach.
TUNED_ON = {"CartPole-v1": (DISCRETE, 475), "Pendulum-v1": (CONTINUOUS, -200)}
# Every task that was tried, with its algorithms and how many seeds each ran on.
UNSEEN = {
    "Acrobot-v1": (DISCRETE, 3),
    "FrozenLake-v1": (DISCRETE, 3),
    "LunarLander-v3": (DISCRETE, 1),
    "MountainCar-v0": (DISCRETE, 3),
    "InvertedPendulum-v5": (CONTINUOUS, 3),
    "InvertedDoublePendulum-v5": (CONTINUOUS, 3),
    "Reacher-v5": (CONTINUOUS, 3),
    "MountainCarContinuous-v0": (CONTINUOUS, 3),
}
TASKS_TO_LEARN = 3


def name_of(task: str, player: str) -> str:
    return f"defaults_{task.partition('-')[0].lower()}_{player}"


def two_lines(task: str, algorithm: str, **options: Any) -> Entry:
    return Entry(name_of(task, algorithm), {"env": task, "algorithm": algorithm}, **options)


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
    *(two_lines(task, x, goal=goal) for task, (names, goal) in TUNED_ON.items() for x in names),
    *(Baseline(name_of(task, "untrained"), partial(untrained, task)) for task in UNSEEN),
    *(two_lines(task, x, seeds=range(n)) for task, (names, n) in UNSEEN.items() for x in names),
]

TUNED_TEXT = """\
## Defaults

Each run here is a spec of two lines, `env` and `algorithm`, with the algorithm's default budget.
The defaults were tuned on two tasks, where the goal holds for every seed."""

UNSEEN_TEXT = """\
### Tasks that the defaults were not tuned on

These are all the tasks that were tried. The rule was fixed before the runs: an algorithm clearly
learns a task, shown in **bold**, if its median is at least halfway from the better of two untrained
policies to Gymnasium's `reward_threshold` ("Solved"). One acts at random, and the other always
takes action 0. Brackets hold the scores of seeds 0, 1 and so on; a lone score is seed 0's."""


def tuned_row(result: Result) -> list[str]:
    entry = result.entry
    met = verdict(min(result.each("score")) >= entry.goal)
    return [
        f"`{entry.spec['algorithm']}`",
        entry.spec["env"],
        numbers(result.each("score")),
        f"{number(entry.goal)}: {met if result.complete else '**seeds missing**'}",
        number(result.median("steps")),
        number(result.median("wall_seconds")),
    ]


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
    rows, learned = [], dict.fromkeys(algorithms, 0)
    for task, (names, _) in UNSEEN.items():
        if names == algorithms and (marks := results.get(name_of(task, "untrained"))):
            runs = {x: results.get(name_of(task, x)) for x in algorithms}
            references = [number(marks[key]) for key in ("random", "constant", "solved")]
            rows.append([task, *references, *(cell(run, marks) for run in runs.values())])
            for algorithm, run in runs.items():
                learned[algorithm] += learns(run, marks)
    counts = [f"{count}: {verdict(count >= TASKS_TO_LEARN)}" for count in learned.values()]
    rows.append([f"Tasks learned (goal: {TASKS_TO_LEARN})", "", "", "", *counts])
    return table(["Task", "Random", "Action 0", "Solved", *(f"`{x}`" for x in algorithms)], rows)


def section(results: dict[str, Any]) -> str:
    tuned = [x for x in results.values() if isinstance(x, Result) and x.entry.goal is not None]
    header = ["Algorithm", "Task", "Each seed", "Goal", "Steps", "Seconds"]
    unseen = [unseen_table(results, algorithms) for algorithms in (DISCRETE, CONTINUOUS)]
    return "\n\n".join([TUNED_TEXT, table(header, map(tuned_row, tuned)), UNSEEN_TEXT, *unseen])
