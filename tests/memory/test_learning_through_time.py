"""What the algorithms give their recurrent layers: the right state, for every row."""

import numpy as np
import pytest
from gymnasium import spaces

from rlgraph import nn
from rlgraph.algorithms.sensitivities import online_gradients
from rlgraph.errors import UsageError
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Variable
from rlgraph.model.recurrence import Sequences
from tests.algorithms.rig import ACTION_OF, ACTIONS, PAIRS, Rig, eager, spec_of

STACKED = {"input": ["obs", "previous_action"], "memory": {"gru": 5}, "hidden": [4]}
TWO_CELLS = {"concat": ["obs", "previous_action"], "layers": [{"lstm": 5}, {"gru": 4}]}
Q_NETWORK = {"x": TWO_CELLS, "q": {"input": "x", "layers": [{"dense": "auto"}]}}


def reference_outputs(rig, history, weights=None):
    """Block x at each step and at its next observation, from one step at a time and no buffer."""
    model, copies = rig.model, rig.copies

    def record():
        memories = {k: nn.constant(np.zeros((copies, n))) for k, n in model.memories.items()}
        outputs, first = {}, np.ones((copies, 1))
        for time, steps in enumerate(history):
            obs, later, action, ended = (
                nn.constant(np.reshape([getattr(x, key) for x in steps], (copies, -1)))
                for key in ("obs", "later", "action", "ended")
            )
            frame = {k: nn.where(first, 0.0, x) for k, x in memories.items()} | {"obs": obs}
            forward = model.forward(frame, weights)
            outputs[f"now{time}"], first = forward["x"], ended
            memories = {x.memory: nn.concat(forward.states[x].after) for x in model.recurrent_nodes}
            memories["memory/previous_action"] = nn.one_hot(action, 3)
            outputs[f"next{time}"] = model.forward(memories | {"obs": later}, weights)["x"]
        return outputs

    found = rig.compute(record)
    return [np.vstack([found[f"{k}{t}"] for t in range(len(history))]) for k in ("now", "next")]


def idle_dqn(copies, **keys):
    settings = eager("dqn", learning_starts=10**6, sequence_length=4, **keys)
    return Rig(spec_of(settings, copies=copies, network=Q_NETWORK), ACTIONS["discrete"])


def sampled(rig, n_steps, burn_in, weights=None):
    def record():
        batch = rig.algorithm.replay.sample(400, n_steps, burn_in)
        now, later = (rig.model.forward(x, weights)["x"] for x in (batch.obs, batch.next_obs))
        return {"rows": batch.rows, "weight": batch.weight, "now": now, "later": later}

    rows, *others = rig.compute(record).values()
    return rows.astype(int).ravel(), *others


@pytest.mark.parametrize(("n_steps", "burn_in", "prioritized"), [(1, 0, False), (3, 2, True)])
def test_replayed_sequences_have_the_states_of_their_episodes(n_steps, burn_in, prioritized):
    rig = idle_dqn(2, buffer_size=32, prioritized_replay=prioritized)
    history = list(rig.play(23))  # The ring has turned.
    now, later = reference_outputs(rig, history)
    rows, weight, *found = sampled(rig, n_steps, burn_in)
    rows = np.where(rows < 14, rows + 32, rows)
    assert weight.all() and set(rows) == set(range(14 + 2 * burn_in, 46))
    ended, last = np.array([x.ended for steps in history for x in steps]), rows
    for _ in range(n_steps - 1):
        last = np.where(ended[last] | (last >= 44), last, last + 2)
    np.testing.assert_allclose(found[0], now[rows], atol=1e-5)
    np.testing.assert_allclose(found[1], later[last], atol=1e-5)


def test_target_weights_unroll_a_state_of_their_own():
    rig = idle_dqn(1)
    history, target = list(rig.play(30)), rig.algorithm.target()
    for name, array in rig.arrays.items():
        array *= -1 if name.startswith("target/") else 1
    _, later = reference_outputs(rig, history, target)
    rows, _, _, found = sampled(rig, 1, 2, target)
    # Once an episode has begun within the burn-in, nothing is left of the stored state.
    starts = np.resize(rows[:100], 400)
    fresh = [any(x.ended for (x,) in history[start - 2 : start]) for start in starts]
    assert 100 < sum(fresh) < 400
    np.testing.assert_allclose(found[fresh], later[rows[fresh]], atol=1e-5)


def test_steps_that_are_yet_to_be_taken_have_no_weight():
    rig = idle_dqn(2).run(5)
    rows, weight, *_ = sampled(rig, 1, 2)
    assert weight.reshape(4, -1).mean(1).tolist() == [1, 1, 1, 0]
    assert set(rows[:300]) == set(range(4, 10))


def test_a_sequences_weight_undoes_the_priorities_of_all_its_steps():
    rig = idle_dqn(1, prioritized_replay={"beta": 1})
    replay, rows = rig.algorithm.replay, nn.constant(np.arange(60.0)[:, None])
    rig.run(60).compute(
        lambda: (
            replay.update_priorities(replay._batch(rows, None, 1)[0], 1 + 60 * (rows < 30)) or {}
        )
    )

    def record():
        batch = replay.sample(40_000)
        return {"rows": batch.rows, "weight": batch.weight}

    rows, weight = rig.compute(record).values()
    early, late = (abs(rows - middle) < 10 for middle in (17, 43))
    assert early.sum() > 5 * late.sum()
    assert weight[early].sum() == pytest.approx(weight[late].sum(), rel=0.1)


def still_ppo(**keys):
    heads = {"actor": [{"dense": "auto"}, "softmax"], "critic": [{"dense": 1}]}
    network = {"x": TWO_CELLS} | {k: {"input": "x", "layers": x} for k, x in heads.items()}
    settings = {"type": "ppo", "learning_rate": 0, "n_epochs": 1, "normalize_reward": False} | keys
    return Rig(spec_of(settings, copies=3, network=network), ACTIONS["discrete"], time_limit=5)


@pytest.mark.parametrize("n_steps", [12, 10, {"episodes": 9}])
def test_minibatches_hold_each_step_once_with_the_state_that_it_was_taken_in(n_steps):
    rig = still_ppo(n_steps=n_steps, sequence_length=4)
    rollout, buffer = rig.algorithm.rollout, rig.algorithm.rollout.buffer
    rig.run(7 if isinstance(n_steps, dict) else 2 * n_steps)
    stored = int(rig.machine[buffer.size]) or rollout.size
    rig.machine[buffer.size][...] = stored

    def record():
        seen, error = Variable("seen", (rollout.size, 1)), Variable("error")
        with rollout.minibatches(8, 1) as batch:
            real = nn.constant(np.ones((8, 1))) if batch.weight is None else batch.weight > 0
            seen.assign(seen + nn.one_hot(batch.rows.cast(nn.F32), rollout.size).T @ real)
            policy = rig.algorithm.policy(rig.algorithm.forward(batch.obs))
            missed = abs(policy.log_prob(batch.action) - batch.extras["log_prob"]) * real
            error.assign(nn.maximum(error, missed.max()))
        return {"seen": seen, "error": error}

    seen, error = rig.compute(record).values()
    assert seen.ravel().tolist() == [1] * stored + [0] * (rollout.size - stored)
    assert error < 1e-5


def test_a_time_limit_bootstraps_from_the_ended_episodes_state():
    rig = still_ppo(n_steps=12, gamma=1)
    history = list(rig.play(12))
    steps, agent = [x for row in history for x in row], rig.algorithm
    assert any(x.ended and not x.terminated for x in steps)

    def record():
        batch = agent.rollout.steps()
        value = agent.value(batch.obs)
        return {"target": agent.rollout.advantages(batch, value, agent.value, 0.0) + value}

    w, b = (rig.arrays[f"network/critic/dense0/{key}"] for key in "wb")
    next_values = (reference_outputs(rig, history)[1] @ w + b).ravel()
    expected = [x.reward + v * (not x.terminated) for x, v in zip(steps, next_values, strict=True)]
    np.testing.assert_allclose(rig.compute(record)["target"].ravel(), expected, atol=1e-5)


def test_the_online_gradient_of_lru_equals_the_unrolled_one():
    layers = [{"lru": 7}, "tanh", {"dense": 1}]
    network = {"critic": {"input": "obs", "layers": layers}}
    network["actor"] = {"input": "obs", "layers": [{"dense": "auto"}]}
    model = Rig(spec_of("td_ac", network=network), ACTIONS["box"]).model
    weights, (node,) = model.weights.parameters(model.feeding("critic")), model.recurrent_nodes
    obs, first = np.random.default_rng(0).normal(size=(12, 3)), np.arange(12)[:, None] % 8 == 0
    row, begins, state = Variable("row", (1, 3)), Variable("first", (1, 1)), Variable("h", (1, 8))
    with Program() as online:
        forward = model.forward({"obs": row, node.memory: nn.where(begins, 0.0, state)})
        for w, g in online_gradients(forward["critic"], weights, forward, begins, 0).items():
            total = Variable(f"online/{w.name}", w.shape)
            total.assign(total + g)
        state.assign(nn.concat(forward.states[node].after))
    with Program() as unrolled:
        frame = {"obs": nn.constant(obs), node.memory: nn.constant(np.zeros((12, 8)))}
        total = model.forward(Sequences(frame, 12, nn.constant(first)))["critic"].sum()
        for w, g in zip(weights, nn.gradients(total, weights), strict=True):
            Variable(f"unrolled/{w.name}", w.shape).assign(g)
    oracle = Oracle({"online": online, "unrolled": unrolled}, precision=F64)
    oracle.run("unrolled")
    for oracle[row][...], oracle[begins][...] in zip(obs, first, strict=True):
        oracle.run("online")
    for w in weights:
        found, expected = (oracle.arrays[f"{how}/{w.name}"] for how in ("online", "unrolled"))
        assert expected.any()
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_every_algorithm_trains_every_weight_as_the_oracle_does(name, kind):
    keys = {} if name == "td_ac" else {"sequence_length": 2, "burn_in": 1}
    network = STACKED | ({"memory": {"lru": 4}} if name == "td_ac" else {})
    settings = eager(name, optimizer="sgd", learning_rate=0.05, **keys)
    spec = spec_of(settings, copies=2, network=network)
    engine, oracle = (Rig(spec, ACTIONS[kind], exact=exact) for exact in (False, True))
    before, after, expected = engine.weights(), engine.run(9).weights(), oracle.run(9).weights()
    for key, array in expected.items():
        np.testing.assert_allclose(after[key], array, rtol=2e-3, atol=2e-4, err_msg=key)
        assert "_" not in key.rpartition("/")[2] or "target" in key or (array != before[key]).any()


def test_previous_action_is_encoded_clipped_and_zero_at_the_start():
    actions = spaces.Tuple([spaces.Discrete(3), spaces.Box(-5, 5, (2,))])
    settings = {"type": "a2c", "log_std_init": 1}
    rig = Rig(spec_of(settings, copies=2, network={"input": ["obs", "previous_action"]}), actions)
    expected = np.zeros((2, 5))
    for steps in rig.play(12):
        np.testing.assert_allclose(rig.arrays["step/acted/memory/previous_action"], expected)
        rows = [[*np.eye(3)[int(x.action[0])], *x.action[1:].clip(-1, 1)] for x in steps]
        expected = rows * np.array([[not x.ended] for x in steps])


def test_twin_critics_share_their_memory_and_nothing_after_it():
    rig = Rig(spec_of(eager("td3"), network=STACKED), ACTIONS["box"])
    assert {name.split("/")[2] for name in rig.weights("twin/")} == {"critic"}
    assert rig.weights("target/network/critic_memory/gru0")


ACTOR = {"input": "obs", "layers": [{"dense": "auto"}]}
READS_ACTION = {"concat": ["obs", "action"], "layers": [{"gru": 4}, {"dense": 1}]}


@pytest.mark.parametrize(
    ("algorithm", "network", "message"),
    [
        ({"type": "td_ac"}, {"memory": {"gru": 4}}, "online, which gru cannot; use lru"),
        ({"type": "td_ac"}, {"memory": {"lstm": 4}}, "online, which lstm cannot; use lru"),
        ({"type": "td_ac", "sequence_length": 4}, {"memory": {"lru": 4}}, "unknown key"),
        ({"type": "ddpg"}, {"actor": ACTOR, "critic": READS_ACTION}, "give it `previous_action`"),
        ({"type": "ppo", "sequence_length": 4}, {}, "no recurrent layer"),
        ({"type": "dqn", "burn_in": 4}, {}, "no recurrent layer"),
        ({"type": "a2c", "sequence_length": 6}, STACKED, "raise n_steps, which is 5"),
        ({"type": "a2c", "sequence_length": "x", "n_steps": 0}, STACKED, "whole number"),
        ({"type": "sac", "buffer_size": 20}, STACKED, "steps of each copy: 24"),
        ({"type": "sac", "buffer_size": "x", "burn_in": -1}, STACKED, "whole number"),
        ({"type": "ppo"}, {"memory": "relu"}, "relu is not recurrent"),
    ],
)
def test_refusals(algorithm, network, message):
    with pytest.raises(UsageError, match=message):
        Rig(spec_of(algorithm, network=network), ACTION_OF[algorithm["type"]])
