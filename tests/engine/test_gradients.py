"""The reverse pass against central differences, in float64."""

import numpy as np
import pytest

from rlgraph.compiler.experiment import compile_spec
from rlgraph.graph import functions as fn
from rlgraph.graph.autodiff import gradients
from rlgraph.graph.chains import gelu, silu, standardize
from rlgraph.graph.derivatives import DERIVATIVES, NO_DERIVATIVE, ZERO
from rlgraph.graph.ops import OPS
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Variable, apply
from tests.random_models import random_spec


def noise(name, *shape):
    return Variable(name, shape, initial=lambda rng: rng.normal(size=shape))


def check_gradients(build, rng, seed=0, flat=False):
    """`build` records a loss, and gives it with the variables to differentiate by."""
    with Program() as program:
        loss, targets = build()
        grads = gradients(loss, targets)
        for i, x in enumerate([loss, *grads]):
            Variable(f"result{i}", x.shape).assign(x)
    oracle = Oracle({"p": program}, seed, precision=F64)
    for x in targets:  # Zero biases would leave some units exactly on a kink.
        oracle[x][...] += rng.normal(0, 0.05, x.shape)
    start = {name: array.copy() for name, array in oracle.arrays.items()}

    def run(x=None, step=0.0):
        for name, array in start.items():  # The same dropout and statistics each time.
            oracle.arrays[name][...] = array
        if x is not None:
            oracle[x][...] += step
        oracle.run("p")
        return oracle.arrays["result0"].item()

    run()
    found = [oracle.arrays[f"result{i + 1}"].copy() for i in range(len(targets))]
    for x, grad in zip(targets, found, strict=True):
        direction = rng.normal(size=x.shape)
        slope = (run(x, 1e-7 * direction) - run(x, -1e-7 * direction)) / 2e-7
        assert (grad * direction).sum() == pytest.approx(slope, rel=1e-5, abs=1e-6), x.name
    assert any(np.any(grad) for grad in found) != flat


EXPRESSIONS = {
    **{
        op: lambda a, b, op=op: apply(op, a, b)
        for op in ("add", "sub", "mul", "maximum", "minimum", "less", "equal")
    },
    **{
        op: lambda a, b, op=op: apply(op, a * b)
        for op in ("exp", "sin", "cos", "tanh", "abs", "relu", "sigmoid", "softplus", "floor")
    },
    **{op: lambda a, b, op=op: apply(op, a * a + b * b) for op in ("log", "sqrt")},
    "div": lambda a, b: a / (b * b + 0.5),
    "where": lambda a, b: fn.where(a > b, a * a, b),
    "power": lambda a, b: (a * a + 0.5) ** b,
    "leaky": lambda a, b: fn.leaky_relu(a, b),
    "relu_grad": lambda a, b: apply("relu_grad", a, b + a),
    "tanh_grad": lambda a, b: apply("tanh_grad", a, b),
    "box_muller": lambda a, b: apply("box_muller", fn.sigmoid(a), fn.sigmoid(b)),
    **{
        op: lambda a, b, op=op: (a * b).reduce(op, 1)
        for op in ("sum_abs", "sum_squares", "unless_finite", "unless_byte")
    },
    "argmax": lambda a, b: fn.argmax(a * b),
    "detach": lambda a, b: fn.floor(a * b).detach(),
    "transpose": lambda a, b: (a * b).T,
    "strided": lambda a, b: apply("strided", a * b, sizes=(2, 2), steps=(1, 1)),
    "strided_grad": lambda a, b: apply(
        "strided_grad", (a * b).reshape(2, 3, 2), steps=(1, 2), shape=(2, 6)
    ),
    "conv": lambda a, b: apply(
        "conv", (a * b).reshape(1, 2, 3, 2), (a + b).reshape(1, 2, 2, 3), stride=(1, 1)
    ),
    "conv_grad_x": lambda a, b: apply(
        "conv_grad_x",
        (a * b).reshape(1, 2, 2, 3),
        (a + b).reshape(1, 2, 2, 3),
        stride=(2, 1),
        shape=(1, 4, 3, 2),
    ),
    "conv_grad_w": lambda a, b: apply(
        "conv_grad_w",
        (a * b).reshape(1, 2, 3, 2),
        (a + b).reshape(1, 2, 2, 3),
        stride=(1, 1),
        shape=(1, 2, 2, 3),
    ),
    "scan": lambda a, b: fn.scan(a, b),
    "take": lambda a, b: fn.take(a * b, [3, 0, 3, 9, 1]),
    "take_grad": lambda a, b: apply("take_grad", a * b, [1, 4, 1, 0], size=6),
    "uniform": lambda a, b: fn.Stream("s").uniform((4, 3)) + fn.floor(a * b),
    "shuffle": lambda a, b: apply("shuffle", fn.sigmoid(a * b).reshape(-1), 12),
    "tree_find": lambda a, b: apply("tree_find", [0, 2, 1, 1], a * b),
    "sum": lambda a, b: (a * b).sum(0),
    "max": lambda a, b: (a * b).max(1),
    "matmul": lambda a, b: fn.concat(
        [
            a @ (a * b).reshape(3, 4),
            apply("matmul", a, a * b, transpose_a=False, transpose_b=True),
            apply("matmul", a.reshape(3, 4), (a * b).T, transpose_a=True, transpose_b=False),
        ]
    ),
    "cast": lambda a, b: a.cast(F64) * b,
    "reshape": lambda a, b: (a + b).reshape(2, 6),
    "slice": lambda a, b: (a * b)[1:3, 1:],
    "concat": lambda a, b: fn.concat([a, a * b], 1),
    "expand": lambda a, b: fn.expand((a * b).sum(1), 1, 5),
}


@pytest.mark.parametrize("op", [name for name, op in OPS.items() if not op.effect])
@pytest.mark.parametrize("shape", [(4, 3), (4, 1), (3,), ()])
def test_each_op(op, shape):
    def build():
        a, b = noise("a", 4, 3), noise("b", *shape)
        y = EXPRESSIONS[op](a, b)
        return (y * noise("weights", *y.shape)).sum(), [a, b]

    with Program() as program:
        Variable("loss").assign(build()[0])
    assert op in {x.op for x in program.tensors()}
    assert (op in DERIVATIVES) + (op in ZERO) + (op in NO_DERIVATIVE) == 1
    if op in NO_DERIVATIVE:
        with Program(), pytest.raises(ValueError, match=f"{op} has no derivative"):
            gradients(*build())
    else:
        check_gradients(build, np.random.default_rng(0), flat=op in ZERO)


@pytest.mark.parametrize("chain", [standardize, gelu, silu])
def test_each_chain(chain):
    x = noise("x", 4, 3, 2)
    check_gradients(lambda: ((chain(x) * noise("y", 4, 3, 2)).sum(), [x]), np.random.default_rng(0))


@pytest.mark.parametrize("activation", [fn.relu, standardize, gelu, silu])
def test_a_second_derivative(activation):
    def build():
        x, w, v = noise("x", 5, 3), noise("w", 3, 4), noise("v", 4, 4)
        (slope,) = gradients(fn.tanh(activation(x @ w) @ v).sum(), [x])
        return slope.reduce("sum_squares"), [w, v]

    check_gradients(build, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(40))
def test_random_dags(seed):
    rng = np.random.default_rng(seed)
    model = compile_spec(random_spec(rng, ["a2c", "dqn", "sac"][seed % 3], (3, 4, 7))).model

    def build():
        forward = model.forward(
            model.task.frame(noise("rows", 5, model.task.width)),
            action=noise("action", 5, 1),
            training=model.nodes,
            stream=fn.Stream("dropout"),
        )
        outputs = [forward[name] for name in model.outputs]
        terms = [(y * noise(f"weights{i}", *y.shape)).sum() for i, y in enumerate(outputs)]
        return fn.total(terms), model.weights.parameters(model.nodes)

    check_gradients(build, rng, seed)


def test_only_the_gradients_asked_for_are_recorded():
    x, first, second = noise("x", 5, 3), noise("first", 3, 4), noise("second", 4, 2)
    with Program() as program:
        (grad,) = gradients(fn.tanh(x @ first @ second).sum(), [first])
        Variable("grad", grad.shape).assign(grad)
    # Two forward, one back through `second`, one for `first`: none for `second` or `x`.
    assert sum(step.op == "matmul" for step in program.tensors()) == 4
