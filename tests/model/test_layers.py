"""Each network layer and initialiser against its formula in NumPy."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlgraph.errors import UsageError
from rlgraph.layers import STAGES, initializers
from rlgraph.layers.initializers import INITIALIZERS
from tests.model.blocks import Block, box

SOURCES, LAYERS = STAGES["network"]

network = partial(Block, "network")
FOUR = box(-np.inf, np.inf, 4)
X = np.random.default_rng(0).normal(0, 3, (5, 4)).astype(np.float32).astype(float)
ALL = (-np.inf, np.inf)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def standard(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


# The block, its value for X, and its range.
FORMULAS = {
    "input": ({"input": "obs"}, X, ALL),
    "concat": ({"concat": ["obs", "obs"]}, np.hstack([X, X]), ALL),
    "sum": ({"sum": ["obs", "obs", "obs"]}, 3 * X, ALL),
    "relu": (["relu"], np.maximum(X, 0), (0, np.inf)),
    "leaky_relu": (["leaky_relu"], np.maximum(X, 0.01 * X), ALL),
    "leaky_relu with a slope": ([{"leaky_relu": -0.2}], np.where(X > 0, X, -0.2 * X), ALL),
    "tanh": (["tanh"], np.tanh(X), (-1, 1)),
    "sigmoid": (["sigmoid"], 1 / (1 + np.exp(-X)), (0, 1)),
    "softplus": (["softplus"], np.log(1 + np.exp(X)), (0, np.inf)),
    "softmax": (["softmax"], softmax(X), (0, 1)),
    "softmax at a temperature": ([{"softmax": 0.434}], softmax(X / 0.434), (0, 1)),
    "epsilon_mix": (["softmax", {"epsilon_mix": 0.1}], 0.9 * softmax(X) + 0.025, (0, 1)),
    "epsilon_mix of none": (["softmax", {"epsilon_mix": 0}], softmax(X), (0, 1)),
    "epsilon_mix of all": (["softmax", {"epsilon_mix": 1}], np.full(X.shape, 0.25), (0, 1)),
    "linear": (["tanh", {"linear": {"w": -2, "b": 3}}], 3 - 2 * np.tanh(X), (1, 5)),
    "clip": ([{"clip": [-1, 2]}], X.clip(-1, 2), (-1, 2)),
    "layer_norm": (["layer_norm"], standard(X, 1), ALL),
    "dueling": (["dueling"], X[:, :1] + X[:, 1:] - X[:, 1:].mean(1, keepdims=True), ALL),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formula(name):
    layers, expected, bounds = FORMULAS[name]
    block = network(layers, FOUR)
    assert_allclose(block(*X), expected, rtol=1e-5, atol=1e-6)
    assert [set(bound) for bound in block.range()] == [{bound} for bound in bounds]


def test_every_layer_has_a_test():
    with_state = {name for name in LAYERS if f"test_{name}" in globals()}
    # These are in tests/pictures.
    with_state |= {"conv2d", "max_pool", "avg_pool", "embedding", "elu", "silu", "gelu"}
    with_state |= {"gru", "lstm", "lru"}  # in tests/memory
    assert {*LAYERS, *SOURCES} <= {*FORMULAS, *with_state}


def test_dense():
    block = network([{"dense": 3}], FOUR)
    w, b = (block.arrays[f"network/x/dense0/{name}"] for name in "wb")
    assert b.all()
    assert_allclose(block(*X), X @ w + b, atol=1e-6)


def test_bilinear():
    block = network(["tanh", {"bilinear": {"signal": "obs", "units": 2}}], FOUR)
    assert not block(*X).any()
    w, b = (block.arrays[f"network/x/bilinear0/{name}"] for name in "wb")
    w[...], b[...] = (np.random.default_rng(1).normal(size=x.shape) for x in (w, b))
    expected = [(np.tanh(x) @ w + b).reshape(2, 4) @ x for x in X]
    assert_allclose(block(*X), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("layer", [{"dropout": 0.2}, {"dense": {"units": 4, "dropout": 0.2}}])
def test_dropout(layer):
    """The rate is the probability of dropping, and a dense layer drops its input."""
    block, ones = network([layer], FOUR), np.ones((2500, 4))
    for name, value in (("w", np.eye(4)), ("b", 10)) if "dense" in layer else ():
        block.arrays[f"network/x/dense0/{name}"][...] = value
    bias = 10 * ("dense" in layer)
    values, counts = np.unique(block(*ones, learning=True) - bias, return_counts=True)
    assert values.tolist() == [0, 1.25]
    assert counts[0] == pytest.approx(2000, abs=120)
    assert (block(*ones) - bias == 1).all()


def with_affine(block, layer):
    block.arrays[f"network/x/{layer}0/scale"][...] = [1, 2, 3, 4]
    block.arrays[f"network/x/{layer}0/offset"][...] = 5
    return lambda y: y * [1, 2, 3, 4] + 5


def test_layer_norm_with_a_learned_scale_and_offset():
    block = network([{"layer_norm": True}], FOUR)
    assert_allclose(block(*X), standard(X, 1), atol=1e-6)
    affine = with_affine(block, "layer_norm")
    assert_allclose(block(*X), affine(standard(X, 1)), rtol=1e-5)


def test_batch_norm():
    block = network([{"batch_norm": 0.1}], FOUR)
    affine = with_affine(block, "batch_norm")
    assert_allclose(block(*X, learning=True), affine(standard(X, 0)), atol=1e-5)
    mean, variance = 0.1 * X.mean(0), 0.9 + 0.1 * X.var(0, ddof=1)
    stored = affine((X - mean) / np.sqrt(variance + 1e-5))
    assert_allclose(block(*X), stored, atol=1e-5)
    assert_allclose(block(X[0], learning=True), stored[:1], atol=1e-5)  # a batch of one


def test_batch_norm_learns_the_statistics_from_batches_of_one():
    block = network([{"batch_norm": 0.5}], FOUR)
    block([4, 4, 4, 4], learning=True)
    statistics = [block.arrays[f"network/x/batch_norm0/{x}"][0] for x in ("mean", "variance")]
    assert statistics == [4 / 64, 1 + (16 - 1) / 64]  # a 32nd of the momentum


def first_weights(init, inputs=200, units=100):
    block = network([{"dense": {"units": units, "init": init}}], box(0, 1, inputs))
    return [block.arrays[f"network/x/dense0/{name}"] for name in "wb"]


VARIANCES = {
    "uniform": 1 / (3 * 200),
    "glorot": 2 / (200 + 100),
    "he": 2 / 200,
    "orthogonal": 1 / 200,
    "sparse": 0.1 / (3 * 200),
    "zeros": 0,
}


@pytest.mark.parametrize("name", INITIALIZERS)
def test_an_initialisers_variance(name):
    w, b = first_weights(name)
    assert np.mean(w**2) == pytest.approx(VARIANCES[name], rel=0.06)
    assert b.any() == (name == "uniform")
    if name not in ("sparse", "zeros"):
        assert_allclose(first_weights({name: 3})[0], 3 * w, rtol=1e-6)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_orthogonal_weights(shape):
    assert_allclose(np.linalg.svd(first_weights("orthogonal", *shape)[0])[1], 1, atol=1e-6)


def test_a_large_layer_gets_the_same_orthogonal_weights_by_the_faster_way(monkeypatch):
    exact = initializers.orthogonal(np.random.default_rng(0), 30, 50, gain=2.0)
    monkeypatch.setattr(initializers, "LARGE", 1)
    fast = initializers.orthogonal(np.random.default_rng(0), 30, 50, gain=2.0)
    assert fast.dtype == np.float32
    assert_allclose(fast, exact, atol=1e-5)


@pytest.mark.parametrize(("inputs", "kept"), [(200, 20), (2, 1)])
def test_sparse_weights_leave_no_unit_without_input(inputs, kept):
    assert set(np.count_nonzero(first_weights("sparse", inputs)[0], axis=0)) == {kept}


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([{"epsilon_mix": 0.1}], "put softmax before it"),
        ([{"dense": 1}, "dueling"], "at least one advantage"),
        ([{"linear": [1, 2]}], "w has 2 values, but the input has 4"),
    ],
)
def test_what_cannot_work_is_refused(layers, message):
    with pytest.raises(UsageError, match=message):
        network(layers, FOUR)
