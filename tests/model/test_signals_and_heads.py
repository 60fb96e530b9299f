"""How spaces become signals and heads."""

import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from rlgraph.errors import UsageError
from rlgraph.graph.tensor import constant
from tests.algorithms.rig import PAIRS, Rig, eager, having, spec_of
from tests.model.blocks import Block, box

NESTED = Dict(
    z=box(0, 9, 2, 1),
    m=Dict(k=Discrete(3, start=-1)),
    a=Tuple([MultiBinary(2), MultiDiscrete([5])]),
)
VALUE = {"z": [[7], [8]], "m": {"k": 0}, "a": ([1, 0], [4])}


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        ("obs", [1, 0, 4, 0, 1, 0, 7, 8]),
        ("z", [7, 8]),
        ("obs.z", [7, 8]),
        ("m.k", [0, 1, 0]),
        ("a.1", [4]),
        ("obs.a.0", [1, 0]),
    ],
)
def test_a_network_one_hot_encodes_a_discrete_signal_and_flattens_any_other(signal, expected):
    assert Block("network", {"input": signal}, NESTED)(VALUE).tolist() == [expected]


def test_a_block_shadows_a_bare_key():
    z = {"input": "obs.z", "layers": [{"linear": 2}]}
    block = Block("network", {"concat": ["z", "obs.z"]}, NESTED, z=z)
    assert block(VALUE).tolist() == [[14, 16, 7, 8]]


def test_obs_leaves_out_the_action_mask():
    observations = Dict(legal=MultiBinary(3), x=box(0, 1, 2))
    rig = Rig(spec_of("dqn", {"action_mask": "legal"}), Discrete(3), observations)
    assert rig.arrays["network/q/dense0/w"].shape == (2, 4)


def test_auto_units_leave_room_for_the_value_before_dueling():
    q = {"input": "obs", "layers": [{"dense": "auto"}, "dueling"]}
    rig = Rig(spec_of("dqn", network={"q": q}), Discrete(5))
    assert rig.arrays["network/q/dense0/b"].shape == (6,)


CONTINUOUS = Dict(b=box([0, -10, 2], [1, 30, 2]), a=Tuple([box(3, 4, 2, 2), box(-1, 0, 1)]))
HEADS = [
    (MultiDiscrete([3, 2], start=[5, -1]), {"actor_0": 3, "actor_1": 2}),
    (MultiBinary(2), {"actor_0": 2, "actor_1": 2}),
    (Tuple([Discrete(4), box(1, 2, 3)]), {"actor_0": 4, "actor_1": 3}),
    (Dict(turn=box(-5, 5, 2), gear=Discrete(3, start=-1)), {"gear": 3, "turn": 2}),
    (Dict(arm=Dict(grip=MultiDiscrete([2, 4]))), {"arm.grip_0": 2, "arm.grip_1": 4}),
]
CASES = [(name, *case) for name in having("log_std_init") for case in HEADS]
CASES += [(name, CONTINUOUS, {"a.0": 4, "a.1": 1, "b": 3}) for name, kind in PAIRS if kind == "box"]


@pytest.mark.parametrize(("name", "actions", "heads"), CASES)
def test_each_head_learns_and_its_actions_are_in_the_space(name, actions, heads):
    rig, seen = Rig(spec_of(eager(name)), actions), set()
    assert {x.name: rig.model.blocks[x.name].shape[0] for x in rig.experiment.task.heads} == heads
    start = rig.weights("network/")
    for _ in rig.play(24):
        assert actions.contains(rig.experiment.task.actions.read(rig.arrays["port/action"][0]))
        seen.add(tuple(rig.arrays["port/action"][0]))
    assert len(seen) > 3
    assert all((start[k] != x).any() for k, x in rig.weights("network/").items())


def test_the_networks_units_span_the_box():
    rig = Rig(spec_of("ddpg"), box([0, -10, 2], [1, 30, 2]))
    task, units = rig.experiment.task, np.repeat([[-9], [-1], [0.5], [1], [9]], 3, axis=1)
    sent = rig.compute(lambda: {"x": task.to_environment(constant(units))})["x"]
    assert sent.tolist() == [[0, -10, 2], [0, -10, 2], [0.75, 20, 2], [1, 30, 2], [1, 30, 2]]
    assert task.heads[0].from_environment(sent[2]).tolist() == [0.5, 0.5, 0]


def test_each_head_has_its_own_mask():
    observations = Dict(g=MultiBinary(2), h=MultiBinary(3), x=box(0, 1, 1))
    env = {"action_mask": {"hand": "h", "gear": "g"}}
    rig = Rig(spec_of("a2c", env, 20), Dict(gear=Discrete(2), hand=Discrete(3)), observations)
    assert {tuple(row) for row in rig.act([0, 1, 1, 0, 1, 0])} == {(1, 0), (1, 2)}


@pytest.mark.parametrize(
    "actions",
    [
        Dict(critic=box(0, 1, 1)),
        Dict(a=box(0, 1, 1), a_std=box(0, 1, 1)),
        Dict(a=MultiDiscrete([2, 2]), a_0=Discrete(2)),
    ],
)
def test_heads_whose_names_collide_are_refused(actions):
    with pytest.raises(UsageError, match="two blocks the name"):
        Rig(spec_of("a2c"), actions)
