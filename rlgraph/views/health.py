"""The network of a run, with what each node is doing in it."""

import math
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from rlgraph.compiler.experiment import Experiment
from rlgraph.model.node import Node
from rlgraph.training.folder import METRICS
from rlgraph.training.health.diagnosis import LARGE_INPUT, STUCK, number, percent
from rlgraph.training.health.measure import first_weights
from rlgraph.training.health.outcome import Outcome
from rlgraph.training.health.record import Health
from rlgraph.training.health.stored import health_of
from rlgraph.views.architecture import kind_and_size, network_of
from rlgraph.views.drawing import Box, Drawing, Role
from rlgraph.views.runs import SavedRun
from rlgraph.views.text import visible

NOTABLE = 0.6  # Half of a ReLU layer's units are often dead, to no harm.
GROWN, HUGE = 10.0, 1e6  # a factor of the first weights, and a size that no number should have
WIDTH = 72  # of the heading, in characters
FINE, WARNING, TROUBLE = LEVELS = Role.fine, Role.warning, Role.trouble


def health_view(run: str | os.PathLike) -> Drawing:
    columns = SavedRun(Path(run)).columns if Path(run, METRICS).is_file() else {}
    experiment, health = health_of(run, columns)
    network = network_of(experiment.model, lambda node: _box(node, health, experiment))
    return Drawing(network.boxes, network.arrows, _heading(health), _legend(health))


def _heading(health: Health) -> Box:
    outcome, notes = health.outcome, [visible(x.message) for x in health.findings]
    if notes or outcome is Outcome.diverged:
        role = TROUBLE
    elif outcome.is_bad:
        role, notes = WARNING, ["These numbers show no reason. It may need more steps."]
    else:
        role = FINE if outcome is Outcome.learned else Role.plain
    if not health.rows:
        notes.append("The checkpoint holds no steps, so the outputs are unknown.")
    lines = (line for note in notes for line in textwrap.wrap(note, WIDTH, break_on_hyphens=False))
    return Box(f"At step {health.steps:,}, {outcome}", tuple(lines), role)


def _legend(health: Health) -> Box:
    title = "Green is fine, amber is worth a look, red is trouble"
    if health.outcome is Outcome.learned:
        title = "Green is fine; amber is worth a look, but did not stop the run"
    shares = (
        f"A dead unit gives nothing in any of {health.rows} sampled steps.",
        "A saturated value is at its limit, where it hardly learns.",
    )
    sizes = "Outputs, weights and gradients: their typical size (root mean square)."
    return Box(title, (*(shares if health.rows else ()), sizes), Role.plain)


def _box(node: Node, health: Health, experiment: Experiment) -> Box:
    own, remarks = health.nodes[node.name], list(_remarks(node, health, experiment))
    sizes = {"outputs": own.output, "weights": own.weights, "gradient": own.gradient}
    known = ", ".join(f"{name} {number(x)}" for name, x in sizes.items() if x is not None)
    role = max((level for level, _ in remarks), key=LEVELS.index, default=FINE)
    if any(node.name == x.node for x in health.findings):
        role = TROUBLE
    elif role is TROUBLE and health.outcome is Outcome.learned:
        role = WARNING
    elif role is FINE and (node.stage != "network" or own.output is None):
        role = Role.plain
    calm = [text for level, text in remarks if level is FINE]
    return Box(
        title=visible(node.name),
        details=tuple(filter(None, (", ".join([kind_and_size(node), *calm]), known))),
        role=role,
        alerts=tuple(text for level, text in remarks if level is not FINE),
    )


def _remarks(node: Node, health: Health, experiment: Experiment) -> Iterator[tuple[Role, str]]:
    own = health.nodes[node.name]
    if not all(math.isfinite(x or 0) for x in (own.output, own.weights, own.gradient)):
        yield TROUBLE, "diverged"
        return
    shares = {"dead": own.dead, "saturated": own.saturated, "of actions at a limit": own.at_limit}
    if own.at_limit == own.saturated:  # A head that ends in tanh would say it twice.
        del shares["of actions at a limit"]
    for word, share in shares.items():
        if share is not None:
            yield LEVELS[(share >= NOTABLE) + (share >= STUCK)], f"{percent(share)} {word}"
    if own.value is not None and node.name in health.impossible:
        yield TROUBLE, f"expects {number(own.value)}, beyond the rewards"
    if max(own.weights or 0, own.output or 0) > HUGE and node.stage == "network":
        yield TROUBLE, "huge numbers"
    elif own.weights and own.weights > 1:  # A head often starts near 0, and is meant to grow.
        growth = own.weights / (first_weights(experiment, [node]) or math.inf)
        if growth > GROWN:
            yield WARNING, f"weights grew {number(growth)}×"
    if own.gradient == 0 and health.updates:
        yield WARNING, "no gradient"
    if node.stage != "network" and (own.output or 0) > LARGE_INPUT and not node.output.categorical:
        yield WARNING, "large inputs"
    for finding in health.findings:
        if finding.node == node.name and finding.problem.endswith("deviation"):
            yield TROUBLE, finding.problem
