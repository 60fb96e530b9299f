"""The recurrent layers and their loop, against finite differences and ONNX Runtime's operators."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from rlgraph import nn
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine.machine import Machine
from rlgraph.envs.interface import Interface
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.recurrence import unroll
from rlgraph.graph.tensor import Variable
from rlgraph.model.recurrence import Sequences
from tests.algorithms.rig import ACTIONS, VECTOR, spec_of
from tests.engine.test_gradients import check_gradients, noise
from tests.random_models import random_spec

CELLS = ["gru", "lstm", "lru"]
TIMES, BATCH = 7, 3


def experiment_of(layers, algorithm="dqn"):
    network = {
        "x": {"input": "obs", "layers": layers},
        "q": {"input": "x", "layers": [{"dense": 3}]},
    }
    spec = spec_of(algorithm, network=network)
    return compile_spec(spec, interface=Interface(VECTOR, ACTIONS["discrete"], None))


def noisy_sequences(model, first, **options):
    rows = len(first)
    frame = {name: noise(name, rows, width) for name, width in model.field_widths.items()}
    return Sequences(frame, rows // BATCH, nn.constant(first), **options)


def computed(record, runner=Machine):
    with Program() as program:
        for name, x in record().items():
            Variable(name, x.shape).assign(x)
    machine = runner({"once": program})
    assert machine.run("once") is None
    return machine.arrays


def with_cells(rng, network):
    """Recurrent layers at random places in a random network."""
    for block in network.values():
        if "action" not in block.get("concat", ()):
            width = block["layers"][0]["dense"]["units"]
            block["layers"].insert(1, {CELLS[rng.integers(3)]: width})
    return network


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 11])
def test_gradients_through_time_on_random_graphs(seed):
    rng = np.random.default_rng(seed)
    spec = random_spec(rng, ["a2c", "dqn", "sac"][seed % 3], (3, 4, 5))
    spec["algorithm"] = spec["algorithm"]["type"]
    model = compile_spec(spec | {"network": with_cells(rng, spec["network"])}).model
    first = rng.random((4 * BATCH, 1)) < 0.2

    def build():
        obs = noisy_sequences(model, first)
        action, stream = noise("action", len(first), 1), nn.Stream("dropout")
        forward = model.forward(obs, action=action, training=model.nodes, stream=stream)
        terms = [(forward[k] * noise(f"of {k}", *forward[k].shape)).sum() for k in model.outputs]
        states = [obs[node.memory] for node in model.recurrent_nodes]
        return nn.total(terms), model.weights.parameters(model.nodes) + states

    assert model.recurrent_nodes
    check_gradients(build, rng, seed)


def odd_loop():
    """Noise, a matrix used twice and made in the step, a state passed on, and an unread input."""
    w, v, b, stream = noise("w", 4, 4), noise("v", 4, 4), noise("b", 4), nn.Stream("s")
    x, unread = noise("x", TIMES * BATCH, 4), noise("unread", TIMES * BATCH, 2)
    start = [noise(f"start{i}", BATCH, 4) for i in range(3)]

    def step(h, last, fixed, x, _):
        mixed = nn.tanh(h @ w + b) @ w + last @ (v * nn.sigmoid(b)) + fixed * w[0]
        return nn.tanh(mixed * stream.uniform(h.shape) + x), h, b * np.ones((BATCH, 1))

    results = unroll(step, start, [x, unread])
    loss = nn.total([(y * noise(f"of {i}", *y.shape)).sum() for i, y in enumerate(results)])
    return loss + unread.sum(), [w, v, b, x, unread, *start]


def test_gradients_of_any_step_function():
    check_gradients(odd_loop, np.random.default_rng(0))


def test_the_engine_runs_the_loops_as_the_oracle_does():
    def record():
        return {f"g{i}": g for i, g in enumerate(nn.gradients(*odd_loop()))}

    engine, oracle = computed(record), computed(record, Oracle)
    for i in range(8):
        np.testing.assert_allclose(engine[f"g{i}"], oracle[f"g{i}"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("cell", "gates", "options"),
    [
        ("gru", ["update", "reset", "new"], {"linear_before_reset": 1}),
        ("lstm", ["input", "output", "forget", "new"], {}),
    ],
)
def test_cells_equal_onnx_runtimes(cell, gates, options):
    model, units = experiment_of([{cell: 20}]).model, 20
    (node,) = model.recurrent_nodes
    for w in model.weights.parameters([node]):
        w.initial = lambda rng, shape=w.shape: rng.normal(0, 0.4, shape)
    first = np.zeros((TIMES * BATCH, 1))
    arrays = computed(lambda: {"y": model.forward(noisy_sequences(model, first))["x"]})

    w, u, b = (
        np.concatenate([arrays[f"network/x/{cell}0/{kind}_{gate}"].T for gate in gates])[None]
        for kind in "wub"
    )
    states = np.split(arrays[node.memory][None, :BATCH], 1 + (cell == "lstm"), axis=2)
    given = {"x": arrays["obs"].reshape(TIMES, BATCH, -1), "w": w, "u": u}
    given |= {"b": np.hstack([b, 0 * b]), "lengths": np.full(BATCH, TIMES, np.int32)}
    given |= {f"state{i}": x for i, x in enumerate(states)}
    graph = helper.make_graph(
        [helper.make_node(cell.upper(), list(given), ["y"], hidden_size=units, **options)],
        cell,
        [],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(x, name) for name, x in given.items()],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (expected,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {})
    np.testing.assert_allclose(arrays["y"], expected.reshape(-1, units), atol=2e-5)


def test_lru_equals_its_formula_in_complex_numbers():
    model = experiment_of([{"lru": 9}]).model
    first = (np.arange(TIMES * BATCH) < BATCH)[:, None]
    arrays = computed(lambda: {"y": model.forward(noisy_sequences(model, first))["x"]})
    w = {k.rpartition("/")[2]: x for k, x in arrays.items() if k.startswith("network/x")}
    factor, z = np.exp(-np.exp(w["log_rate"]) + 1j * w["angle"]), 0
    for x, y in zip(*(np.split(arrays[k], TIMES) for k in ("obs", "y")), strict=True):
        z = factor * z + np.sqrt(1 - abs(factor) ** 2) * (x @ (w["w_real"] + 1j * w["w_imag"]))
        np.testing.assert_allclose(y, np.hstack([z.real, z.imag])[:, :9], atol=1e-4)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("begins", "span", "reached"), [(3, None, 3), (None, 5, 5), (None, 7, 0)])
def test_a_gradient_stops_at_an_episodes_start_and_at_the_span(cell, begins, span, reached):
    model = experiment_of([{cell: 4}, {cell: 4}]).model
    first = np.repeat(np.arange(TIMES) == begins, BATCH)[:, None]

    def record():
        obs = noisy_sequences(model, first, span=span)
        return {"g": nn.gradients(model.forward(obs)["x"][-BATCH:].sum(), [obs["obs"]])[0]}

    touched = computed(record)["g"].reshape(TIMES, -1).any(1)
    assert touched.tolist() == [time >= reached for time in range(TIMES)]


def test_a_longer_sequence_records_no_more_ops_and_only_as_much_more_work():
    def ops(length):
        algorithm = {"type": "ppo", "n_steps": length, "batch_size": 4 * length}
        network = {"memory": {"lstm": 8}, "hidden": [8]}
        spec = spec_of(algorithm | {"sequence_length": length}, copies=4, network=network)
        experiment = compile_spec(spec, interface=Interface(VECTOR, ACTIONS["box"], None))
        return list(Learner(experiment).update.tensors())

    short, long = ops(20), ops(200)
    assert len(long) == len(short)
    assert sum(x.size for x in long) < 10 * sum(x.size for x in short)
