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


class Tracking(gymnasium.Env):
    """Pays for an action near the target that it shows, beside a reading that means nothing.

    `scale` and `shift` give the units of those two and of the reward.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def __init__(self, kind, scale=(1, 1, 1), shift=(0, 0, 0), length=10):
        self.action_space = spaces.Discrete(9) if kind == "discrete" else spaces.Box(-1, 1)
        self.scale, self.shift, self.length = np.array(scale), np.array(shift), length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def observe(self):
        self.values = self.np_random.uniform(-1, 1, 2)
        return self.values * self.scale[:2] + self.shift[:2]

    def step(self, action):
        miss = (float(action[0]) if np.ndim(action) else action / 4 - 1) - self.values[0]
        self.age += 1
        reward = self.shift[2] - self.scale[2] * miss**2
        return self.observe(), reward, self.age == self.length, False, {}


class StayOrGo(Probe):
    """Every step pays about the bonus. A negative side ends the episode, and so do ten steps."""

    def __init__(self, kind, bonus):
        super().__init__(kind)
        self.bonus = bonus

    def begin(self):
        self.age = 0
        return 0

    def advance(self, side):
        self.age += 1
        return 0, self.bonus + self.np_random.normal(), side < 0 or self.age == 10
