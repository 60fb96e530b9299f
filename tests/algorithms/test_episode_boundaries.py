"""Observations count 0, 1, 2, 3, then a reset, in copies that are out of step."""

import numpy as np
import pytest

from tests.algorithms.rig import PAIRS, Rig, eager, having, spec_of

KIND = dict(PAIRS)
ENDINGS = {"terminated": {}, "truncated": {"terminated": False, "truncated": True}}
MEMORIES = {
    "stacked": {"input": "obs", "layers": [{"stack": 3}]},
    "summed": {"input": "obs", "layers": ["integrate"]},
}


@pytest.fixture(params=ENDINGS)
def ending(request):
    return request.param


def counting(name, ending, steps, preprocess=None, **wanted):
    env = {
        "id": "tests.algorithms.probes:Counter",
        "kwargs": {"kind": KIND[name], **ENDINGS[ending]},
    }
    algorithm = eager(name, gamma=0.5, normalize_reward=False, **wanted)
    return Rig(spec_of(algorithm, env, 3, preprocess=preprocess or {})).train(steps)


def stored_steps(rig):
    return rig.algorithm.experience.buffer.read()


@pytest.mark.parametrize("name", having("n_steps"))
def test_stored_transitions_and_memories(name, ending):
    blocks = MEMORIES | {"plain": {"input": "obs"}}
    rig = counting(name, ending, 45, blocks, buffer_size=24)

    def record():
        step = stored_steps(rig)
        now, later = rig.model.forward(step.obs), rig.model.forward(step.next_obs)
        pairs = {k: now[k] for k in blocks} | {f"next_{k}": later[k] for k in blocks}
        return pairs | {"alive": step.alive}

    rows = {name: x.squeeze() for name, x in rig.compute(record).items()}
    assert set(rows["plain"]) == {0, 1, 2}
    np.testing.assert_array_equal(rows["next_plain"], rows["plain"] + 1)
    np.testing.assert_array_equal(rows["alive"], (rows["plain"] < 2) | (ending == "truncated"))
    for when in ("", "next_"):
        count = rows[f"{when}plain"].astype(int)
        stacks = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]])
        np.testing.assert_array_equal(rows[f"{when}stacked"], stacks[count])
        np.testing.assert_array_equal(rows[f"{when}summed"], np.array([0, 1, 3, 6])[count])


@pytest.mark.parametrize("name", KIND)
def test_memories_start_afresh_when_acting(name, ending):
    rig = counting(name, ending, 12, MEMORIES)  # The copies last acted on 0, 1 and 2.
    assert rig.arrays["memory/stacked/stack0"].tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 2]]
    assert rig.arrays["memory/summed/integrate0"].tolist() == [[0], [1], [3]]


@pytest.mark.parametrize("name", having("buffer_size"))
def test_replayed_returns(name, ending):
    rig = counting(name, ending, 45, buffer_size=24, n_steps=5)

    def record():
        batch = rig.algorithm.replay.sample(300, 5)
        ends = {"from": batch.obs["obs"], "to": batch.next_obs["obs"]}
        return ends | {"reward": batch.reward, "discount": batch.discount}

    batch = rig.compute(record)
    length = batch["to"] - batch["from"]
    assert set(length.flat) == {1, 2, 3}
    np.testing.assert_array_equal(batch["reward"], 2 - 2 * 0.5**length)
    alive = (batch["to"] < 3) | (ending == "truncated")
    np.testing.assert_array_equal(batch["discount"], alive * 0.5**length)


@pytest.mark.parametrize("name", having("gae_lambda"))
def test_rollout_returns(name, ending):
    """With a critic that is 8 everywhere, a whole return is its rewards and the discounted 8."""
    rig = counting(name, ending, 36, learning_rate=0, gae_lambda=1, n_steps=6)
    rig.arrays["network/critic/dense1/w"][...], rig.arrays["network/critic/dense1/b"][...] = 0, 8

    def record():
        step = rig.algorithm.rollout.steps()
        value = rig.algorithm.value(step.obs)
        advantage = rig.algorithm.rollout.advantages(step, value, rig.algorithm.value, 1.0)
        return {"obs": step.obs["obs"], "return": value + advantage}

    rows = rig.compute(record)
    to_the_end, left = 3 - rows["obs"], np.repeat(np.arange(6, 0, -1), 3)[:, None]
    length = np.minimum(to_the_end, left)
    alive = (length < to_the_end) | (ending == "truncated")
    np.testing.assert_allclose(rows["return"], 2 - 2 * 0.5**length + alive * 8 * 0.5**length)


@pytest.mark.parametrize("optimizer", ["bounded", "sgd"])
@pytest.mark.parametrize("name", having("trace_decay"))
def test_traces(name, optimizer, ending):
    """The gradient of the critic's last bias is 1, so its trace sums the episode's (γλ)ᵏ."""
    rig = counting(name, ending, 12, trace_decay=0.5, optimizer=optimizer)
    traces = [rig.arrays[f"trace/{c}/network/critic/dense1/b"].item() for c in range(3)]
    assert traces == [1, 1.25, 1.3125]


@pytest.mark.parametrize("name", having("n_steps"))
def test_the_compiled_loops_time_limit_keeps_the_last_observation_and_bootstraps(name):
    env = {"id": "CartPole-v1" if KIND[name] == "discrete" else "Pendulum-v1", "time_limit": 3}
    rig = Rig(spec_of(eager(name, buffer_size=12), env, 3)).train(24)

    def record():
        step = stored_steps(rig)
        ends = {"now": step.obs["obs"], "later": step.next_obs["obs"]}
        return ends | {"alive": step.alive, "first": step.first}

    now, later, alive, first = rig.compute(record).values()
    assert alive.all() and first.sum() == 3
    if KIND[name] == "discrete":  # The cart moves by its speed, and the pendulum by its new one.
        np.testing.assert_allclose(later[:, 0], now[:, 0] + 0.02 * now[:, 1], atol=1e-6)
    else:
        turned = (now[:, 0] + 1j * now[:, 1]) * np.exp(0.05j * later[:, 2])
        np.testing.assert_allclose(later[:, 0] + 1j * later[:, 1], turned, atol=1e-6)
