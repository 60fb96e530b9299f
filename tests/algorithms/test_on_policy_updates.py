"""The updates of a2c, ppo and td_ac equal a calculation by hand."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from gymnasium import spaces

from rlgraph.engine.schedule import schedule
from tests.algorithms import by_hand
from tests.algorithms.by_hand import OPTIMIZERS, column, dense, gradient, named
from tests.algorithms.rig import Rig, spec_of

pytestmark = pytest.mark.parametrize("exact", [False, True], ids=["engine", "oracle"])

# A choice, a vector with a learned constant deviation, and one with a deviation of its own.
MIXED = spaces.Dict(gear=spaces.Discrete(3), push=spaces.Box(-1, 1, (2,)), turn=spaces.Box(0, 4))
NETWORK = {
    "trunk": {"input": "obs", "layers": [{"dense": 2}, "tanh"]},
    "gear": {"input": "trunk", "layers": [{"dense": "auto"}, {"softmax": 0.5}]},
    "push": {"input": "trunk", "layers": [{"dense": "auto"}]},
    "turn": {"input": "trunk", "layers": [{"dense": "auto"}, "tanh"]},
    "turn_std": {"input": "trunk", "layers": [{"dense": "auto"}, "softplus"]},
    "critic": {"input": "trunk", "layers": [{"dense": 1}]},
}
GAMMA = 0.9


def value(w, obs):
    return dense(w, "critic/dense0", np.tanh(dense(w, "trunk/dense0", obs)))[..., 0]


def policy(w, obs, action):
    """Each head's ln π, and the entropy of all."""
    trunk = np.tanh(dense(w, "trunk/dense0", obs))
    gear = by_hand.log_softmax(dense(w, "gear/dense0", trunk) / 0.5)
    push_std = np.exp(w["network/push/constant/log_std"])
    turn_std = np.log1p(np.exp(dense(w, "turn_std/dense0", trunk)))
    log_probs = [
        gear[np.arange(len(obs)), action[:, 0].astype(int)],
        by_hand.log_normal(action[:, 1:3], dense(w, "push/dense0", trunk), push_std),
        by_hand.log_normal(action[:, 3:], np.tanh(dense(w, "turn/dense0", trunk)), turn_std),
    ]
    normals = sum(0.5 * np.log(2 * np.pi * np.e * x**2).sum(1) for x in (push_std, turn_std))
    return np.array(log_probs), normals - (np.exp(gear) * gear).sum(1)


def advantages(w, steps, gae_lambda, scaled, td_clip=None):
    result, following, deltas = [], 0.0, []
    for step in steps:
        bootstrap = GAMMA * value(w, column(step, "later")) * (1 - column(step, "terminated"))
        deltas.append(scaled(column(step, "reward")) + bootstrap - value(w, column(step, "obs")))
    limit = td_clip * np.abs(deltas).mean() if td_clip else np.inf
    for step, delta in zip(steps[::-1], deltas[::-1], strict=True):
        delta = np.where(column(step, "terminated"), delta, delta.clip(-limit, limit))
        following = delta + GAMMA * gae_lambda * following * (1 - column(step, "ended"))
        result.insert(0, following)
    return np.ravel(result)


def rollouts(rig, steps, n_steps, scale):
    """Each finished rollout, with the number of steps taken by its end."""
    rollout, episodes = [], 0
    for t, step in enumerate(rig.play(steps), 1):
        scale.watch(step)
        rollout.append(step)
        before, episodes = episodes, episodes + sum(x.ended for x in step)
        if isinstance(n_steps, dict):
            done = episodes // n_steps["episodes"] > before // n_steps["episodes"]
        else:
            done = len(rollout) == n_steps
        if done:
            yield rollout, t * rig.copies
            rollout = []


def standardized(x):
    return (x - x.mean()) / (x.std() + 1e-8)


def total_loss(w, obs, action, returns, surrogate):
    log_probs, entropy = policy(w, obs, action)
    error = value(w, obs) - returns
    return np.mean(-surrogate(log_probs.sum(0)) + 0.7 * error**2 - 0.05 * entropy)


def on_rollouts(name, optimizer, n_steps, copies, exact, **keys):
    algorithm = {"type": name, "gamma": GAMMA, "gae_lambda": 0.8, "n_steps": n_steps, **keys}
    algorithm |= {"vf_coef": 0.7, "ent_coef": 0.05, "log_std_init": -0.5, "max_grad_norm": 1.5}
    algorithm |= {"optimizer": OPTIMIZERS[optimizer], "critic_learning_rate": 0.07}
    algorithm["learning_rate"] = {"from": 0.05, "to": 0.01, "over": 20}
    rig = Rig(spec_of(algorithm, None, copies, network=NETWORK), MIXED, time_limit=6, exact=exact)
    return rig, by_hand.Descent(optimizer, 1.5), lambda t: np.interp(t, [0, 20], [0.05, 0.01])


@pytest.mark.parametrize(
    ("optimizer", "n_steps", "copies", "normalize"),
    [
        ("rmsprop", 4, 3, False),
        ("adam", 2, 1, True),
        ("sgd", 1, 2, False),
        ("sgd", {"episodes": 2}, 1, False),
        ("adam", {"episodes": 4}, 3, True),
    ],
)
def test_a2c(optimizer, n_steps, copies, normalize, exact):
    keys = {"normalize_advantage": normalize, "normalize_reward": normalize}
    rig, descent, rate = on_rollouts("a2c", optimizer, n_steps, copies, exact, **keys)
    w, start, scale = rig.weights(), rig.weights(), by_hand.RewardScale(GAMMA, copies)
    for steps, t in rollouts(rig, 16, n_steps, scale):
        obs, action = (np.concatenate([column(x, k) for x in steps]) for k in ("obs", "action"))
        advantage = advantages(w, steps, 0.8, scale if normalize else lambda r: r)
        returns = advantage + value(w, obs)
        weight = standardized(advantage) if normalize else advantage
        loss = partial(total_loss, w, obs, action, returns, partial(np.multiply, weight))
        descent.step(w, gradient(loss, w, w), rate(t), 0.07)
    assert descent.t == rig.arrays["clock/updates"] > 1
    by_hand.assert_same_weights(rig, w, start)


@pytest.mark.parametrize(
    ("optimizer", "n_steps", "copies", "batch_size"),
    [
        ("adam", 4, 2, 4),
        ("sgd", 5, 2, 4),  # The last minibatch has two rows,
        ("adam", 5, 1, 4),  # or one,
        ("rmsprop", 3, 2, 64),  # or the rollout is smaller than a minibatch.
        ("sgd", {"episodes": 3}, 2, 4),
    ],
)
def test_ppo(optimizer, n_steps, copies, batch_size, exact):
    keys = {"batch_size": batch_size, "n_epochs": 2, "clip_range": 0.05, "normalize_reward": True}
    keys["td_clip"] = td_clip = 0.8 if n_steps == 5 else None
    rig, descent, rate = on_rollouts("ppo", optimizer, n_steps, copies, exact, **keys)
    w, start, scale = rig.weights(), rig.weights(), by_hand.RewardScale(GAMMA, copies)
    draws, capacity, ratios = by_hand.Draws(rig, "minibatches"), rig.algorithm.rollout.size, []

    def clipped(advantage, old_log_prob, log_prob):
        ratios.append(ratio := np.exp(log_prob - old_log_prob))
        return np.minimum(ratio * advantage, np.clip(ratio, 0.95, 1.05) * advantage)

    for steps, t in rollouts(rig, 10, n_steps, scale):
        obs, action = (np.concatenate([column(x, k) for x in steps]) for k in ("obs", "action"))
        advantage = advantages(w, steps, 0.8, scale, td_clip)
        old = policy(w, obs, action)[0].sum(0)
        returns = advantage + value(w, obs)
        for _ in range(2):
            order = draws.permutation(len(obs), capacity + min(batch_size, capacity))
            for i in np.split(order, range(batch_size, len(order), batch_size)):
                surrogate = partial(clipped, standardized(advantage[i]), old[i])
                loss = partial(total_loss, w, obs[i], action[i], returns[i], surrogate)
                descent.step(w, gradient(loss, w, w), rate(t), 0.07)
    assert np.abs(np.concatenate(ratios) - 1).max() > 0.05
    assert descent.t == rig.arrays["clock/updates"]
    by_hand.assert_same_weights(rig, w, start)


def td_objective(w, x, sign):
    log_probs, entropy = policy(w, x.obs[None], x.action[None])
    return value(w, x.obs) + (log_probs[:, 0] @ [0.5, 1, 2]) + 0.05 * sign * entropy[0]


def bounded_step(w, traces, delta, rate, kappa):
    length = sum(np.abs(e).sum() for e in traces.values())
    for name, e in traces.items():
        w[name] += rate * delta * e / max(1, rate * kappa * max(abs(delta), 1) * length)


@pytest.mark.parametrize(
    ("optimizer", "copies", "average", "rate"),
    [
        ("bounded", 1, False, 1.0),
        ("bounded", 2, True, 0.005),  # So small that many steps are not shrunk.
        ("sgd", 2, False, 0.01),
        ("sgd", 1, True, 0.01),
        ("adam", 2, False, 0.01),
        ("rmsprop", 1, True, 0.01),
    ],
)
def test_td_ac(optimizer, copies, average, rate, exact):
    rule = OPTIMIZERS.get(optimizer, {"bounded": {"actor_kappa": 2, "critic_kappa": 4}})
    algorithm = {"type": "td_ac", "optimizer": rule, "trace_decay": 0.7, "ent_coef": 0.05}
    algorithm |= {"learning_rate": rate, "critic_learning_rate": 2 * rate}
    algorithm |= {"average_reward_rate": 0.1} if average else {"gamma": GAMMA}
    algorithm["actor_weights"] = {"gear": 0.5, "turn": 2}
    trunk = {"input": "obs", "layers": [{"dense": {"units": 2, "max_abs_weight": 0.3}}, "tanh"]}
    spec = spec_of(algorithm, None, copies, network=NETWORK | {"trunk": trunk})
    rig = Rig(spec, MIXED, exact=exact)
    w, start, scale = rig.weights(), rig.weights(), by_hand.RewardScale(GAMMA, copies)
    traces, descent = [dict.fromkeys(w, 0.0) for _ in range(copies)], by_hand.Descent(optimizer)
    gamma, mean, critic = 1.0 if average else GAMMA, 0.0, named(w, "network/critic")
    for step in rig.play(12):
        scale.watch(step)
        for x, e in zip(step, traces, strict=True):
            reward = x.reward - mean if average else scale(x.reward)
            delta = reward + gamma * value(w, x.later) * (not x.terminated) - value(w, x.obs)
            mean += 0.1 * delta
            for name, g in gradient(partial(td_objective, w, x, np.sign(delta)), w, w).items():
                e[name] = gamma * 0.7 * e[name] + g
            if optimizer == "bounded":  # The trunk is shared, so the actor takes the larger κ.
                bounded_step(w, {k: e[k] for k in e if k not in critic}, delta, rate, 4)
                bounded_step(w, {k: e[k] for k in critic}, delta, 2 * rate, 4)
            else:
                descent.step(w, {k: -delta * e[k] for k in e}, rate, 2 * rate)
            w["network/trunk/dense0/w"].clip(-0.3, 0.3, out=w["network/trunk/dense0/w"])
            e.update(dict.fromkeys(w, 0.0) if x.ended else {})
    by_hand.assert_same_weights(rig, w, start)


@pytest.mark.parametrize(("copies", "passes"), [(1, 1), (2, 4)])
def test_td_ac_with_one_copy_repeats_no_product_of_acting(copies, passes, exact):
    rig = Rig(spec_of("td_ac", None, copies), spaces.Discrete(2), exact=exact)
    steps = schedule(rig.learner.programs["learn"])
    weights = [x.inputs[1] for x in steps if x.op == "matmul" and not x.attrs["transpose_b"]]
    assert sum(getattr(w, "name", "") == "network/critic/dense0/w" for w in weights) == passes


def linear_td_ac(algorithm, exact, critic=()):
    network = {
        "actor": {"input": "obs", "layers": [{"dense": "auto"}, "softmax"]},
        "critic": {"input": "obs", "layers": [*critic, {"dense": {"units": 1, "init": "zeros"}}]},
    }
    spec = spec_of({"type": "td_ac", **algorithm}, network=network)
    return Rig(spec, spaces.Discrete(2), spaces.Box(-9, 9, (1,)), exact=exact)


@pytest.mark.parametrize("critic", [[], [{"dropout": 0.5}]], ids=["plain", "dropout"])
def test_wheellys_average_reward_example(critic, exact):
    """The critic is v(s) = s, and does not move. δ uses no dropout."""
    algorithm = {"optimizer": "sgd", "learning_rate": 0, "average_reward_rate": 0.9}
    rig = linear_td_ac(algorithm, exact, critic)
    rig.arrays["network/critic/dense0/w"][...], rig.arrays["reward/average"][...] = 1.0, 0.3
    averages = [0.3]
    for (now, later), reward in zip(pairwise([0.4, 0.2, -0.3, -0.2]), [0, 1, -1], strict=True):
        rig.act(now)
        rig.learn(later, reward)
        averages.append(float(rig.arrays["reward/average"]))
    assert np.diff(averages) / 0.9 == pytest.approx([-0.5, 0.65, -1.335], abs=1e-6)
    assert averages[-1] == pytest.approx(-0.7665, abs=1e-6)


def test_separate_networks_keep_their_own_kappa(exact):
    rule = {"bounded": {"actor_kappa": 2, "critic_kappa": 4}}
    rig = linear_td_ac({"optimizer": rule, "normalize_reward": False}, exact)
    start = rig.weights()
    rig.act(3.0)
    rig.learn(0.0, 5.0, terminated=True)
    moved = {name: np.abs(x - start[name]).sum() for name, x in rig.weights().items()}
    for block, kappa in (("actor", 2), ("critic", 4)):  # A shrunk step's length is 1/κ.
        assert sum(moved[k] for k in named(moved, f"network/{block}")) == pytest.approx(1 / kappa)
