"""A run's plant, and what a controller for it may know."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment
from rlgraph.envs.chain import chain_of
from rlgraph.envs.compiled import is_built_in
from rlgraph.envs.factory import TRANSPARENT
from rlgraph.envs.plants import reading
from rlgraph.envs.plants.plant import LinearModel, Plant
from rlgraph.errors import UsageError

Array = np.ndarray


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    plant: Plant  # closed, so only for its facts and its variants

    @classmethod
    def of(cls, experiment: Experiment) -> "Setup":
        settings = experiment.spec["env"]
        with experiment.environment.make() as env:
            plant = env.unwrapped
        if not isinstance(plant, Plant):
            raise UsageError(
                f"a step response needs a plant, and {settings['id']} is none: that is "
                "rlgraph/StateSpace-v0, rlgraph/DCMotor-v0 or rlgraph/FMU-v0. For an episode of "
                "any other environment, use `rlgraph plot`"
            )
        if settings["wrappers"] or not all(map(_is_plain, chain_of(env))):
            raise UsageError(
                "a wrapper, or a subclass's own step, may change the plant's signals, so its "
                'responses cannot be measured. If env.wrappers do not, add --set "env.wrappers=[]"'
            )
        return cls(experiment, plant)

    @property
    def model(self) -> LinearModel:
        assert self.plant.model is not None, "an FMU has no matrices"
        return self.plant.model

    @property
    def steps(self) -> int:
        """Of an episode."""
        return int(self.experiment.interface.time_limit or self.plant.horizon)

    @cached_property
    def is_compiled(self) -> bool:
        return self.experiment.environment.compiled(self.plant) is not None

    @cached_property
    def limits(self) -> Array:
        """Rows of the least and the greatest input that the policy can apply."""
        (head,) = self.experiment.task.heads
        return np.clip(self.plant.input_limits, head.low, head.high)

    @property
    def input_span(self) -> Array:
        return self.limits[1] - self.limits[0]

    @cached_property
    def initial_state(self) -> Any:
        """The middle of its range; but off the middle if there is no target to move to."""
        start = self.plant.arguments["initial_state"]
        if not isinstance(start, Mapping):
            return start
        low, high = reading.interval("initial_state", start["random"], len(self.plant.names.states))
        return low + (high - low) * (0.5 if self.plant.target_range.any() else 0.75)

    @cached_property
    def initial_output(self) -> Array:
        with self.variant() as plant:
            plant.reset(seed=0)
        return plant.state[plant.signal("output")]

    @cached_property
    def error_weights(self) -> Array:
        """In the reward's proportions, and such that the largest step counts 1."""
        costs = self.plant.error_cost
        largest = (costs * np.abs(self.plant.target_range - self.initial_output)).max()
        return costs / (largest or costs.max() or 1)

    def variant(self, corner: Any = 0, **changes: Any) -> Plant:
        """The plant at one corner, starting at rest."""
        return self.plant.at(corner, initial_state=self.initial_state, **changes)


def _is_plain(link: Any) -> bool:
    """Whether it adds nothing that the plant's variants would lack."""
    if isinstance(link, Plant):
        return is_built_in(link.step) and is_built_in(link.reset)
    return type(link) in TRANSPARENT
