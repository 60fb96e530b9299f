"""docs/results.md: the method, then each section's own text."""

from . import defaults, goals, logs, memory, mujoco, pictures, plants, precision, systems, zoo
from .entry import DOCS, EPISODES, load

SECTIONS = [systems, plants, zoo, precision, mujoco, memory, pictures, goals, logs, defaults]
ENTRIES = {entry.name: entry for section in SECTIONS for entry in section.ENTRIES}

METHOD = f"""\
# Results

`python -m tools.results` trains everything on this page and rewrites it. `--only NAME…` picks
entries to measure, `--jobs N` runs several at once, and `--page` rewrites the page from the files
in [data/results](data/results). A seed is trained again when a setting that bears on its result
has changed, or with `--force`, which a change of the code needs.

- **Scores.** Unless stated, each spec is trained on seeds 0 to 4. Its best checkpoint is scored
  on {EPISODES} episodes that neither training nor the choice of checkpoint saw, on Gymnasium's own
  class where there is one. ± is the median standard error.
- **References** are others' figures: the original system's, the Zoo's, or Gymnasium's
  `reward_threshold`, at which a task counts as solved. A seed is below its reference if it falls
  short by more than two standard errors.
- **Steps** are the median over seeds. A spec with `evaluate.stop_at` may end before its budget.
- **Time** is the median CPU time of `rlgraph.train`, with its evaluations, among other
  work on a two-core AMD EPYC virtual machine.
- **Curves** have a colour for each seed. Lines are the training score, exploration included, dots
  are evaluations, and the dashed line is the reference."""


def write_page() -> None:
    parts = [section.section(load(section.ENTRIES)).strip() for section in SECTIONS]
    (DOCS / "results.md").write_text("\n\n".join([METHOD, *parts]) + "\n", encoding="utf-8")
