"""Registers the environments of the workloads on pictures, for rlgraph and its peers alike."""

import gymnasium
import numpy as np

EPISODE = 500


class RandomFrames(gymnasium.Env):
    """Prepared frames, so that the time is the trainer's and not an emulator's."""

    observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 4), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)

    def __init__(self) -> None:
        shape = (64, *self.observation_space.shape)
        self.frames, self.age = np.random.default_rng(0).integers(0, 256, shape, np.uint8), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.frames[0], {}

    def step(self, action):
        self.age += 1
        frame = self.frames[self.age % len(self.frames)]
        return frame, float(action == self.age % 6), self.age == EPISODE, False, {}


gymnasium.register("RandomFrames-v0", RandomFrames)
gymnasium.register(  # MinAtar does not register itself when it is imported.
    "MinAtar/Breakout-v1",
    "minatar.gym:BaseEnv",
    kwargs={"game": "breakout", "use_minimal_action_set": True},
)
