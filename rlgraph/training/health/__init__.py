"""The diagnosis of a run as it ends. `stored` gives the same for a run's folder."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from rlgraph.errors import RunError, UsageError
from rlgraph.training import state
from rlgraph.training.files import write_text
from rlgraph.training.folder import DIVERGENCE
from rlgraph.training.health.diagnosis import Finding
from rlgraph.training.health.measure import kept_sample
from rlgraph.training.health.outcome import Columns, Outcome, outcome_of
from rlgraph.training.health.record import examine

if TYPE_CHECKING:
    from rlgraph.training.trainer import Trainer

log = logging.getLogger("rlgraph")

GENERAL_ADVICE = "Lower learning_rate, or scale the observations and rewards."


def diagnose(trainer: Trainer) -> list[dict[str, Any]]:
    """The findings for summary.json. The network of a run that has learned is not even examined."""
    outcome = outcome_of(trainer.experiment, _columns(trainer))
    if not outcome.is_bad:
        return []
    return [
        {"problem": x.problem, "node": x.node, "key": x.key, "message": x.message}
        for x in _findings(trainer, outcome)
    ]


def explain_divergence(trainer: Trainer) -> str:
    """Advice for its error. The numbers go to the folder, as no checkpoint may hold this state."""
    return "\n".join(x.message for x in _findings(trainer, Outcome.diverged)) or GENERAL_ADVICE


def _columns(trainer: Trainer) -> Columns:
    return {name: np.array(column) for name, column in trainer.metrics.columns.items()}


def _findings(trainer: Trainer, outcome: Outcome) -> list[Finding]:
    arrays = state.in_use(trainer.machine, trainer.machine.arrays)
    try:
        health = examine(
            trainer.experiment,
            arrays,
            sample=kept_sample(arrays),
            columns=_columns(trainer),
            outcome=outcome,
            steps=trainer.now()["steps"],
        )
    except UsageError as error:  # A mistake in a layer's `dead` must not cost the run its summary.
        log.warning(f"The run has no diagnosis: {error}")
        return []
    if outcome is Outcome.diverged and trainer.folder:
        with suppress(RunError):  # The divergence is the error to report.
            write_text(trainer.folder / DIVERGENCE, health.to_json())
    return health.findings
