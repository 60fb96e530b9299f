"""One spec on three of MuJoCo's bodies, against the Zoo's SAC after a million steps."""

from .entry import Entry, Reference, Result
from .report import curves, paragraphs, score_table, shortfalls

ZOO_SAC = {"HalfCheetah-v5": 9500, "Walker2d-v5": 3900, "Hopper-v5": 2300}
ENTRIES = [
    Entry(
        f"mujoco_{task.removesuffix('-v5').lower()}",
        "specs/mujoco.yaml",
        overrides={"env.id": task},
        seeds=range(3),
        reference=Reference(score, "Zoo"),
        title=task,
    )
    for task, score in ZOO_SAC.items()
]

TEXT = """\
## MuJoCo

`specs/mujoco.yaml` is one `sac` spec for every body, tuned for score per CPU minute on other seeds
than these, which are 0 to 2. The references are the Zoo's SAC after a million steps of the v3
tasks, rounded. Ours takes more steps than that, with one update for every 16, so it suits a
simulator and not a task whose steps are costly. For the time of the usual SAC, see `sac-cheetah`
on [the speed page](speed.md). The hopper's score swings all through training, so use its best
checkpoint and not its last."""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    return paragraphs(TEXT, score_table(found), shortfalls(found), curves(found, "mujoco"))
