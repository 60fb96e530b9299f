"""The papers' maths in plain float64 NumPy, with gradients by finite differences.

Only random numbers come from rlgraph: a calculation must see the draws that the agent saw.
"""

import numpy as np

from rlgraph.graph import formulas, ops


class Draws:
    """What one of the agent's random streams is going to give."""

    def __init__(self, rig, name):
        self.stream = np.array(rig.arrays.get(f"random/{name}", (0, 0)))

    def uniform(self, *shape, dtype=np.float64):
        return ops.uniform(self.stream, shape, np.dtype(dtype))

    def normal(self, *shape):
        return formulas.box_muller(np, *(self.uniform(*shape, dtype=np.float32) for _ in range(2)))

    def permutation(self, count, draws):
        order = ops.shuffle(self.uniform(draws), np.array(count))[:count]
        assert sorted(order) == list(range(count))
        return order


def dense(w, layer, x, prefix=""):
    return x @ w[f"{prefix}network/{layer}/w"] + w[f"{prefix}network/{layer}/b"]


def log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def log_normal(x, mean, std):
    return (-0.5 * ((x - mean) / std) ** 2 - np.log(std * np.sqrt(2 * np.pi))).sum(-1)


def column(transitions, name):
    return np.array([getattr(x, name) for x in transitions], float)


def named(w, *prefixes):
    return [name for name in w if name.startswith(prefixes)]


def gradient(function, w, names, h=1e-6):
    """`function()` reads the weights `w`, which are nudged in place."""
    grads = {name: np.zeros_like(w[name]) for name in names}
    for name in names:
        for i in np.ndindex(w[name].shape):
            kept, ends = w[name][i], []
            for nudge in (h, -h):
                w[name][i] = kept + nudge
                ends.append(function())
            w[name][i], grads[name][i] = kept, (ends[0] - ends[1]) / (2 * h)
    return grads


# With a large eps, a gradient near 0 does not magnify float32's rounding.
EPS = 1e-2
OPTIMIZERS = {
    "sgd": "sgd",
    "adam": {"adam": {"eps": EPS, "beta1": 0.8, "beta2": 0.95}},
    "rmsprop": {"rmsprop": {"eps": EPS, "alpha": 0.9}},
}


class Descent:
    def __init__(self, kind, max_norm=None):
        self.kind, self.max_norm, self.t, self.m, self.v = kind, max_norm, 0, {}, {}

    def step(self, w, grads, rate, critic_rate=None):
        self.t += 1
        norm = np.sqrt(sum((g**2).sum() for g in grads.values()))
        for name, g in grads.items():
            g = g * min(1, self.max_norm / (norm + 1e-6)) if self.max_norm else g
            if self.kind == "adam":
                m = self.m[name] = 0.8 * self.m.get(name, 0) + 0.2 * g
                v = self.v[name] = 0.95 * self.v.get(name, 0) + 0.05 * g**2
                g = m / (1 - 0.8**self.t) / (np.sqrt(v / (1 - 0.95**self.t)) + EPS)
            elif self.kind == "rmsprop":
                v = self.v[name] = 0.9 * self.v.get(name, 0) + 0.1 * g**2
                g = g / (np.sqrt(v) + EPS)
            w[name] -= (critic_rate if critic_rate and "/critic/" in name else rate) * g


class RewardScale:
    """From all steps so far. Rewards are centred until an episode has terminated early."""

    def __init__(self, gamma, copies):
        self.gamma, self.running, self.ages = gamma, np.zeros((2, copies)), np.zeros(copies)
        self.rewards, self.sums, self.terminations, self.longest = [], [], [], 0

    def watch(self, step):
        reward, goes_on = column(step, "reward"), 1 - column(step, "ended")
        self.rewards += list(reward)
        self.running = self.gamma * self.running + [reward, reward - np.mean(self.rewards)]
        self.sums += list(self.running.T)
        self.ages += 1
        self.terminations += [age for age, x in zip(self.ages, step, strict=True) if x.terminated]
        self.longest = max(self.longest, *self.ages)
        self.running, self.ages = self.running * goes_on, self.ages * goes_on

    def __call__(self, reward, per_step=False):
        centred = np.ptp(self.rewards) > 0 and all(x == self.longest for x in self.terminations)
        offset = np.mean(self.rewards) * centred
        if per_step:
            return (reward - offset) / np.sqrt(np.mean(np.square(self.rewards - offset)))
        return np.clip((reward - offset) / (np.std(self.sums, 0)[int(centred)] or 1.0), -10, 10)


def assert_same_weights(rig, expected, start):
    """Every array agrees, and every one has moved: no part of the check is idle."""
    tolerance = 1e-7 if rig.arrays[next(iter(expected))].dtype == np.float64 else 3e-5
    for name, found in rig.weights().items():
        np.testing.assert_allclose(found, expected[name], rtol=0, atol=tolerance, err_msg=name)
        assert np.abs(found - start[name]).max() > 2 * tolerance, name
