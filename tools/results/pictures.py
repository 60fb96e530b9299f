"""The specs that learn from pictures, on other packages' own environments."""

from .entry import Entry, Reference, Result
from .report import curves, paragraphs, score_table, shortfalls

MINATAR_DQN = {"breakout": 10, "space_invaders": 44, "freeway": 50}
HALF_AS_LONG = {"train.steps": 1_000_000}
MINIGRID_ZOO = {
    "minigrid_door_key_ppo": (0.96, 100_000),
    "minigrid_four_rooms_ppo": (0.57, 5_000_000),
}
BUDGETS = {
    **{f"minatar_{game}": 5_000_000 for game in MINATAR_DQN},
    **{name: steps for name, (_, steps) in MINIGRID_ZOO.items()},
}
ENTRIES = [
    *(
        Entry(
            f"minatar_{game}",
            "specs/minatar_dqn.yaml",
            overrides={"env.kwargs.game": game} | ({} if game == "breakout" else HALF_AS_LONG),
            seeds=range(3),
            reference=Reference(score, "MinAtar's DQN"),
            title=f"`minatar_dqn` on {game}",
        )
        for game, score in MINATAR_DQN.items()
    ),
    *(
        Entry(
            name,
            f"specs/{name}.yaml",
            seeds=range(3),
            reference=Reference(score, "Zoo"),
            title=f"`{name}`",
        )
        for name, (score, _) in MINIGRID_ZOO.items()
    ),
]

TEXT = """\
## Pictures

These specs read [pictures](pictures.md) from MinAtar's and MiniGrid's own observations, with no
wrapper. They have seeds 0 to 2, and were tuned on others. Steps are shown beside the reference's
budget. The three games have the same settings, but two are stopped at half of the spec's steps.
MinAtar's references are approximate scores in training, with exploration; ours are greedy, in
episodes of at most 5,000 steps."""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    table = score_table(found, BUDGETS)
    return paragraphs(TEXT, table, shortfalls(found), curves(found, "pictures"))
