"""A model of Marco Marini's Wheelly robot."""

from functools import partial
from typing import Any

from gymnasium import spaces

from rlgraph.envs import arguments
from rlgraph.envs.compiled import Array, CompiledEnv
from rlgraph.envs.wheelly import robot
from rlgraph.envs.wheelly.objectives import OBJECTIVES, step
from rlgraph.envs.wheelly.picture import draw


class Wheelly(CompiledEnv):
    def __init__(self, objective: str = "find_label", render_mode: str | None = None) -> None:
        # Kept only for the picture, and so outside the state that a checkpoint holds.
        self.trail: list[tuple[float, float]] = []
        self.rewards: list[float] = []
        signals: dict[str, spaces.Space] = {
            "canMoveStates": spaces.Discrete(6),
            "sectorDistances": spaces.Box(0.0, robot.SONAR_RANGE, (robot.SECTORS,)),
            "sectorStates": spaces.MultiDiscrete([4] * robot.SECTORS),
        }
        super().__init__(
            robot.reset,
            step,
            observation_space=spaces.Dict(signals),
            action_space=spaces.Dict(move=spaces.Discrete(40), sensorAction=spaces.Discrete(7)),
            state_size=robot.STATE_SIZE,
            params=[OBJECTIVES.index(arguments.choice("objective", objective, OBJECTIVES))],
            time_limit=2000,
            info={"blocked": robot.BLOCKED, "label": robot.LABEL},
            draw=partial(draw, trail=self.trail, rewards=self.rewards),
            render_mode=render_mode,
            render_fps=30,
        )

    def _call(self, name: str, *values: Array) -> Any:
        """Keeps the trail. A class with a `step` of its own would lose the compiled loop."""
        result = super()._call(name, *values)
        if name == "reset":
            self.trail.clear()
            self.rewards.clear()
        elif self.render_mode:
            self.trail.append((self.state.item(robot.X), self.state.item(robot.Y)))
            self.rewards.append(result[0])
        return result
