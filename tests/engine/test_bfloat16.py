"""On a CPU without the instruction, the kernels emulate it, so these run everywhere."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import binding as llvm
from llvmlite import ir
from test_kernels import agree, examples, noise, record

from rlgraph import nn
from rlgraph.engine import matrix, simd
from rlgraph.engine.bfloat16 import KERNELS
from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.machine import Machine
from rlgraph.graph import bfloat16, scope
from rlgraph.graph.tensor import Variable
from rlgraph.jit import TRIPLE
from rlgraph.model.forward import use_bfloat16

even = st.sampled_from([2, 4, 6, 16, 18, 30, 34, 64, 66, 170])
EDGES = [0, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-23, -1 - 3 * 2**-8, 3.4e38, np.inf, np.nan]


def theirs(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def reduced(y):
    use_bfloat16(scope.current().body)
    return y


def test_rounding_is_that_of_ml_dtypes():
    bits = np.random.default_rng(0).integers(2**32, size=100_000, dtype=np.uint32)
    x = np.append(bits.view(np.float32), np.float32(EDGES))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(bfloat16.rounded(x), theirs(x))


def test_the_kernel_rounds_ties_overflow_and_nan_so_too():
    x = np.zeros((16, 2), np.float32)
    x[: len(EDGES), 0] = x[-len(EDGES) :, 1] = EDGES
    x[0, 0] = np.uint32(0x7FFFFFFF).view(np.float32)  # a NaN that adding would turn into zero
    programs = record(lambda: reduced(Variable("x", x.shape, initial=x) @ np.ones((2, 2))))
    machine = Machine(programs)
    machine.run("p")
    np.testing.assert_array_equal(machine.arrays["result0"][:, 0], theirs(x).sum(1))


def layer(rows, depth, columns):
    x, w, b = noise("x", rows, depth), noise("w", depth, columns), noise("b", columns)
    y = nn.relu(reduced(x @ w) + b)
    return [y, *nn.gradients((y * noise("g", rows, columns)).sum(), [x, w])]


@examples(25)
@given(st.sampled_from([16, 18, 38, 100]), even, even)
def test_a_layer_and_its_gradients_are_products_of_rounded_operands(rows, depth, columns):
    machine = agree(lambda: layer(rows, depth, columns), atol=1e-4)
    x, w, g = (theirs(machine.arrays[name]).astype(float) for name in "xwg")
    y = np.maximum(x @ w + machine.arrays["b"], 0)
    for i, expected in enumerate([y, (g * (y > 0)) @ w.T, x.T @ (g * (y > 0))]):
        np.testing.assert_allclose(machine.arrays[f"result{i}"], expected, 1e-5, 1e-4)
    assert (
        machine.ticks["p"][OPCODES["matmul_bfloat16"]] and not machine.ticks["p"][OPCODES["matmul"]]
    )


def convolved(batch, shape, filters, size, stride):
    x, w = noise("x", batch, *shape), noise("w", *size, shape[2], filters)
    y = nn.relu(reduced(nn.convolve(x, w, stride)) + noise("b", filters))
    return [y, *nn.gradients((y * noise("g", *y.shape)).sum(), [x, w])]


@pytest.mark.parametrize(
    "sizes",
    [
        (16, (3, 3, 2), 2, (1, 1), 1),
        (18, (5, 9, 6), 4, (1, 2), (2, 3)),
        (20, (12, 12, 8), 70, (4, 4), 2),
    ],
)
def test_convolutions_follow_the_oracle(sizes):
    ticks = agree(lambda: convolved(*sizes), atol=3e-4).ticks["p"]
    assert ticks[OPCODES["matmul_gathered_bfloat16"]] and not ticks[OPCODES["matmul_gathered"]]


@pytest.mark.parametrize("sizes", [(8, 4, 4), (17, 4, 4), (16, 5, 4), (16, 4, 5)])
def test_few_rows_or_an_odd_size_stay_float32(sizes):
    assert not agree(lambda: layer(*sizes)).ticks["p"][OPCODES["pair_rows"]]


def test_threads_change_nothing():
    programs = record(lambda: layer(128, 256, 130))
    one, two = Machine(programs), Machine(programs, threads=2)
    one.run("p"), two.run("p")
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(two.arrays[name], array)


@pytest.mark.skipif(not TRIPLE.startswith("x86_64"), reason="LLVM is for another architecture")
def test_a_cpu_with_the_instruction_gets_it(monkeypatch):
    """Only compiled, for Zen 4, since this CPU may not run it."""
    monkeypatch.setattr(simd, "HAS_BFLOAT16", True)
    for module in (simd, matrix):
        monkeypatch.setattr(module, "LANES", 16)
    monkeypatch.setattr(matrix, "TILE_VECTORS", 4)
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [simd.I64]), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    KERNELS["matmul_bfloat16"](simd.Code(builder, function.args[0], wide=False))
    builder.ret_void()
    target = llvm.Target.from_triple(TRIPLE).create_target_machine("znver4", opt=0)
    assembly = target.emit_assembly(llvm.parse_assembly(str(function.module)))
    assert assembly.count("vdpbf16ps") == sum(matrix.TILE_ROWS) * (1 + 2 + 3 + 4)
