"""A Discrete with many values costs one row of a dense layer's weights."""

import sys
from itertools import count

import numpy as np
import pytest
from gymnasium import spaces

import rlgraph
from rlgraph import nn
from tests.algorithms.rig import ACTION_OF, Rig, eager, spec_of
from tests.model.blocks import Block, box
from tests.test_export import random_policy


def test_the_rows_are_those_of_the_one_hot_product():
    space = spaces.Dict(
        a=box(-1, 1, 2),
        b=spaces.Discrete(100, start=-5),
        c=spaces.Discrete(3),
        d=spaces.Discrete(70),
    )
    block, batch = Block("network", [{"dense": 4}], space), [space.sample() for _ in range(20)]
    w, b = (block.arrays[f"network/x/dense0/{name}"] for name in "wb")
    codes = np.array([spaces.flatten(space, x) for x in batch])
    np.testing.assert_allclose(block(*batch), codes @ w + b, atol=1e-6)


def test_a_value_outside_its_range_has_no_row():
    coded = {"coded": {"input": "obs", "layers": ["features"]}}
    network = {"q": {"input": "coded", "layers": [{"dense": 2}]}}
    spec = spec_of(eager("dqn"), preprocess=coded, network=network)
    rig = Rig(spec, spaces.Discrete(2), spaces.Box(0, 99, (2,), int))
    frame = {"obs": nn.Variable("batch", (1, 2), initial=np.array([[100, 7]]))}
    found = rig.compute(lambda: {"q": rig.algorithm.forward(frame)["q"]})["q"]
    w, b = (rig.arrays[f"network/q/dense0/{name}"] for name in "wb")
    np.testing.assert_allclose(found[0], w[107] + b, atol=1e-6)


@pytest.mark.parametrize("name", ACTION_OF)
def test_no_step_writes_a_code_out(name):
    """Only an update's passes over the table itself are that large."""
    rig = Rig(spec_of(eager(name), copies=2), ACTION_OF[name], spaces.Discrete(5000))
    assert max(x.size for x in rig.learner.act.tensors()) < 100
    for x in rig.learner.update.tensors():
        assert x.size < 5000 or (x.op in ("take_grad", "reshape", "add") and x.size % 4 == 0), x
        assert x.op != "matmul" or max(y.size for y in x.inputs) < 100


def test_loading_a_policy_is_linear_in_its_heads(tmp_path):
    def lines_run(heads):
        (folder := tmp_path / str(heads)).mkdir()
        random_policy(folder, box(-1, 1, 4), spaces.MultiBinary(heads), {})
        rlgraph.load(folder)
        lines, tracer = count(), sys.gettrace()

        def trace(*_):
            next(lines)
            return trace

        sys.settrace(trace)
        try:
            rlgraph.load(folder)
        finally:
            sys.settrace(tracer)
        return next(lines)

    few, more, most = map(lines_run, (2, 22, 42))
    assert most - more < 1.01 * (more - few)
