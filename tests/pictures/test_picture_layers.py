"""The layers for pictures against ONNX Runtime, finite differences and the oracle."""

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from onnx import TensorProto, helper
from scipy import special

from rlgraph import nn
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.machine import Machine
from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.model.layer import LAYERS, Traits
from tests.engine.test_gradients import check_gradients, noise
from tests.engine.test_kernels import agree, record
from tests.model.blocks import Block, box
from tests.test_export import check_exports, random_policy


def onnx_operator(op, pictures, *weights, **attributes):
    """ONNX has the channels first."""
    arrays = {f"x{i}": x for i, x in enumerate([pictures.transpose(0, 3, 1, 2), *weights])}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in arrays]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node(op, arrays, ["y"], **attributes)], op, inputs, [output]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, arrays)
    return y.transpose(0, 2, 3, 1)


def random_window(rng, shape):
    size = [int(rng.integers(1, min(n, 4) + 1)) for n in shape[:2]]
    return {"size": size, "stride": rng.integers(1, 4, 2).tolist()}


@pytest.mark.parametrize("seed", range(18))
def test_convolution_and_pooling_equal_onnx_runtimes(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(3, 13, 2).tolist(), int(rng.choice([1, 3, 9, 17])))
    pictures, keys = rng.normal(size=(3, *shape)).astype(np.float32), random_window(rng, shape)
    window = {"kernel_shape": keys["size"], "strides": keys["stride"]}
    for layer, op in (("max_pool", "MaxPool"), ("avg_pool", "AveragePool")):
        found = Block("network", [{layer: keys}], box(-9, 9, *shape))(*pictures)
        np.testing.assert_allclose(found, onnx_operator(op, pictures, **window), atol=1e-5)

    padding, auto_pad = [("valid", "VALID"), ("same", "SAME_UPPER")][seed % 2]
    keys |= {"filters": int(rng.choice([1, 5, 16, 35, 70])), "padding": padding}
    block = Block("network", [{"conv2d": keys}, "relu"], box(-9, 9, *shape))
    w, b = (block.arrays[f"network/x/conv2d0/{name}"] for name in "wb")
    expected = onnx_operator(
        "Conv", pictures, w.transpose(3, 2, 0, 1), b, auto_pad=auto_pad, **window
    )
    np.testing.assert_allclose(block(*pictures), np.maximum(expected, 0), atol=1e-5)


def convolved(batch, shape, filters, size, stride):
    x, w, b = noise("x", batch, *shape), noise("w", *size, shape[2], filters), noise("b", filters)
    y = nn.relu(nn.convolve(x, w * 0.1, stride) + b)
    pooled = nn.permute(nn.patches(y, min(2, *y.shape[1:3])).mean(3, keepdims=False), [0, 3, 1, 2])
    return [y, *nn.gradients((pooled * noise("g", *pooled.shape)).sum() * 0.1, [x, w, b])]


@pytest.mark.parametrize(
    "sizes",
    [
        (1, (3, 3, 1), 1, (3, 3), 1),
        (2, (5, 9, 3), 3, (1, 2), (2, 3)),
        (9, (10, 10, 4), 16, (3, 3), 1),
        (7, (20, 20, 8), 70, (4, 4), 2),  # Both gradients take several rounds.
        (3, (6, 7, 1), 2, (1, 1), 1),
        (5, (64, 64, 8), 2, (2, 2), 30),  # The pictures go through two at a time.
    ],
)
def test_the_engine_follows_the_oracle(sizes):
    ticks = agree(lambda: convolved(*sizes), atol=3e-4).ticks["p"]
    assert ticks[OPCODES["matmul_gathered"]] and not ticks[OPCODES["relu"]]


def test_threads_do_not_change_a_convolution():
    programs = record(lambda: convolved(7, (20, 20, 8), 70, (4, 4), 2))
    one, two = Machine(programs), Machine(programs, threads=2)
    one.run("p"), two.run("p")
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(two.arrays[name], array)


def random_picture_spec(rng):
    """A stem on a picture whose channels come first, a residual branch, and a grid of codes."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def between():
        norm = pick("batch_norm", {"layer_norm": True}, {"dropout": 0.2}, {"linear": 0.5})
        return [norm, pick("relu", "elu", "silu", "gelu", "tanh", "leaky_relu")]

    def conv(**keys):
        return {"conv2d": {"filters": 4, **random_window(rng, (3, 3)), **keys}}

    pool = {pick("max_pool", "avg_pool"): random_window(rng, (3, 3))}
    network = {
        "stem": {"input": "last", "layers": [conv(padding=pick("valid", "same")), *between()]},
        "branch": {"input": "stem", "layers": [conv(padding="same", stride=1), *between()]},
        "joined": {"sum": ["stem", "branch"], "layers": [pool]},
        "cells": {"input": "grid", "layers": [{"embedding": 3}, conv(), "elu"]},
        "actor": {"concat": ["joined", "cells", "room"], "layers": [{"dense": "auto"}]},
        "critic": {"input": "joined", "layers": [{"dense": 1}]},
    }
    turned = [{"transpose": [1, 2, 0]}, {"reshape": [11, 10, -1]}]
    return {"preprocess": {"last": {"input": "camera", "layers": turned}}, "network": network}


SCENE = spaces.Dict(
    camera=box(-2, 2, 2, 11, 10),
    grid=spaces.Box(1, 5, (4, 3, 2), np.uint8),
    room=spaces.Discrete(90, start=-3),
)


def compiled(spec, observations, algorithm="ppo"):
    interface = Interface(observations, box(-1, 1, 2), 100)
    return compile_spec({"env": "Unused-v0", "algorithm": algorithm, **spec}, interface=interface)


@pytest.mark.parametrize("seed", range(16))
def test_gradients_of_random_graphs_equal_finite_differences(seed):
    rng = np.random.default_rng(seed)
    model, rows = compiled(random_picture_spec(rng), SCENE).model, np.zeros((3, 245))
    SCENE.seed(seed)
    for row in rows:
        model.task.observations.write(SCENE.sample(), row)

    def build():
        frame = model.task.frame(nn.Variable("rows", rows.shape, initial=rows))
        forward = model.forward(frame, training=model.nodes, stream=nn.Stream("dropout"))
        terms = [(forward[k] * noise(k, *forward[k].shape)).sum() for k in ("actor", "critic")]
        return nn.total(terms), model.weights.parameters(model.nodes)

    check_gradients(build, rng, seed)


@pytest.mark.parametrize("seed", range(3))
def test_exports_follow_the_policy(seed, tmp_path):
    spec = random_picture_spec(np.random.default_rng(seed))
    taken = check_exports(random_policy(tmp_path, SCENE, box(-1, 1, 2), spec, seed), tmp_path)
    assert len(np.unique(taken)) > 10


def test_activations():
    x = np.linspace(-30, 30, 241)
    wanted = {
        "elu": np.where(x > 0, x, np.expm1(x)),
        "silu": x * special.expit(x),
        "gelu": x * special.ndtr(x),
    }
    for name, y in wanted.items():
        found = Block("network", [name], box(-30, 30, 241))(x)[0]
        np.testing.assert_allclose(found, y, atol=5e-4 if name == "gelu" else 1e-5)


def test_transpose_and_reshape_move_values_and_bounds():
    high = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
    layers = [{"transpose": [2, 0, 1]}, {"reshape": [-1, 2]}]
    block, wanted = Block("preprocess", layers, box(-high, high)), high.transpose(2, 0, 1)
    np.testing.assert_array_equal(block(high, -high), [k * wanted.reshape(-1, 2) for k in (1, -1)])
    assert block.range()[1] == wanted.reshape(-1, 2).tolist()


def test_batch_norm_of_a_picture_is_by_channel():
    pictures = np.random.default_rng(0).normal([0, 5], [1, 3], (6, 4, 4, 2))
    block = Block("network", [{"avg_pool": 1}, "batch_norm"], box(-30, 30, 4, 4, 2))
    wanted = (pictures - pictures.mean((0, 1, 2))) / pictures.std((0, 1, 2))
    np.testing.assert_allclose(block(*pictures, learning=True), wanted, atol=1e-4)


def test_an_embedding_is_the_row_of_each_value():
    block = Block("network", [{"embedding": 5}], spaces.Discrete(7, start=-2))
    np.testing.assert_array_equal(block(4, -2), block.arrays["network/x/embedding0/w"][[6, 0]])


@pytest.mark.parametrize("layer", ["relu", "batch_norm", {"layer_norm": True}, "softmax"], ids=str)
def test_an_array_that_no_layer_for_pictures_made_is_flat(layer):
    block = Block("network", [layer], box(-1, 1, 6, 5, 2))
    assert block.signal.shape == (60,)
    assert all(x.shape == (60,) for name, x in block.arrays.items() if name.startswith("network/x"))


def test_a_convolution_finds_the_shape_again_after_elementwise_layers():
    pictures = np.random.default_rng(0).normal(size=(2, 6, 5, 2))
    found = Block("network", ["tanh", {"max_pool": 1}], box(-9, 9, 6, 5, 2))(*pictures)
    np.testing.assert_allclose(found, np.tanh(pictures), atol=1e-6)


def test_a_users_layer_gets_a_picture_only_if_it_says_so(monkeypatch):
    seen = {}
    for keeps_shape in (False, True):

        def probe(x: nn.Tensor, keeps_shape=keeps_shape):
            seen[keeps_shape] = x.shape[1:]
            return x

        monkeypatch.setattr(LAYERS["silu"], "function", probe)
        monkeypatch.setattr(LAYERS["silu"], "traits", Traits(keeps_shape=keeps_shape))
        Block("network", [{"conv2d": 3}, "silu"], box(-1, 1, 6, 5))
    assert seen == {False: (36,), True: (4, 3, 3)}


@pytest.mark.parametrize(
    ("stage", "layers", "problem"),
    [
        ("network", [{"dense": 60}, {"conv2d": 2}], "before any layer that flattens"),
        ("network", [{"conv2d": 2}], r"3×3 does not fit in 2×6.*transpose: \[1, 2, 0\]"),
        ("network", [{"max_pool": [1, 2, 3]}], "height and a width"),
        ("network", [{"embedding": 2}], "bounded whole numbers"),
        ("preprocess", [{"transpose": [0, 1]}], "each of the input's 3 axes"),
        ("preprocess", [{"reshape": [7, -1]}], "60 values do not make"),
    ],
)
def test_refusals(stage, layers, problem):
    with pytest.raises(UsageError, match=problem):
        Block(stage, layers, box(-1, 1, 2, 6, 5))
