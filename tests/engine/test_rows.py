"""Rows are taken from variables and written to them, in each stored type."""

import numpy as np
import pytest

from rlgraph.engine.machine import Machine
from rlgraph.graph import functions as fn
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F32, F64, U8, Variable, constant


@pytest.mark.parametrize("runner", [Machine, Oracle])
@pytest.mark.parametrize("dtype", [F32, F64, U8], ids=str)
@pytest.mark.parametrize("width", [1, 2, 3, 16, 67])
def test_rows_land_where_they_are_sent_and_nowhere_else(runner, dtype, width):
    values = np.random.default_rng(width).integers(256, size=(6, width))
    store, neighbour = (Variable(name, (8, width), dtype, 7) for name in ("store", "neighbour"))
    taken = Variable("taken", (5, width), F64)
    with Program() as program:
        store.scatter(constant([3, -2, 3, 1e30], F64), constant(values[:4]))
        store.put(constant(4), constant(values[4:]))
        neighbour.put(constant(99), constant(values[:2]))
        taken.assign(fn.take(store, constant([5, np.nan, 8, 3, 2])))
    machine = runner({"main": program})
    machine.run("main")
    expected = np.full((8, width), 7)
    expected[[0, 3, 7, 4, 5]] = values[1:]
    np.testing.assert_array_equal(machine[store], expected)
    np.testing.assert_array_equal(machine[taken], expected[[5, 0, 7, 3, 2]])
    np.testing.assert_array_equal(machine[neighbour], [*np.full((6, width), 7), *values[:2]])


@pytest.mark.parametrize("runner", [Machine, Oracle])
def test_a_byte_is_the_nearest_in_range(runner):
    store = Variable("store", (1, 6), U8)
    with Program() as program:
        store.assign(np.array([-3, 0.4, 1.6, 254.9999, 300, np.nan]))
    machine = runner({"main": program})
    machine.run("main")
    assert machine[store].tolist() == [[0, 0, 2, 255, 255, 0]]


@pytest.mark.parametrize("use", [lambda x: x + 2, lambda x: x[:1], lambda x: x.cast(F32), fn.exp])
def test_bytes_are_only_stored(use):
    with Program(), pytest.raises(TypeError, match="uint8"):
        use(Variable("store", (2, 2), U8))
