"""Some tuned specs again, with `train.precision: bfloat16`."""

from dataclasses import replace

from ..markdown import number, numbers, table
from . import zoo
from .entry import Result, load
from .report import paragraphs

SPECS = ("cartpole_ppo", "pendulum_ppo", "pendulum_ddpg", "pendulum_td3", "pendulum_sac")
IN_FLOAT32 = [entry for entry in zoo.ENTRIES if entry.name in SPECS]
ENTRIES = [
    replace(entry, name=f"{entry.name}_bfloat16", overrides={"train.precision": "bfloat16"})
    for entry in IN_FLOAT32
]

TEXT = """\
### In bfloat16

The same specs and seeds with [`train.precision: bfloat16`](usage.md#bfloat16). On a CPU without
the instruction, the tool has the engine emulate it, so no time is given."""


def section(results: dict[str, Result]) -> str:
    def row(full: Result, reduced: Result) -> list[str]:
        medians = number(full.median()), f"**{number(reduced.median())}**"
        return [full.title, *medians, numbers(reduced.each("score"))]

    pairs = zip(load(IN_FLOAT32).values(), results.values(), strict=False)
    header = ["Run", "Median in float32", "In bfloat16", "Each seed in bfloat16"]
    return paragraphs(TEXT, table(header, (row(*pair) for pair in pairs)))
