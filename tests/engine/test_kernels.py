"""Each kernel against the NumPy oracle, at sizes on both sides of every vector and tile edge."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from rlgraph.engine import random
from rlgraph.engine.interpreter import OPCODES
from rlgraph.engine.machine import Machine
from rlgraph.graph import formulas
from rlgraph.graph import functions as fn
from rlgraph.graph.chains import chain
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program, repeat, when
from rlgraph.graph.tensor import F32, F64, Variable, apply

sizes = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 13, 15, 16, 17, 31, 32, 33, 64, 65, 100, 170])
dtypes = st.sampled_from([F32, F64])


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


def noise(name, *shape, dtype=F32):
    return Variable(name, shape, dtype, lambda rng: rng.normal(size=shape))


def fraction(name, *shape, dtype=F32):
    return Variable(name, shape, dtype, lambda rng: rng.uniform(0.05, 0.95, shape))


def record(build):
    with Program() as program:
        results = build()
        for i, x in enumerate(results if isinstance(results, list) else [results]):
            Variable(f"result{i}", x.shape, x.dtype).assign(x)
    return {"p": program}


def agree(build, atol=2e-5):
    programs = record(build)
    machine, oracle = Machine(programs, profile=True), Oracle(programs)
    for _ in range(2):  # The second run meets whatever the first left in the buffers.
        assert machine.run("p") == oracle.run("p")
        for name, expected in oracle.arrays.items():
            np.testing.assert_allclose(machine.arrays[name], expected, 2e-5, atol, err_msg=name)
    return machine


def engine(build):
    machine = Machine(record(build))
    machine.run("p")
    return machine.arrays["result0"]


@pytest.mark.parametrize("op", formulas.ELEMENTWISE)
@examples(12)
@given(rows=sizes, columns=sizes, dtype=dtypes, data=st.data())
def test_elementwise(op, rows, columns, dtype, data):
    shapes = st.sampled_from([(rows, columns), (rows, 1), (columns,), ()])
    make = fraction if op in ("log", "sqrt", "box_muller", "div", "power") else noise
    count = formulas.array_count(formulas.ELEMENTWISE[op])
    inputs = [make(f"x{i}", *data.draw(shapes), dtype=dtype) for i in range(count)]
    whole = op in ("where", "equal")
    agree(lambda: apply(op, *(fn.floor(x) if whole else x for x in inputs)))


@pytest.mark.parametrize("op", formulas.UPDATES)
@examples(10)
@given(rows=sizes, columns=sizes, outer=st.booleans())
def test_updates(op, rows, columns, outer):
    formula, writes = formulas.UPDATES[op]
    shapes = [(rows, columns)] * writes + (
        [(rows, 1), (1, columns), (rows, 1)] if outer else [(rows, columns)] * 3
    )
    arrays = [fraction(f"x{i}", *shapes[i]) for i in range(formulas.array_count(formula))]
    scalars = {name: fraction(name) for name in formulas.scalar_names(formula)}
    agree(lambda: fn.update(op, *arrays, **scalars) or [])


@pytest.mark.parametrize("columns", [1, 20])
def test_an_update_skips_only_rows_that_are_not_live(columns):
    live = np.arange(10).reshape(10, 1) % 2
    e = Variable("result0", (10, columns), initial=1.0)
    found = engine(lambda: fn.update("trace", e, 0.0, 0.0, live, decay=0.5) or [])
    assert (found[1::2] == 0.5).all()
    assert (found[::2] == (1.0 if columns > 1 else 0.5)).all()  # One column is run as a row.


@pytest.mark.parametrize("name", formulas.CHAINS)
@examples(25)
@given(rows=sizes, columns=sizes.filter(lambda n: n > 3))
def test_a_chain_is_one_kernel_with_the_result_of_its_ops(name, rows, columns):
    count = formulas.array_count(formulas.CHAINS[name])
    inputs = [noise(f"x{i}", rows, columns) for i in range(count)]
    ticks = agree(lambda: chain(name, *inputs), atol=1e-4).ticks["p"]
    assert {kernel for kernel, number in OPCODES.items() if ticks[number]} == {name, "copy"}


@pytest.mark.parametrize("op", formulas.REDUCTIONS)
@examples(25)
@given(rows=sizes, columns=sizes, axis=st.sampled_from([0, 1, 2, None]), dtype=dtypes)
def test_reductions(op, rows, columns, axis, dtype):
    agree(lambda: noise("x", 3, rows, columns, dtype=dtype).reduce(op, axis), atol=1e-3)


@examples(300)
@given(
    rows=sizes,
    depth=sizes,
    columns=sizes,
    transposes=st.sampled_from([(False, False), (True, False), (False, True)]),
    bias=st.booleans(),
    epilogue=st.sampled_from([None, "relu", "relu_grad", "tanh", "tanh_grad"]),
)
def test_matrix_products(rows, depth, columns, transposes, bias, epilogue):
    def build():
        a = fn.relu(noise("a", *(rows, depth)[:: -1 if transposes[0] else 1]))
        b = noise("b", *(depth, columns)[:: -1 if transposes[1] else 1])
        y = apply("matmul", a, b, transpose_a=transposes[0], transpose_b=transposes[1])
        y = y + noise("bias", columns) if bias else y
        other = [noise("other", rows, columns)] * (epilogue in ("relu_grad", "tanh_grad"))
        return apply(epilogue, y, *other) if epilogue else y

    agree(build, atol=1e-4)


@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("off", [0.0, 0.5, 1.0])
def test_wide_products_skip_units_that_are_off(transpose_b, off):
    bias = Variable("off", (170,), initial=lambda rng: -100.0 * (rng.random(170) < off))

    def build():
        b = noise("b", *(170, 131)[:: -1 if transpose_b else 1])
        return apply(
            "matmul",
            fn.relu(noise("a", 45, 170) + bias),
            b,
            transpose_a=False,
            transpose_b=transpose_b,
        )

    assert agree(build, atol=1e-4).ticks["p"][OPCODES["matmul_live"]] > 0


@examples(60)
@given(rows=sizes, columns=sizes, other=sizes, dtype=dtypes)
def test_moving_data(rows, columns, other, dtype):
    def build():
        x = noise("x", rows, columns, dtype=dtype)
        table = noise("table", rows + other, columns, dtype=dtype)
        table.put(fn.floor(fraction("start") * other), x)
        return [
            fn.concat([x, noise("beside", rows, other, dtype=dtype), x], 1)[:, columns // 2 : -1],
            fn.concat([x, table], 0)[rows // 2 :],
            fn.take(table, fn.floor(fraction("rows", other, 1) * rows)),
            fn.expand(x[:, :1], 1, other),
            fn.expand(x[:1], 0, other),
            apply("take_grad", x, fraction("places", rows) * other, size=other),
            x.cast(F32).T,
            x.cast(F32).cast(F64),
            fn.argmax(fn.floor(x.cast(F32))),
            fn.scan(x.cast(F32), fraction("carry", rows, columns)),
        ]

    agree(build)


@examples(20)
@given(count=sizes, extra=sizes)
def test_sampling(count, extra):
    def build():
        stream, tree = fn.Stream("s"), Variable("tree", (512,), F64)
        leaves = fn.floor(stream.uniform((count,), F64) * 256)
        apply("tree_set", tree, leaves, stream.uniform((count,), F64))
        return [
            stream.permutation(Variable("count", (), F64, count), count + extra),
            apply("tree_find", tree, stream.uniform((extra,), F64) * tree[1:2]),
            stream.uniform((count, extra)),
        ]

    machine = agree(build, atol=0)
    assert sorted(machine.arrays["result0"][:count]) == list(range(count))
    assert machine.arrays["tree"][256 + machine.arrays["result1"].astype(int)].min() > 0


@pytest.mark.parametrize(
    ("op", "reference", "low", "high"),
    [
        ("exp", np.exp, -87, 88),
        ("tanh", np.tanh, -12, 12),
        ("tanh", np.tanh, -1e-3, 1e-3),
        ("log", np.log, 1e-30, 4),
        ("log", np.log, 1, 1e38),
        ("sigmoid", special.expit, -80, 80),
        ("softplus", lambda x: np.logaddexp(0, x), -60, 80),
    ],
)
def test_functions_are_exact_to_float32(op, reference, low, high):
    x = np.linspace(low, high, 100_001).astype(np.float32)
    found = engine(lambda: apply(op, Variable("x", x.shape, initial=x)))
    np.testing.assert_allclose(found, reference(x.astype(np.float64)), rtol=5e-7)


@pytest.mark.parametrize(
    "op", ["exp", "log", "tanh", "sqrt", "relu", "sigmoid", "softplus", "floor"]
)
def test_special_values_pass_through(op):
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -1.0, 1e30, -1e30])
    agree(lambda: apply(op, Variable("x", x.shape, initial=x)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("size", "place"), [(1, 0), (100, 0), (100, 15), (100, 16), (100, 99)])
def test_the_guard_sees_one_bad_value(bad, size, place):
    x = Variable("x", (size,))
    machine = Machine(record(lambda: fn.require_finite(x, "bad") or []))
    assert machine.run("p") is None
    machine[x][place] = bad
    assert machine.run("p") == "bad"


def test_random_draws_have_their_distributions():
    stream, p = fn.Stream("s"), np.array([0.7, 0.2, 0.1, 0.0])
    assert stats.kstest(engine(lambda: stream.uniform((50_000,))), "uniform").pvalue > 0.01
    assert stats.kstest(engine(lambda: stream.normal((50_000,))), "norm").pvalue > 0.01
    logits = Variable("logits", (50_000, 4), initial=np.log(p + 1e-300))
    counts = np.bincount(engine(lambda: stream.choice(logits)).astype(int).ravel())
    assert stats.chisquare(counts, p[:3] * 50_000).pvalue > 0.01


def test_splitmix_gives_its_known_bits_in_python_and_compiled():
    known = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]  # from the state 0
    for next_bits in (random.next_bits, numba.njit(lambda state: random.next_bits(state))):
        state = np.zeros(1, np.uint64)
        assert [next_bits(state) for _ in known] == known
    assert random.draw(np.uint64(0), np.arange(1, 4, dtype=np.uint64)).tolist() == known


def test_a_value_outlasts_its_variable_and_a_loop():
    def build():
        x, total = Variable("x", (2, 3), initial=1.0), Variable("total", (6,))
        before, doubled = x.reshape(6), x * 2.0
        with repeat(3):
            x.assign(x + doubled)
            with when(x.max() > 4.0):
                total.assign(total + before + fn.square(x).reshape(6))
        with repeat(0):
            x.assign(0.0)
        return total + before

    np.testing.assert_array_equal(engine(build), np.full(6, (1 + 25) + (1 + 49) + 1))


def test_the_callers_float_mode_is_left_alone():
    engine(lambda: noise("x", 3) * 2.0)
    assert np.float32(1e-38) * np.float32(0.01) > 0
