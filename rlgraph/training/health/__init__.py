"""The diagnosis of a run as it ends. `stored` gives the same for a run's folder."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from rlgraph.errors import RunError
from rlgraph.training import state
from rlgraph.training.files import write_text
from rlgraph.training.folder import DIVERGENCE
from rlgraph.training.health.measure import kept_sample
from rlgraph.training.health.outcome import Columns, Outcome, outcome_of
from rlgraph.training.health.record import Health, examine

if TYPE_CHECKING:
    from rlgraph.training.trainer import Trainer

GENERAL_ADVICE = "Lower learning_rate, or scale the observations and rewards."


def diagnose(trainer: Trainer) -> list[dict[str, Any]]:
    """The findings for summary.json. The network of a run that has learned is not even examined."""
    outcome = outcome_of(trainer.experiment, _columns(trainer))
    if not outcome.is_bad:
        return []
    return [
        {"problem": x.problem, "node": x.node, "key": x.key, "message": x.message}
        for x in _examine(trainer, outcome).findings
    ]


def explain_divergence(trainer: Trainer) -> str:
    """Advice for its error. The numbers go to the folder, as no checkpoint may hold this state."""
    health = _examine(trainer, Outcome.diverged)
    if trainer.folder:
        with suppress(RunError):  # The divergence is the error to report.
            write_text(trainer.folder / DIVERGENCE, health.to_json())
    return "\n".join(finding.message for finding in health.findings) or GENERAL_ADVICE


def _columns(trainer: Trainer) -> Columns:
    return {name: np.array(column) for name, column in trainer.metrics.columns.items()}


def _examine(trainer: Trainer, outcome: Outcome) -> Health:
    arrays = state.in_use(trainer.machine, trainer.machine.arrays)
    return examine(
        trainer.experiment,
        arrays,
        sample=kept_sample(arrays),
        columns=_columns(trainer),
        outcome=outcome,
        steps=trainer.now()["steps"],
    )
