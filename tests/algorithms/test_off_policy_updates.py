"""The updates of dqn, ddpg, td3 and sac equal a calculation by hand."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from tests.algorithms import by_hand
from tests.algorithms.by_hand import OPTIMIZERS, Descent, Draws, column, dense, gradient, named
from tests.algorithms.rig import ACTIONS, Rig, spec_of

pytestmark = pytest.mark.parametrize("exact", [False, True], ids=["engine", "oracle"])

GAMMA, BATCH, CAPACITY, TAU = 0.9, 4, 12, 0.3
PRIORITIES = {"alpha": 0.7, "beta": {"from": 0.4, "to": 1.0, "over": 40}, "eps": 0.01}
COMMON = {"gamma": GAMMA, "batch_size": BATCH, "buffer_size": CAPACITY, "tau": TAU}
COMMON |= {"learning_starts": 6, "train_freq": 2, "learning_rate": 0.05, "max_grad_norm": 1.5}
COMMON |= {"normalize_reward": False}
TRUNK = {"input": "obs", "layers": [{"dense": 3}, "tanh"]}


class Replay:
    """Keeps every transition, and samples from the newest that fit the ring."""

    def __init__(self, rig):
        self.rig, self.draws, self.all = rig, Draws(rig, "replay"), []
        self.settings, self.scale = rig.algorithm, by_hand.RewardScale(GAMMA, rig.copies)
        self.priorities, self.highest = np.zeros(CAPACITY), 1.0

    def batches(self, steps):
        for step in self.rig.play(steps):
            self.scale.watch(step)
            before = len(self.all)
            for x in step:
                self.priorities[len(self.all) % CAPACITY] = self.highest
                self.all.append(x)
            for t in range(before + 1, len(self.all) + 1):
                for _ in range(self.settings.gradient_steps * (t > 6 and t % 2 == 0)):
                    yield self.sample()

    def sample(self):
        u, weight = self.draws.uniform(BATCH), np.ones(BATCH)
        rows = (u * min(len(self.all), CAPACITY)).astype(int)
        if self.settings.prioritized_replay:
            share = self.priorities / self.priorities.sum()
            rows = np.searchsorted(share.cumsum(), (np.arange(BATCH) + u) / BATCH)
            weight = (CAPACITY * share[rows]) ** -np.interp(len(self.all), [0, 40], [0.4, 1])
        runs = [self.run_from(row) for row in rows]
        mode = self.settings.normalize_reward
        scaled = partial(self.scale, per_step=mode == "per_step") if mode else lambda r: r
        return SimpleNamespace(
            rows=rows,
            weight=weight / weight.max(),
            obs=column([run[0] for run in runs], "obs"),
            action=column([run[0] for run in runs], "action"),
            later=column([run[-1] for run in runs], "later"),
            reward=[sum(GAMMA**k * scaled(x.reward) for k, x in enumerate(run)) for run in runs],
            discount=np.array([GAMMA ** len(run) * (not run[-1].terminated) for run in runs]),
        )

    def run_from(self, row):
        index = range(row, len(self.all), CAPACITY)[-1]
        run = self.all[index :: self.rig.copies][: self.settings.n_steps]
        return run[: next((k + 1 for k, x in enumerate(run) if x.ended), None)]

    def rank(self, batch, error):
        self.priorities[batch.rows] = new = (np.abs(error) + 0.01) ** 0.7
        self.highest = max(self.highest, new.max())


def sync(w):
    for name in named(w, "target/"):
        w[name] += TAU * (w[name.removeprefix("target/")] - w[name])


def start_apart(rig):
    """Targets begin as copies. Moved away from there, they cannot pass for the live weights."""
    rng = np.random.default_rng(1)
    for name in sorted(named(rig.arrays, "target/")):
        np.testing.assert_array_equal(rig.arrays[name], rig.arrays[name.removeprefix("target/")])
        rig.arrays[name] += rng.normal(0, 0.5, rig.arrays[name].shape)
    return rig.weights(), rig.weights()


def q_values(w, obs, prefix=""):
    return dense(w, "q/dense0", np.tanh(dense(w, "trunk/dense0", obs, prefix)), prefix)


@pytest.mark.parametrize(
    ("optimizer", "copies", "keys"),
    [
        ("adam", 1, {"double": False, "loss": "mse"}),
        ("sgd", 1, {"double": True, "loss": "huber", "gradient_steps": 2}),
        ("rmsprop", 3, {"double": True, "loss": "mse", "n_steps": 3, "normalize_reward": True}),
        ("sgd", 2, {"double": False, "loss": "mse", "prioritized_replay": PRIORITIES}),
    ],
)
def test_dqn(optimizer, copies, keys, exact):
    algorithm = {"type": "dqn", **COMMON, "optimizer": OPTIMIZERS[optimizer], **keys}
    algorithm |= {"target_update_interval": 6}
    head = {"input": "trunk", "layers": [{"dense": {"units": "auto", "max_abs_weight": 0.4}}]}
    spec = spec_of(algorithm, None, copies, network={"trunk": TRUNK, "q": head})
    rig = Rig(spec, ACTIONS["discrete"], exact=exact)
    (w, start), replay, descent = start_apart(rig), Replay(rig), Descent(optimizer, 1.5)
    each, syncs = np.arange(BATCH), 0

    def errors(batch, target):
        return q_values(w, batch.obs)[each, batch.action[:, 0].astype(int)] - target

    def loss(batch, target):
        size = np.abs(errors(batch, target))
        huber = np.where(size < 1, size**2 / 2, size - 0.5)
        return np.mean(batch.weight * (size**2 if keys["loss"] == "mse" else huber))

    for batch in replay.batches(30 // copies):
        if (len(replay.all) - copies) // 6 > syncs:  # It came after an earlier step's updates.
            syncs += 1
            sync(w)
        next_q = q_values(w, batch.later, "target/")
        chosen = (q_values(w, batch.later) if keys["double"] else next_q).argmax(1)
        target = batch.reward + batch.discount * next_q[each, chosen]
        replay.rank(batch, errors(batch, target))
        descent.step(w, gradient(partial(loss, batch, target), w, named(w, "network/")), 0.05)
        w["network/q/dense0/w"].clip(-0.4, 0.4, out=w["network/q/dense0/w"])
    sync(w)
    assert descent.t == rig.arrays["clock/updates"]
    by_hand.assert_same_weights(rig, w, start)


CRITIC = {"concat": ["trunk", "action"], "layers": [{"dense": 3}, "tanh", {"dense": 1}]}


def trunk(w, obs, prefix=""):
    return np.tanh(dense(w, "trunk/dense0", obs, prefix))


def critic(w, obs, action, twin="", prefix=""):
    """Twins share the trunk."""
    hidden = dense(w, "critic/dense0", np.hstack([trunk(w, obs, prefix), action]), prefix + twin)
    return dense(w, "critic/dense1", np.tanh(hidden), prefix + twin)[:, 0]


def fit_critics(w, descent, replay, batch, next_value, twins):
    """The trunk learns here and nowhere else, at the common rate."""
    target = batch.reward + batch.discount * next_value

    def loss():
        errors = [critic(w, batch.obs, batch.action, twin) - target for twin in twins]
        return np.mean(batch.weight * np.square(errors).sum(0))

    replay.rank(batch, critic(w, batch.obs, batch.action) - target)
    names = named(w, "network/trunk", "network/critic", "twin/")
    descent.step(w, gradient(loss, w, names), 0.05, 0.08)


def with_critics(name, optimizer, copies, keys, heads, exact):
    algorithm = {"type": name, **COMMON, "optimizer": OPTIMIZERS[optimizer], **keys}
    algorithm["critic_learning_rate"] = 0.08
    blocks = {k: {"input": "trunk", "layers": [{"dense": "auto"}, *x]} for k, x in heads.items()}
    spec = spec_of(algorithm, None, copies, network={"trunk": TRUNK, "critic": CRITIC, **blocks})
    return Rig(spec, ACTIONS["box"], exact=exact)


SMOOTHING = {"target_policy_noise": 0.8, "target_noise_clip": 0.6}


@pytest.mark.parametrize(
    ("name", "optimizer", "copies", "keys"),
    [
        ("ddpg", "adam", 1, {}),
        ("ddpg", "sgd", 1, {"action_penalty": 0.7}),
        ("ddpg", "sgd", 2, {"n_steps": 2, "prioritized_replay": PRIORITIES}),
        ("td3", "adam", 1, {"policy_delay": 2, **SMOOTHING}),
        ("td3", "rmsprop", 3, {"policy_delay": 3, "prioritized_replay": PRIORITIES, **SMOOTHING}),
    ],
)
def test_ddpg_and_td3(name, optimizer, copies, keys, exact):
    rig = with_critics(name, optimizer, copies, keys, {"actor": ["tanh"]}, exact)
    (w, start), replay, noise = start_apart(rig), Replay(rig), Draws(rig, "smoothing")
    critics, actors = Descent(optimizer, 1.5), Descent(optimizer, 1.5)
    twins = ["", "twin/"] if name == "td3" else [""]

    def actor(obs, prefix=""):
        return np.tanh(dense(w, "actor/dense0", trunk(w, obs, prefix), prefix))

    def actor_loss(obs):
        action = actor(obs)
        return keys.get("action_penalty", 0) * np.mean(action**2) - critic(w, obs, action).mean()

    for batch in replay.batches(18 // copies):
        action = actor(batch.later, "target/")
        if name == "td3":
            action = np.clip(action + np.clip(0.8 * noise.normal(BATCH, 2), -0.6, 0.6), -1, 1)
        values = [critic(w, batch.later, action, twin, "target/") for twin in twins]
        fit_critics(w, critics, replay, batch, np.min(values, 0), twins)
        if critics.t % keys.get("policy_delay", 1) == 0:
            names = named(w, "network/actor")
            actors.step(w, gradient(partial(actor_loss, batch.obs), w, names), 0.05)
            sync(w)
    assert critics.t == rig.arrays["clock/updates"] == 6
    by_hand.assert_same_weights(rig, w, start)


@pytest.mark.parametrize(
    ("optimizer", "keys"),
    [
        ("adam", {"ent_coef_init": 0.5}),
        ("sgd", {"ent_coef_init": 0.5, "target_entropy": 0.3, "n_steps": 2}),
        ("sgd", {"ent_coef": 0.2}),
        ("adam", {"ent_coef_init": 0.5, "policy_delay": 3}),
    ],
)
def test_sac(optimizer, keys, exact):
    rig = with_critics("sac", optimizer, 1, keys, {"actor": [], "std": ["softplus"]}, exact)
    (w, start), replay, noise = start_apart(rig), Replay(rig), Draws(rig, "policy")
    critics, actors, alphas = Descent(optimizer, 1.5), Descent(optimizer, 1.5), Descent(optimizer)
    twins, learned = ["", "twin/"], "ent_coef" not in keys

    def sample(obs, z):
        mean = dense(w, "actor/dense0", trunk(w, obs))
        std = np.log1p(np.exp(dense(w, "std/dense0", trunk(w, obs))))
        action = np.tanh(u := mean + std * z)
        return action, by_hand.log_normal(u, mean, std) - np.log(1 - action**2).sum(1)

    def soft_value(obs, z, alpha, prefix=""):
        action, log_prob = sample(obs, z)
        return np.min([critic(w, obs, action, x, prefix) for x in twins], 0) - alpha * log_prob

    def actor_loss(obs, z, alpha):
        return -soft_value(obs, z, alpha).mean()

    assert not learned or w["log_ent_coef"] == pytest.approx(np.log(0.5))
    for batch in replay.batches(16):
        alpha = np.exp(w["log_ent_coef"]) if learned else 0.2
        next_value = soft_value(batch.later, noise.normal(BATCH, 2), alpha, "target/")
        fit_critics(w, critics, replay, batch, next_value, twins)
        if critics.t % keys.get("policy_delay", 1) == 0:
            z = noise.normal(BATCH, 2)
            excess = -sample(batch.obs, z)[1].mean() - keys.get("target_entropy", -2)
            names = named(w, "network/actor", "network/std")
            actors.step(w, gradient(partial(actor_loss, batch.obs, z, alpha), w, names), 0.05)
            alphas.step(w, {"log_ent_coef": excess} if learned else {}, 0.05)
        sync(w)
    by_hand.assert_same_weights(rig, w, start)
