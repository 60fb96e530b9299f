"""Each preprocessor against a calculation by hand, with the range and type that it infers."""

from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiDiscrete
from numpy.testing import assert_allclose, assert_array_equal

from rlgraph.errors import UsageError
from rlgraph.layers import STAGES
from tests.model.blocks import Block, box

SOURCES, PREPROCESSORS = STAGES["preprocess"]

preprocess = partial(Block, "preprocess")
ANY = box(-np.inf, np.inf, 3)
PAIR = Dict(a=ANY, b=ANY)
BINARY = [[0] * 3, [1] * 3]


def tile(k):
    return [0] * k + [1] * 4 + [0] * (7 - k)


# The block, its space, observations, its values for them, its range, and whether it is whole.
EXAMPLES = {
    "input": ({"input": "obs"}, box(-1, 2, 1), [[0.5]], [[0.5]], [[-1], [2]], False),
    "not": (["not"], ANY, [[0, 0.5, -0.5]], [[1, 0, 0]], BINARY, True),
    "and": (
        {"and": ["a", "b"]},
        PAIR,
        [{"a": [0, -0.5, 2], "b": [0.5, 0, 2]}],
        [[0, 0, 1]],
        BINARY,
        True,
    ),
    "or": (
        {"or": ["a", "b"]},
        PAIR,
        [{"a": [0, -0.5, 0], "b": [0.5, 0, 0]}],
        [[1, 1, 0]],
        BINARY,
        True,
    ),
    "equals": ([{"equals": 0.1}], ANY, [[0.1, 0, -0.1]], [[1, 0, 0]], BINARY, True),
    "decode": (
        {"decode": ["a", "b"]},
        Dict(a=Discrete(3), b=Discrete(2)),
        [{"a": 2, "b": 1}, {"a": 1, "b": 0}],
        [5, 1],
        [0, 5],
        True,
    ),
    "decode from each start": (
        {"decode": ["b", "a", "c"]},
        Dict(a=Discrete(3, start=-1), b=Discrete(2), c=Discrete(4, start=5)),
        [{"a": 0, "b": 1, "c": 7}],
        [1 + 2 * 1 + 6 * 2],
        [0, 23],
        True,
    ),
    "concat": (
        {"concat": ["b", "a"]},
        Dict(a=box(0, 9, 2, 1), b=Discrete(3)),
        [{"a": [[4], [5]], "b": 2}],
        [[2, 4, 5]],
        [[0, 0, 0], [2, 9, 9]],
        False,
    ),
    "features": (
        ["features"],
        MultiDiscrete([3, 3]),
        [[0, 2]],
        [[[1, 0, 0], [0, 0, 1]]],
        [[[0] * 3] * 2, [[1] * 3] * 2],
        True,
    ),
    "features from a start": (
        ["features"],
        Discrete(3, start=-1),
        [-1, 1],
        [[1, 0, 0], [0, 0, 1]],
        BINARY,
        True,
    ),
    "partition": (
        [{"partition": 4}],
        box(1, 3, 3),
        [[1.4999, 1.5, 3], [-9, 2.5, 9]],
        [[0, 1, 3], [0, 3, 3]],
        [[0] * 3, [3] * 3],
        True,
    ),
    "partition of whole numbers": (
        [{"partition": 3}],
        Discrete(7),
        range(7),
        [0, 0, 1, 1, 2, 2, 2],
        [0, 2],
        True,
    ),
    "partition of a given range": (
        [{"partition": {"cells": 2, "low": 0, "high": [2, 8, 0]}}],
        ANY,
        [[1, 1, 1]],
        [[1, 0, 0]],
        BINARY,
        True,
    ),
    "tiles": (
        [{"tiles": 2}],
        box(1, 3, 1),
        [[1.25], [3], [0]],
        [[tile(1)], [tile(7)], [tile(0)]],
        [[[0] * 11], [[1] * 11]],
        True,
    ),
    "mask": (
        {"input": "a", "layers": [{"mask": "b"}]},
        Dict(a=box(1, 9, 2, 2), b=box(-1, 1, 2)),
        [{"a": [[1, 2], [3, 4]], "b": [0, -0.5]}],
        [[[0, 0], [3, 4]]],
        [[[0, 0]] * 2, [[9, 9]] * 2],
        False,
    ),
    "mask by one value": (
        {"input": "a", "layers": [{"mask": "b"}]},
        Dict(a=box(-2, -1, 1), b=Discrete(3)),
        [{"a": [-1], "b": 0}, {"a": [-1], "b": 2}],
        [[0], [-1]],
        [[-2], [0]],
        False,
    ),
    "minmax": (
        ["minmax"],
        box([0, -10, 2], [1, 30, 2]),
        [[0.5, 0, 2]],
        [[0.5, 0.25, 0]],
        [[0] * 3, [1, 1, 0]],
        False,
    ),
    "minmax of a given range": (
        [{"minmax": {"low": 0, "high": 2}}],
        box(-4, 4, 1),
        [[3]],
        [[1.5]],
        [[-2], [2]],
        False,
    ),
    "scale": (
        [{"scale": [2, -1, 0]}],
        box(0, np.inf, 3),
        [[1, 2, 3]],
        [[2, -2, 0]],
        [[0, -np.inf, 0], [np.inf, 0, 0]],
        False,
    ),
    "scale by dividing": ([{"scale": {"divide": 4}}], Discrete(9), [2], [0.5], [0, 2], False),
    "clip": (
        [{"clip": [-1, [1, 2, 3]]}],
        ANY,
        [[-5, 0.5, 5]],
        [[-1, 0.5, 3]],
        [[-1] * 3, [1, 2, 3]],
        False,
    ),
    "clip of whole numbers": ([{"clip": [1, 20]}], Discrete(9), [0, 8], [1, 8], [1, 8], True),
    "select": (
        [{"select": [-1, 0, 1, 1]}],
        box([0, 1, 2], [7, 8, 9]),
        [[4, 5, 6]],
        [[6, 4, 5, 5]],
        [[2, 0, 1, 1], [9, 7, 8, 8]],
        False,
    ),
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example):
    layers, space, observations, values, bounds, integer = EXAMPLES[example]
    block = preprocess(layers, space)
    assert block(*observations).tolist() == values
    assert (block.range(), block.signal.integer) == (bounds, integer)


def test_every_preprocessor_has_a_test():
    stateful = {name for name in PREPROCESSORS if f"test_{name}" in globals()}
    stateful |= {"transpose", "reshape"}  # These are in tests/pictures.
    assert {*PREPROCESSORS, *SOURCES} <= {*EXAMPLES, *stateful}


def episodes(block, *observations):
    """The block's value as the agent acts on each observation of each episode."""
    values = []
    for episode in observations:
        for t, observation in enumerate(episode, 1):
            block.act(observation)
            values.append(block(observation)[0].tolist())
            block.learn(observation, 0.0, truncated=t == len(episode))
    return values


def test_stack():
    block = preprocess([{"stack": 3}], box([0, -9], [9, 0]))
    a, b, c, d, e = ([n, -n] for n in range(1, 6))
    expected = [[a, a, a], [a, a, b], [a, b, c], [b, c, d], [e, e, e], [e, e, a]]
    assert episodes(block, [a, b, c, d], [e, a]) == expected
    assert block.range() == [[[0, -9]] * 3, [[9, 0]] * 3]


def test_stack_of_a_stack_and_of_one_frame():
    block = preprocess([{"stack": 2}, {"stack": 2}, {"stack": 1}], Discrete(9))
    assert episodes(block, [1, 2, 3])[-1] == [[[1, 2], [2, 3]]]
    assert block.arrays["network/q/dense0/w"].shape == (4 * 9, 2)  # Each is still one-hot.


def test_integrate():
    block = preprocess([{"integrate": {"gain": 0.5, "limit": 2}}], box(-9, 9, 1))
    sums = episodes(block, [[1], [2], [4], [-2], [-9]], [[3]])
    assert sums == [[0.5], [1.5], [2], [1], [-2], [1.5]]  # It does not wind up past its limit.
    assert block.range() == [[-2], [2]]


def test_washout():
    block = preprocess([{"washout": [1, 2, 4]}], box(-99, 99, 1))
    changes = np.array(episodes(block, [[3], [11], [11], [11]], [[5], [5]]))[..., 0]
    # The second lag gives 7, 9, 10, and the third follows that with 4, 5.25.
    assert changes.tolist() == [[0, 0, 0], [8, 8, 4], [0, 4, 5], [0, 2, 4.75], [0] * 3, [0] * 3]


def test_rescale():
    block = preprocess([{"rescale": 3}], box(-np.inf, np.inf, 2))
    episodes(block, [[1, 0], [7, 0]], [[1, 0], [-7, 0]])
    assert_allclose(block([10, 0], [-99, 0.5], [0, 0]), [[2, 0], [-3, 0.5], [0, 0]], rtol=1e-6)


def test_normalize():
    block = preprocess([{"normalize": 3}], box(-np.inf, np.inf, 2))
    episodes(block, [[1, 5], [5, 5]], [[1, 5], [5, 5]])
    assert_allclose(block([4, 5], [-99, 5.5]), [[0.5, 0], [-3, 0.5]])
    assert block.range() == [[-3, -3], [3, 3]]


@pytest.mark.parametrize(
    "layers",
    [
        ["normalize", {"stack": 2}],
        [{"scale": 2}, "normalize", {"stack": 2}, {"select": [0, 1]}],
        ["normalize", {"stack": 2}, {"stack": 2}, {"select": [2, 3]}],
    ],
)
def test_replay_normalises_a_stack_with_todays_statistics(layers):
    block, raw = preprocess(layers, box(-99, 99, 1)), np.array([1, 2, 4, 8, 16, 32.0])
    episodes(block, raw[:, None])
    buffer = block.algorithm.replay.buffer
    frames = block.compute(lambda: {"x": block.model.forward(buffer.read().obs)["x"]})
    today = (raw - raw.mean()) / raw.std()
    expected = np.column_stack([today[[0, 0, 1, 2, 3, 4]], today])
    assert_allclose(frames["x"][:6].reshape(6, 2), expected, atol=1e-6)


def test_copies_have_memories_of_their_own():
    block = preprocess(["integrate"], box(-9, 9, 1), copies=2)
    block.act([[1], [2]])
    block.learn([[0], [0]], 0.0, terminated=[False, True])
    block.act([[3], [4]])
    assert_array_equal(block([3], [4]), [[4], [4]])


@pytest.mark.parametrize(
    ("block", "space", "message"),
    [
        (["features"], ANY, "bounded whole numbers"),
        ([{"partition": 2}], ANY, "no finite range"),
        (["minmax"], box(0, np.finfo(np.float32).max, 1), "no finite range"),
        ([{"tiles": {"count": 2, "low": 1, "high": 0}}], ANY, "low is above high"),
        ([{"clip": [1, 0]}], ANY, "low is above high"),
        ([{"scale": [1, 2]}], ANY, "has 2 values, but the input has 3"),
        ([{"scale": {"divide": [1, 0, 1]}}], ANY, "divide by 0"),
        ([{"select": [3]}], ANY, "indices go up to 2"),
        (["normalize", "integrate"], ANY, "normalize after it"),
        ({"and": ["a", "b"]}, Dict(a=ANY, b=Discrete(2)), "one shape"),
        ({"input": "a", "layers": [{"mask": "b"}]}, Dict(a=ANY, b=box(0, 1, 2)), "prefix"),
        ({"decode": ["a", "a"]}, Dict(a=Discrete(10**5)), "limit"),
    ],
)
def test_what_cannot_work_is_refused(block, space, message):
    with pytest.raises(UsageError, match=message):
        preprocess(block, space)
