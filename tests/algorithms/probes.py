"""Tiny environments whose values and best actions are known."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Probe(gymnasium.Env):
    """It shows one number. An action is a side, −1 or +1, or if continuous anything between."""

    observation_space = spaces.Box(-1, 3, (1,))

    def __init__(self, kind, terminated=True, truncated=False):
        self.action_space = spaces.Discrete(2) if kind == "discrete" else spaces.Box(-1, 1)
        self.ending = terminated, truncated

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.begin()
        return np.array([self.state], np.float32), {}

    def step(self, action):
        side = action[0] if np.ndim(action) else 2 * action - 1
        self.state, reward, over = self.advance(side)
        terminated, truncated = self.ending if over else (False, False)
        return np.array([self.state], np.float32), reward, terminated, truncated, {}

    def begin(self):
        return 1

    def sign(self):
        return 1 if self.np_random.random() < 0.5 else -1


class OneStep(Probe):
    """Pays 1."""

    def advance(self, side):
        return 1, 1.0, True


class SeenReward(Probe):
    """Pays what it shows."""

    begin = Probe.sign

    def advance(self, side):
        return 0, self.state, True


class Counter(Probe):
    """Counts 0, 1, 2, 3 and pays 1 for each step. Each copy's first episode starts at its seed."""

    def reset(self, *, seed=None, options=None):
        self.first_state = (seed or 0) % 3
        return super().reset(seed=seed)

    def begin(self):
        return self.first_state

    def advance(self, side):
        return self.state + 1, 1.0, self.state == 2


class LastLook(Probe):
    """Shows −1 or +1 and keeps it, paying 1 for +1. Only its own last observation values it."""

    begin = Probe.sign

    def advance(self, side):
        return self.state, max(self.state, 0), True


class Match(Probe):
    """Pays for taking the side that it shows."""

    begin = Probe.sign

    def advance(self, side):
        return 0, side * self.state, True


class LateReward(Probe):
    """At 0, a side costs a little now and pays more at the next step."""

    def begin(self):
        return 0

    def advance(self, side):
        if self.state == 0:
            return 2 + side, -0.25 * side, False
        return 0, self.state - 2, True


class Masked(gymnasium.Env):
    """Its mask changes at each step. It raises at a forbidden action, and pays most for 0."""

    def __init__(self, nvec=(4,)):
        self.nvec = nvec
        self.action_space = spaces.MultiDiscrete(nvec) if nvec[1:] else spaces.Discrete(nvec[0])
        self.observation_space = spaces.Dict(
            x=spaces.Box(0, 1), legal=spaces.MultiBinary(sum(nvec))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()

    def observe(self):
        self.masks = [self.np_random.permutation(np.arange(n) < n / 2) for n in self.nvec]
        legal = np.concatenate(self.masks).astype(np.int8)
        return {"x": np.ones(1, np.float32), "legal": legal}, {"legal": legal}

    def step(self, action):
        if not all(mask[a] for mask, a in zip(self.masks, np.ravel(action), strict=True)):
            raise ValueError(f"{action} is forbidden")
        obs, info = self.observe()
        return obs, -float(np.sum(action)), self.np_random.random() < 0.1, False, info
