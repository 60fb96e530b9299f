"""Cases that other libraries get wrong in silence, each for every algorithm that it applies to."""

import numpy as np
import pytest
from gymnasium import spaces

from rlgraph.compiler.player import Player
from rlgraph.engine.machine import Machine
from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import constant
from rlgraph.training.state import policy_arrays
from tests.algorithms.rig import ACTION_OF, ACTIONS, PAIRS, Rig, eager, having, keys, spec_of
from tools.small_runs import ALGORITHMS

OFF_POLICY = having("buffer_size")


def on_trunk(name, kind, trunk):
    """A network whose outputs all read one trunk."""
    plain = Rig(spec_of(eager(name), preprocess={}, network={"hidden": []}), ACTIONS[kind])
    blocks = {"trunk": {"input": "obs", "layers": trunk}}
    for block, settings in plain.experiment.spec["network"].items():
        source = {"concat": ["trunk", "action"]} if "concat" in settings else {"input": "trunk"}
        blocks[block] = {**source, "layers": settings["layers"]}
    return blocks


def assert_stays_finite(rig, steps=24):
    """A run halts on a loss that is not finite, and a gradient would show in the weights."""
    rig.run(steps)
    assert rig.arrays["clock/updates"] > 1
    for name, array in rig.arrays.items():
        assert np.isfinite(array).all() or name.startswith("pause/"), name


@pytest.mark.parametrize("after", [[], [{"epsilon_mix": 0.01}]], ids=["softmax", "epsilon_mix"])
@pytest.mark.parametrize("name", having("log_std_init"))
def test_huge_logits(name, after):
    logits = [{"dense": "auto"}, {"linear": {"b": [1e4, -1e4, 0]}}, "softmax", *after]
    network = on_trunk(name, "discrete", [{"dense": 4}])
    network["actor"]["layers"] = logits
    assert_stays_finite(
        Rig(spec_of(eager(name, ent_coef=0.1), network=network), ACTIONS["discrete"])
    )


def test_huge_action_values_under_boltzmann_exploration():
    q = {"input": "obs", "layers": [{"dense": "auto"}, {"linear": {"b": [1e4, -1e4, 0]}}]}
    spec = spec_of(eager("dqn", temperature=0), network={"q": q})
    assert_stays_finite(Rig(spec, ACTIONS["discrete"]))


@pytest.mark.parametrize("offset", [-11, -200])
@pytest.mark.parametrize("name", [x for x, y in PAIRS if y == "box" and ALGORITHMS[x].stochastic])
def test_a_deviation_near_zero(name, offset):
    network = on_trunk(name, "box", [{"dense": 4}])
    layers = [{"dense": "auto"}, {"linear": {"b": offset}}, "softplus"]
    network["std"] = {"input": "trunk", "layers": layers}
    assert_stays_finite(Rig(spec_of(eager(name, ent_coef=0.1), network=network), ACTIONS["box"]))


def test_a_saturated_squash():
    network = on_trunk("sac", "box", [{"dense": 4}])
    network["actor"]["layers"].append({"linear": {"b": [1e4, -1e4]}})
    assert_stays_finite(Rig(spec_of(eager("sac"), network=network), ACTIONS["box"]))


@pytest.mark.parametrize("name", having("normalize_advantage"))
def test_equal_advantages(name):
    rig = Rig(spec_of(eager(name, normalize_advantage=True), preprocess={}), ACTIONS["discrete"])
    start = rig.weights("network/actor")
    for _ in range(4):
        rig.act(0.0)
        rig.learn(0.0, 1.0, terminated=True)
    assert rig.arrays["clock/updates"] > 0
    np.testing.assert_equal(rig.weights("network/actor"), start)
    assert_stays_finite(rig)


@pytest.mark.parametrize(("name", "kind"), [x for x in PAIRS if "batch_size" in keys(x[0])])
def test_a_minibatch_of_one(name, kind):
    """For an on-policy algorithm, it is the last of a rollout."""
    sizes = {"n_steps": 5, "batch_size": 4} if "n_epochs" in keys(name) else {"batch_size": 1}
    network = on_trunk(name, kind, [{"dense": 4}, "batch_norm"])
    assert_stays_finite(Rig(spec_of(eager(name, **sizes), network=network), ACTIONS[kind]))


@pytest.mark.parametrize("name", having("normalize_advantage"))
def test_standardising_leaves_something_to_learn_from_batches_of_one(name):
    algorithm = eager(name, n_steps=1, normalize_advantage=True, ent_coef=0)
    rig = Rig(spec_of(algorithm), ACTIONS["discrete"])
    start = rig.weights()["network/actor/dense1/b"]
    assert (rig.run(2).weights()["network/actor/dense1/b"] != start).all()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_normalize_agrees_with_two_passes(name):
    def observe(rng, shape):
        return rng.normal([1800, 7, 0], [0.01, 0, 3], shape)

    blocks = {"standard": {"input": "obs", "layers": ["normalize"]}}
    rig = Rig(spec_of(eager(name), None, 3, preprocess=blocks), ACTION_OF[name])
    seen = np.array([x.obs for step in rig.play(200, observe) for x in step], float)
    found = rig.compute(lambda: {"x": rig.model.forward({"obs": constant(seen)})["standard"]})["x"]
    deviation = seen.std(0)
    expected = (seen - seen.mean(0)) / np.where(deviation, deviation, 1)
    np.testing.assert_allclose(found, expected, atol=2e-6)


@pytest.mark.parametrize("name", having("gae_lambda"))
def test_normalize_is_frozen_within_a_rollout(name):
    blocks = {"standard": {"input": "obs", "layers": ["normalize"]}}
    rig = Rig(spec_of(eager(name, n_steps=4), preprocess=blocks), ACTION_OF[name])
    centers = [rig.arrays["preprocess/standard/normalize0/center"][0] for _ in rig.play(12)]
    assert (np.flatnonzero(np.diff(centers)) + 2).tolist() == [4, 8, 12]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_rewards_that_never_vary_are_not_scaled(name):
    rig = Rig(spec_of(eager(name, normalize_reward=True)), ACTION_OF[name])
    for _ in range(5):
        rig.act(0.0)
        rig.learn(0.0, 0.3, terminated=True)
    scaled = rig.compute(lambda: {"reward": rig.learner.context.rewards(constant([[0.3]]))})[
        "reward"
    ]
    assert scaled.item() == pytest.approx(0.3)


def returns_in(rig):
    def record():
        batch = rig.algorithm.replay.sample(200, 3)
        parts = [
            batch.obs["obs"][:, :1],
            batch.reward,
            batch.discount,
            batch.next_obs["obs"][:, :1],
        ]
        return {"rows": fn.concat(parts)}

    return {row[0]: tuple(row[1:]) for row in rig.compute(record)["rows"].tolist()}


@pytest.mark.parametrize("name", OFF_POLICY)
def test_three_step_returns(name):
    """Each is (the return, the bootstrap's factor, the observation that it values)."""
    rig = Rig(spec_of(eager(name, buffer_size=4, n_steps=3, gamma=0.5)), ACTION_OF[name])

    def step(obs, reward, **ending):
        rig.act(obs)
        rig.learn(obs + 1, reward, **ending)

    for obs, reward in enumerate([1, 2, 4]):
        step(obs, reward)
    assert returns_in(rig) == {0: (3, 0.125, 3), 1: (4, 0.25, 3), 2: (4, 0.5, 3)}
    step(3, 1)
    step(4, 2, truncated=True)
    step(10, 4)  # The ring has wrapped, and the oldest row lies right after this one.
    assert returns_in(rig) == {2: (5, 0.125, 5), 3: (2, 0.25, 5), 4: (2, 0.5, 5), 10: (4, 0.5, 11)}
    step(11, 8, terminated=True)
    assert returns_in(rig)[10] == (8, 0, 12)


@pytest.mark.parametrize(("name", "kind"), [x for x in PAIRS if x[0] in OFF_POLICY])
def test_one_sync_moves_every_target_once(name, kind):
    algorithm = eager(name, tau=0.25, target_update_interval=2, learning_starts=100)
    network = on_trunk(name, kind, [{"dense": 4}, "batch_norm", "relu"])
    rig = Rig(spec_of(algorithm, network=network), ACTIONS[kind])
    for array in rig.weights():
        rig.arrays[array][...] = not array.startswith("target/")
    targets = rig.run(3).weights("target/")
    assert {"target/network/trunk/batch_norm0/" + x for x in ("mean", "variance")} < targets.keys()
    assert {x for array in targets.values() for x in array.flat} == {0.25}


@pytest.mark.parametrize("copies", [1, 3, 4])
@pytest.mark.parametrize("name", OFF_POLICY)
def test_intervals_count_steps_of_all_copies(name, copies):
    """With live weights of 1 that stay put, a target that starts at 0 counts the syncs."""
    intervals = {"train_freq": 10, "target_update_interval": 501, "learning_starts": 0}
    rig = Rig(
        spec_of(eager(name, tau=0.25, learning_rate=0, **intervals), None, copies), ACTION_OF[name]
    )
    target = next(iter(rig.weights("target/")))
    rig.arrays[target][...], rig.arrays[target.removeprefix("target/")][...] = 0, 1
    for _ in range(-(-5010 // copies)):
        rig.act(0.0)
        rig.learn(0.0, 0.0)
    assert rig.arrays["clock/updates"] == 501
    np.testing.assert_allclose(rig.arrays[target], 1 - 0.75**10, rtol=1e-6)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_acting_uses_no_dropout_and_the_stored_statistics(name, kind):
    """It acts, in training and in evaluation, as the same network with both folded away."""
    noisy = [{"dense": {"units": 4, "dropout": 0.3}}, {"batch_norm": 0.2}, {"dropout": 0.5}]
    rig, plain = (
        Rig(spec_of(eager(name), None, 2, network=on_trunk(name, kind, trunk)), ACTIONS[kind]).run(
            12
        )
        for trunk in (noisy, [{"dense": 4}])
    )
    norm = {k.split("/")[-1]: x for k, x in rig.weights("network/trunk/batch_norm0").items()}
    assert (norm["mean"] != 0).all() and (norm["variance"] != 1).all()
    for array in plain.arrays.keys() & rig.arrays.keys():
        plain.arrays[array][...] = rig.arrays[array]
    gain = norm["scale"] / np.sqrt(norm["variance"] + 1e-5)
    w, b = (plain.arrays[f"network/trunk/dense0/{x}"] for x in "wb")
    w[...], b[...] = w * gain, (b - norm["mean"]) * gain + norm["offset"]

    def actions(rig):
        player = Player(rig.experiment, sample=False)
        machine = Machine(player.programs, shared=policy_arrays(rig.machine))
        for obs in np.random.default_rng(0).normal(0, 3, (20, 2, 3)):
            machine[player.ports.obs][...] = obs[0]
            assert machine.run("act") is None
            yield np.vstack([rig.act(obs), machine[player.ports.action]])

    np.testing.assert_allclose(list(actions(rig)), list(actions(plain)), atol=1e-4)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_an_update_moves_batch_statistics_once(name, kind):
    """Although twins, targets and the actor all pass through the trunk."""
    network = on_trunk(name, kind, [{"batch_norm": 0.25}, {"dense": 4}])
    rig = Rig(spec_of(eager(name), network=network), ACTIONS[kind])
    rig.run(8, lambda rng, shape: np.ones(shape))
    mean = rig.arrays["network/trunk/batch_norm0/mean"]
    kept = 1 - 0.25 / (32 if rig.experiment.outline.batch_size == 1 else 1)
    np.testing.assert_allclose(mean, 1 - kept ** rig.arrays["clock/updates"], rtol=1e-5)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_max_abs_weight_clips_weights_and_not_biases(name, kind):
    network = on_trunk(name, kind, [{"dense": {"units": 8, "max_abs_weight": 0.125}}])
    weights = Rig(spec_of(eager(name), network=network), ACTIONS[kind]).run(8).weights()
    assert np.abs(weights["network/trunk/dense0/w"]).max() == 0.125
    assert np.abs(weights["network/trunk/dense0/b"]).max() > 0.2


@pytest.mark.parametrize(
    ("name", "kind"), [x for x in PAIRS if "critic_learning_rate" in keys(x[0])]
)
def test_only_the_critic_reads_its_own_inputs(name, kind):
    network = on_trunk(name, kind, [{"dense": 4}])
    network["trunk"]["input"], critic = "seen", network["critic"]
    critic["concat"] = [*critic.get("concat", []), critic.pop("input", "seen"), "secret"]
    observations = spaces.Dict(secret=spaces.Box(-9, 9, (1,)), seen=spaces.Box(-9, 9, (2,)))
    rig = Rig(spec_of(eager(name), network=network), ACTIONS[kind], observations)
    before = rig.weights()["network/critic/dense0/w"][-1]
    outputs = rig.run(12).outputs([[-5, 1, 2], [5, 1, 2]])
    assert rig.weights()["network/critic/dense0/w"][-1] != before
    np.testing.assert_array_equal(*outputs["action"])
    assert np.ptp(outputs["value"]) > 0


def test_a_dqn_may_have_a_block_named_critic():
    network = {
        "critic": {"input": "obs", "layers": [{"dense": 1}]},
        "advantage": {"input": "obs", "layers": [{"dense": 3}]},
        "q": {"concat": ["critic", "advantage"], "layers": ["dueling"]},
    }
    assert_stays_finite(Rig(spec_of(eager("dqn"), network=network), ACTIONS["discrete"]))
