"""Each diagnostic equals a calculation from the weights and steps, and none changes a weight."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from rlgraph.experience.context import Context
from rlgraph.graph.program import when
from tests.algorithms import by_hand
from tests.algorithms.by_hand import column, dense
from tests.algorithms.rig import ACTION_OF, ACTIONS, Rig, eager, having, settings, spec_of
from tools.small_runs import ALGORITHMS

LINEAR = {"input": "obs", "layers": [{"dense": "auto"}]}
NETWORK = {"actor": LINEAR, "critic": LINEAR}
RATE = {"from": 0.02, "to": 0.01, "over": 100}


def logged(rig):
    means = {}
    for names, sums in rig.learner.context.reports.items():
        with np.errstate(invalid="ignore"):
            means |= zip(names, rig.machine[sums][:-1] / rig.machine[sums][-1], strict=True)
    return means


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_gradients_length_is_that_of_a_plain_step(name):
    algorithm = eager(name, optimizer="sgd", learning_rate=RATE, max_grad_norm=None, policy_delay=2)
    rig = Rig(spec_of(algorithm | settings(name, n_epochs=1)), ACTION_OF[name], exact=True)
    before = rig.weights(("network/", "twin/"))
    steps = next(t for t, _ in enumerate(rig.play(20), 1) if rig.arrays["clock/updates"])
    first_loss = [k for k in before if "critic" in k or name not in ("ddpg", "td3", "sac")]
    moved = np.concatenate([(rig.arrays[k] - before[k]).ravel() for k in first_loss])
    rate = np.interp(steps, [0, 100], [0.02, 0.01])
    assert logged(rig)["learning_rate"] == pytest.approx(rate)
    assert logged(rig)["grad_norm"] == pytest.approx(np.linalg.norm(moved) / rate)


@pytest.mark.parametrize("name", having("buffer_size"))
def test_q_mean(name):
    """With one transition stored, every row of the batch is that one."""
    rig = Rig(spec_of(eager(name, learning_starts=0)), ACTION_OF[name])
    w, ((step,),) = rig.weights(), rig.play(1)
    block, x = ("q", step.obs) if name == "dqn" else ("critic", np.r_[step.obs, step.action])
    q = dense(w, f"{block}/dense1", np.maximum(dense(w, f"{block}/dense0", x), 0))
    assert logged(rig)["q_mean"] == pytest.approx(q[int(step.action[0]) * (name == "dqn")], 1e-5)


@pytest.mark.parametrize("name", [*having("log_std_init"), "sac"])
def test_std(name):
    std = {"input": "obs", "layers": [{"dense": "auto"}, {"linear": {"w": 0, "b": [0.2, 0.5]}}]}
    std["layers"].append({"clip": [0, 1]})
    critic = {"concat": ["obs", "action"][: 1 + (name == "sac")], "layers": [{"dense": 1}]}
    network = {"actor": LINEAR, "std": std, "critic": critic}
    rig = Rig(spec_of(eager(name), network=network), ACTIONS["box"]).run(8)
    assert logged(rig)["std"] == pytest.approx(0.35)


@pytest.mark.parametrize("name", having("gae_lambda"))
def test_explained_variance(name):
    algorithm = eager(name, gamma=0, n_steps=12, normalize_reward=False)  # Returns are rewards.
    rig = Rig(spec_of(algorithm, network=NETWORK), ACTIONS["box"])
    w, steps = rig.weights(), [x for (x,) in rig.play(12)]
    reward, value = column(steps, "reward"), dense(w, "critic/dense0", column(steps, "obs"))[:, 0]
    expected = 1 - np.var(reward - value) / np.var(reward)
    assert logged(rig)["explained_variance"] == pytest.approx(expected, 1e-4)


def ppo(**keys):
    algorithm = eager("ppo", n_steps=16, batch_size=16, learning_rate=0.05, **keys)
    rig = Rig(spec_of(algorithm, network=NETWORK), ACTIONS["box"])
    return rig, rig.weights(), [x for (x,) in rig.play(16)]


def ratios_after_one_step():
    rig, before, steps = ppo(n_epochs=1)

    def log_prob(w):
        mean = dense(w, "actor/dense0", column(steps, "obs"))
        std = np.exp(w["network/actor/constant/log_std"])
        return by_hand.log_normal(column(steps, "action"), mean, std)

    return np.exp(log_prob(rig.weights()) - log_prob(before))


def test_approx_kl_and_clip_fraction():
    """The first epoch sees the old policy, and the second the one after a step."""
    ratio, found = ratios_after_one_step(), logged(ppo(n_epochs=2, clip_range=0.1)[0])
    assert found["approx_kl"] == pytest.approx(np.mean(ratio - 1 - np.log(ratio)) / 2, 1e-3)
    assert 0 < found["clip_fraction"] == np.mean(abs(ratio - 1) > 0.1) / 2 < 0.5


def test_target_kl_ends_the_epochs_before_the_step_that_would_go_further():
    ratio = ratios_after_one_step()
    limit = np.mean(ratio - 1 - np.log(ratio)) / 1.5
    rig = ppo(n_epochs=5, target_kl=0.99 * limit)[0]
    assert rig.arrays["clock/updates"] == 1
    assert rig.run(16).arrays["clock/updates"] > 1  # The next rollout begins afresh.
    assert ppo(n_epochs=2, target_kl=1.01 * limit)[0].arrays["clock/updates"] == 2


@pytest.mark.parametrize("name", ALGORITHMS)
def test_diagnostics_change_no_weight(name):
    @contextmanager
    def never(self, name, period):
        with when(False):
            yield lambda **values: None

    usual = Rig(spec_of(eager(name)), ACTION_OF[name]).run(60)
    with mock.patch.object(Context, "diagnostics", never):
        without = Rig(spec_of(eager(name)), ACTION_OF[name]).run(60)
    assert "grad_norm" in logged(usual).keys() - logged(without).keys()
    np.testing.assert_equal(usual.weights(), without.weights())
