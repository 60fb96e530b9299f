"""The specs that learn from pictures, on other packages' own environments."""

from .entry import Entry, Reference, Result
from .report import curves, paragraphs, score_table, shortfalls

BUDGETS = {"minigrid_door_key_ppo": 100_000}
ENTRIES = [
    Entry(
        "minigrid_door_key_ppo",
        "specs/minigrid_door_key_ppo.yaml",
        seeds=range(3),
        reference=Reference(0.96, "Zoo"),
        title="`minigrid_door_key_ppo`",
    ),
]

TEXT = """\
## Pictures

`minigrid_door_key_ppo` reads MiniGrid-DoorKey-5x5-v0's own observation, with no wrapper, through
the [default encoder](pictures.md). It has seeds 0 to 2, and was tuned on others."""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    table = score_table(found, BUDGETS)
    return paragraphs(TEXT, table, shortfalls(found), curves(found, "pictures"))
