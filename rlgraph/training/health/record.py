"""A run's health: its nodes' numbers, whether it has learned, and if not, why."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.training.health.diagnosis import Evidence, Finding, findings_of
from rlgraph.training.health.measure import Arrays, NodeHealth, measure
from rlgraph.training.health.outcome import Columns, Outcome


@dataclass
class Health:
    steps: int
    updates: int
    rows: int  # of the sample
    outcome: Outcome
    nodes: dict[str, NodeHealth]
    impossible: list[str]  # the nodes whose values are beyond what the rewards allow
    findings: list[Finding]

    def to_json(self) -> str:
        """As Python writes it, with NaN and Infinity."""
        return json.dumps(asdict(self) | {"outcome": self.outcome.name}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: bytes) -> "Health":
        data = json.loads(text)
        data["outcome"] = Outcome[data["outcome"]]
        data["nodes"] = {name: NodeHealth(**x) for name, x in data["nodes"].items()}
        data["findings"] = [Finding(**x) for x in data["findings"]]
        return cls(**data)


def examine(
    experiment: Experiment,
    arrays: Arrays,
    *,
    sample: Arrays,
    columns: Columns,
    outcome: Outcome,
    steps: int,
) -> Health:
    nodes, sampled = measure(experiment, arrays, sample), sample.get("reward", np.zeros(0))
    rewards = np.append(arrays.get("replay/reward", ()), sampled)
    run = Evidence(experiment, nodes, arrays, columns, rewards, outcome is Outcome.diverged)
    impossible = [name for name, x in nodes.items() if run.is_impossible(x.value)]
    updates = int(arrays.get("clock/updates", 0))
    explained = run.diverged or (outcome.is_bad and updates > 0)
    findings = findings_of(run) if explained else []
    return Health(steps, updates, len(sampled), outcome, nodes, impossible, findings)
