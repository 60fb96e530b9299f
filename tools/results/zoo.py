"""The tuned specs, against the scores that RL Baselines3 Zoo publishes."""

from .entry import Entry, Reference, Result
from .report import curves, paragraphs, score_table, shortfalls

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
    "hopper_ppo": (2410, 1_000_000),
}
ENTRIES = [
    Entry(
        name,
        f"specs/{name}.yaml",
        seeds=range(3 if name == "hopper_ppo" else 5),
        reference=Reference(score, "Zoo"),
        title=f"`{name}`",
    )
    for name, (score, _) in PUBLISHED.items()
]

TEXT = """\
## Tuned specs for Gymnasium's tasks

`rlgraph new NAME` copies any of these. The references and budgets are the scores and steps that
[RL Baselines3 Zoo](https://github.com/DLR-RM/rl-baselines3-zoo) publishes for Stable-Baselines3,
from single runs on older versions of the tasks. Its settings were the starting point for ours,
which were tuned on other seeds than those below. `hopper_ppo` has seeds 0 to 2.

Most specs stop once an evaluation is good enough, so these are not the best scores that the
budgets allow. Those evaluations' steps do not count towards a budget, and they also choose the
checkpoint that is scored."""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    budgets = {name: budget for name, (_, budget) in PUBLISHED.items()}
    return paragraphs(TEXT, score_table(found, budgets), shortfalls(found), curves(found, "zoo"))
