"""The optimiser against its formula, with roots from an eigendecomposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlgraph.algorithms.shampoo import Shampoo
from rlgraph.engine.machine import Machine
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import Variable
from rlgraph.model.node import Parameter


def inverse_root(total):
    if not 1 < len(total) <= 256:
        return np.eye(len(total))
    values, vectors = np.linalg.eigh(total)
    return vectors * (values / values.mean() + 1e-3) ** -0.5 @ vectors.T


@pytest.mark.parametrize("shape", [(5, 3), (4,), (6, 1), (), (2, 2, 3), (300, 2)])
def test_steps(shape):
    w, gradient = Parameter("w", shape, 0.0), Variable("gradient", shape)
    rule = Shampoo("optimizer", {"beta1": 0.9, "beta2": 0.99, "damping": 1e-3})
    with Program() as step:
        rule.step({w: gradient}, rate=0.1, scale=0.5)
    machine, rng = Machine({"step": step}), np.random.default_rng(0)
    machine.run("step")  # A gradient of zero moves nothing.
    expected = mean = left = right = size = 0
    for t in range(1, 40):
        machine.arrays["gradient"][...] = drawn = np.cumsum(rng.normal(size=shape)).reshape(shape)
        machine.run("step")
        g = 0.5 * drawn.reshape(-1, shape[-1] if shape else 1)
        mean, left, right = 0.9 * mean + 0.1 * g, 0.99 * left + g @ g.T, 0.99 * right + g.T @ g
        if t <= 16 or t == 32:
            before, after = inverse_root(left), inverse_root(right)
        size = 0.95 * size + np.mean((before @ g @ after) ** 2)
        expected -= 0.1 * before @ mean @ after / np.sqrt(size * 0.05 / (1 - 0.95 ** (t + 1)))
    assert_allclose(machine.arrays["w"].reshape(g.shape), expected, atol=2e-3)
