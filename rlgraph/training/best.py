"""The policy with the best evaluation so far, and its file."""

from dataclasses import dataclass
from pathlib import Path

from rlgraph.compiler.experiment import Experiment
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.training import checkpoint, state
from rlgraph.training.checkpoint import BEST, Checkpoint


@dataclass(frozen=True)
class Best:
    policy: Checkpoint | state.Arrays  # as a resumed run found it, or a copy of the weights
    score: float
    steps: int
    longest_episode: int = 0  # that was known to have ended when it was scored
    endless: bool = False  # whether it was scored as an endless task

    @classmethod
    def from_checkpoint(cls, stored: Checkpoint) -> "Best":
        if not stored.progress.keys() >= {"score", "steps"}:
            raise UsageError(f"{stored.path} is not a best policy of a run")
        return cls(stored, **stored.progress)

    def load_into(self, machine: Machine) -> None:
        if isinstance(self.policy, Checkpoint):
            state.load_policy(self.policy, machine)
        else:
            state.set_policy(self.policy, machine)

    def save(self, folder: Path, experiment: Experiment) -> None:
        progress = {name: value for name, value in vars(self).items() if name != "policy"}
        if isinstance(self.policy, Checkpoint):
            self.policy.rewrite(experiment, **progress)
        else:
            checkpoint.save(folder / BEST, experiment, self.policy, **progress)
