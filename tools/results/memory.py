"""Tasks that need memory, each with its recurrent layer and without."""

from typing import Any

from rlgraph.spec import document

from .entry import ROOT, Entry, Reference, Result
from .report import curves, paragraphs, score_table, shortfalls

SEEDS = range(3)
SHORT = {"train.steps": 200_000, "evaluate.every": 50_000}
REFERENCES = {
    "cartpole_blind_ppo": Reference(500, "Zoo"),
    "pendulum_blind_sac": Reference(-218, "Zoo"),
    "cue_td": None,
    "repeat_previous_ppo": Reference(1, "POPGym"),
    "position_only_cartpole_ppo": Reference(1, "POPGym"),
    "repeat_previous_lru": None,
}


def without_memory(path: str) -> dict[str, Any]:
    spec = document.read(ROOT / path).plain()
    del spec["network"]["memory"]
    for key in ("sequence_length", "burn_in"):
        if key in spec["algorithm"]:
            del spec["algorithm"][key]
    return spec


def pair(name: str) -> list[Entry]:
    path = f"specs/{name}.yaml"
    plain = without_memory(path)
    budget = SHORT if "popgym" in plain.get("imports", ()) else {}
    return [
        Entry(name, path, seeds=SEEDS, reference=REFERENCES[name], title=f"`{name}`"),
        Entry(f"{name}_no_memory", plain, budget, SEEDS, title=f"`{name}` without memory"),
    ]


ENTRIES = [entry for name in REFERENCES for entry in pair(name)]

TEXT = f"""\
## Tasks that need memory

Each spec has a [recurrent layer](memory.md), was tuned on seeds from 100 up, and is trained here on
seeds 0 to 2. The row under it is the same spec without that layer, which on POPGym's tasks gets
{SHORT["train.steps"]:,} steps. Guessing scores 0.5 on the cue, and −0.5 on RepeatPrevious.

The Zoo's scores are those of its recurrent PPO, in 100,000 steps. POPGym's are those of its GRU and
LSTM, with a budget of 15 million. An action in RepeatPrevious changes nothing that follows, and its
specs make use of that with a low `gamma`."""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    with_memory = [x for x in found if x.entry.name in REFERENCES]
    return paragraphs(TEXT, score_table(found), shortfalls(found), curves(with_memory, "memory"))
