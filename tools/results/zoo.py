"""The tuned specs, against the scores that RL Baselines3 Zoo publishes."""

from .entry import Entry, Result
from .report import curves, number, numbers, table, verdict

# By spec, the Zoo's score and budget of steps.
PUBLISHED = {
    "cartpole_dqn": (500, 50_000),
    "cartpole_ppo": (500, 100_000),
    "acrobot_dqn": (-77, 100_000),
    "acrobot_a2c": (-83, 500_000),
    "acrobot_ppo": (-74, 1_000_000),
    "mountain_car_dqn": (-101, 120_000),
    "mountain_car_ppo": (-110, 1_000_000),
    "pendulum_ddpg": (-152, 20_000),
    "pendulum_td3": (-152, 20_000),
    "pendulum_sac": (-157, 20_000),
    "pendulum_ppo": (-172, 100_000),
    "mountain_car_continuous_ddpg": (93, 300_000),
    "lunar_lander_a2c": (156, 200_000),
    "lunar_lander_ppo": (242, 1_000_000),
    "lunar_lander_continuous_sac": (260, 500_000),
    "lunar_lander_continuous_ppo": (271, 1_000_000),
}
HOPPER = Entry("hopper_ppo", "specs/hopper_ppo.yaml", seeds=range(3), goal=2400)
BUDGETS = {name: budget for name, (_, budget) in PUBLISHED.items()} | {HOPPER.name: 1_000_000}

ENTRIES = [
    *(Entry(name, f"specs/{name}.yaml", goal=score) for name, (score, _) in PUBLISHED.items()),
    HOPPER,
]

TEXT = """\
## Tuned specs for Gymnasium's tasks

`rlgraph new NAME` copies any of these. The goals and budgets are the scores and steps that
[RL Baselines3 Zoo](https://github.com/DLR-RM/rl-baselines3-zoo) publishes for Stable-Baselines3,
and its settings were the starting point for ours, which were tuned on other seeds than those
below. Its scores are single runs on older versions of the tasks, so a median within two standard
errors of one counts, and is marked. The goal for Hopper-v5 is this project's own, on seeds 0 to 2.

Most specs stop once an evaluation is good enough, so these are not the best scores that the
budgets allow. Those evaluations' steps do not count towards a budget, and they also choose the
checkpoint that is scored."""


def outcome(result: Result) -> str:
    if not result.complete:
        return "**seeds missing**"
    if max(result.each("steps")) > BUDGETS[result.entry.name]:
        return "**over budget**"
    shortfall = result.entry.goal - result.median()
    if result.entry.name in PUBLISHED and 0 < shortfall <= 2 * result.median("error"):
        return "within two errors"
    return verdict(shortfall <= 0)


def row(result: Result) -> list[str]:
    return [
        f"`{result.entry.name}`",
        f"**{number(result.median())}** ± {number(result.median('error'))}",
        f"{result.entry.goal:,}: {outcome(result)}".replace("-", "−"),
        numbers(result.each("score")),
        f"{number(result.median('steps'))} of {BUDGETS[result.entry.name]:,}",
        number(result.median("wall_seconds")),
    ]


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    header = ["Spec", "Median", "Goal", "Each seed", "Steps", "Seconds"]
    return "\n\n".join([TEXT, table(header, map(row, found)), curves(found, "zoo")])
