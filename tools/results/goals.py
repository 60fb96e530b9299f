"""Goal tasks with a sparse reward, each with hindsight and without."""

from ..small_runs import OUTSIDE_PACKAGES
from .entry import Entry, Result
from .report import curves, paragraphs, score_table

# Hindsight turns the scaling of rewards off, so the control does too.
WITHOUT = {"algorithm.hindsight": None, "algorithm.normalize_reward": False}


def pair(name: str, package: str) -> list[Entry]:
    path, control = f"specs/{name}.yaml", f"`{name}` without hindsight"
    return [
        Entry(name, path, title=f"`{name}`", package=package),
        Entry(f"{name}_no_hindsight", path, WITHOUT, range(3), title=control, package=package),
    ]


ENTRIES = [entry for name, package in OUTSIDE_PACKAGES.items() for entry in pair(name, package)]

TEXT = """\
## Goals with a sparse reward

The score is the share of episodes that end at the goal. Both specs use
[hindsight](algorithms.md#hindsight), and were tuned on seeds from 100 up. The row under each is the
same spec without it, on seeds 0 to 2. Bit flipping needs hindsight. FetchReach does not: the arm
meets its goal by chance often enough, and hindsight only shortens the run.

The environments are Stable-Baselines3's `BitFlippingEnv` and the FetchReach-v4 of
gymnasium-robotics 1.4.2. No extra installs them, and their entries are skipped where they are
missing. In a virtual environment of its own:

    pip install . stable-baselines3 gymnasium-robotics mujoco==3.3.7"""


def section(results: dict[str, Result]) -> str:
    found = list(results.values())
    return paragraphs(TEXT, score_table(found), curves(found, "goals"))
