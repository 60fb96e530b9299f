"""What is written on tensors raises at its own line, or means what it does in NumPy."""

import numpy as np
import pytest

from rlgraph import nn
from rlgraph.engine.machine import Machine
from rlgraph.engine.schedule import schedule
from rlgraph.graph import functions as fn
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F32, F64, U8, Role, Variable, apply

X = np.arange(12.0).reshape(4, 3) - 4
runners = pytest.mark.parametrize("runner", [Machine, Oracle])


def variable(*shape, dtype=F32, role=Role.STATE):
    return Variable(f"v{shape}{dtype}", shape, dtype, 1.0, role)


def evaluate(runner, build):
    with Program() as program:
        y = build(Variable("x", X.shape, initial=X, role=Role.WEIGHT))
        result = Variable("result", y.shape, y.dtype)
        result.assign(y)
    machine = runner({"main": program})
    machine.run("main")
    return machine[result]


def made_in(block, x):
    with block:
        return x * 2.0


def accumulated(x):
    total = variable()
    with nn.repeat(3):
        total.assign(total + x.sum())
    return total


def carried_over(x):
    first, second = variable(), variable(1)
    with nn.repeat(2):
        first.assign(second)
        second.assign(x.sum())
    return first * 2.0


def read_twice(x):
    before = x.sum()
    x.assign(x * 2.0)
    return before + x.sum()


def stepped(x):
    x -= 0.1


def overwritten(x):
    x[0] = 0.0


def through_log(x):
    p = nn.exp(x)
    return nn.gradients(nn.log(p).sum(), [p])


REFUSED = [
    (lambda x: (x * variable(dtype=F64)) @ variable(3, 2), "float64"),
    (lambda x: nn.argmax(x.cast(F64)), "float64"),
    (lambda x: nn.scan(x, variable(dtype=F64)), "float64"),
    (lambda x: x.cast(np.int32), "float32 or float64"),
    (lambda x: x + variable(4), "do not broadcast"),
    (lambda x: x + None, "not None"),
    (lambda x: x @ x, "cannot multiply"),
    (lambda x: x @ variable(2, 3, 3), "cannot multiply"),
    (lambda x: nn.concat([x, variable(400, 2)]), "only axis 1"),
    (lambda x: nn.concat([]), "no tensors"),
    (lambda x: nn.split(x, [1, 1]), "do not add up"),
    (lambda x: nn.expand(x, 1, 6), "cannot broadcast"),
    (lambda x: nn.pick(x, variable(3, 1)), "an index for each row"),
    (lambda x: nn.take(x, x), "single column"),
    (lambda x: nn.take(x[:0], x[0]), "no rows"),
    (lambda x: x.reshape(5, -1), "do not make"),
    (lambda x: x.reshape(-1, -1), "negative"),
    (lambda x: x.sum(2), "no axis 2"),
    (lambda x: x[:, :0].max(1), "empty"),
    (lambda x: x[4], "out of bounds"),
    (lambda x: x[0, 0, 0], "too many"),
    (lambda x: x[x > 0], "`take`"),
    (lambda x: x[[0, 1], [1, 2]], "one axis at a time"),
    (lambda x: x[True], "whole number"),
    (overwritten, "in place"),
    (stepped, "assign"),
    (lambda x: 1 if x == 0 else 2, "no value"),
    (lambda x: max(x, 0), "no value"),
    (lambda x: float(x.sum()), "no value"),
    (lambda x: np.concatenate([x, x]), "no value"),
    (lambda x: x.assign(x.T), "variable's shape"),
    (lambda x: x.assign(np.ones(4)), "cannot broadcast"),
    (lambda x: x.put(0, variable(1, 4)), "rows differ"),
    (lambda x: x.put(0, variable(5, 3)), "more rows"),
    (lambda x: x.put(variable(2), x[:1]), "single number"),
    (lambda x: x.scatter(variable(2), x), "each row number"),
    (lambda x: variable(4, 3, dtype=U8).assign(x.T), "variable's shape"),
    (lambda x: nn.update("blend", x * 2.0, x, tau=0.5), "only a variable"),
    (lambda x: nn.update("blend", variable(3), x, tau=0.5), "broadcast to the first"),
    (lambda x: nn.update("blend", variable(4, 3, dtype=F64), x, tau=0.5), "must be float32"),
    (lambda x: nn.update("blend", x, x, tau=x), "single number"),
    (lambda x: nn.update("blend", x, x), "keywords tau"),
    (lambda x: fn.halt(x, "stop"), "single number"),
    (lambda x: made_in(nn.when(x > 0), x), "single float"),
    (lambda x: made_in(nn.when(x.sum()), x) + 1.0, "block that has ended"),
    (lambda x: made_in(Program(), x) + 1.0, "another program"),
    (lambda x: nn.gradients(made_in(nn.repeat(2), x.sum()), [x]), "block that has ended"),
    (lambda x: nn.gradients(accumulated(x), [x]), "no gradient passes"),
    (lambda x: nn.gradients(carried_over(x), [x]), "no gradient passes"),
    (lambda x: nn.gradients(read_twice(x), [x]), "before and after"),
    (lambda x: nn.gradients(x, [x]), "single number"),
    (lambda x: nn.gradients(x.sum(), [nn.constant(1.0)]), "no gradient with respect"),
    (lambda x: nn.gradients(apply("box_muller", x, x).sum(), [x]), "no derivative"),
    (through_log, "simplified"),
]


@pytest.mark.parametrize(("write", "message"), REFUSED)
def test_refused(write, message):
    with Program(), pytest.raises((TypeError, ValueError), match=message):
        write(variable(4, 3, role=Role.WEIGHT))


@runners
@pytest.mark.parametrize(
    "write",
    [
        lambda x: x[:, ::2],
        lambda x: x[::-1, 0],
        lambda x: x[..., None, [2, 0]],
        lambda x: x**2 + x**3 + 2**x + abs(x) + x // 3 + x % -3,
        lambda x: (x <= 1) * 1 + (x >= 3) * 2 + (x == 5) * 4 + (x != 0) * 8,
        lambda x: x.min(-1, keepdims=False),
        lambda x: np.ones((2, 4)) @ x @ x[0],
        lambda x: x[:, None, :] * x[0][None, :, None],
        lambda x: sum(row for row in x.T),
    ],
)
def test_as_in_numpy(runner, write):
    np.testing.assert_allclose(evaluate(runner, write), write(X), 1e-6)
    assert evaluate(runner, write).shape == write(X).shape


@runners
@pytest.mark.parametrize(
    "same",
    [
        *(lambda x: x * 1.0, lambda x: 0 + x, lambda x: x / 1, lambda x: x**1, lambda x: x[:]),
        *(lambda x: x.cast(F32), lambda x: x.flat(), lambda x: nn.log(nn.exp(x)), nn.clip),
        *(lambda x: nn.concat([x]), lambda x: nn.total([x]), lambda x: nn.expand(x, 0, 4)),
    ],
)
def test_a_value_does_not_follow_its_variable(runner, same):
    def build(x):
        value = same(x)
        x.assign(0.0)
        return value

    np.testing.assert_array_equal(evaluate(runner, build), X)


@runners
def test_a_variable_may_be_written_from_itself(runner):
    def build(x):
        x.scatter([3, 2, 1, 0], x)
        return x

    np.testing.assert_array_equal(evaluate(runner, build), X[::-1])


@runners
@pytest.mark.parametrize(
    ("number", "when", "repeat"),
    [(0, 0, 0), (1, 1, 1), (2, 1, 2), (2.9, 1, 2), (0.5, 1, 0), (-1, 1, 0), (np.nan, 1, 0)],
)
def test_how_often_a_block_runs(runner, number, when, repeat):
    def build(x):
        counts = Variable("when", (1,)), Variable("repeat", (1,))
        for count, block in zip(counts, (nn.when, nn.repeat), strict=True):
            with block(Variable(f"{count.name}/number", initial=number)):
                count.assign(count + 1.0)
        return nn.concat(counts, 0)

    assert evaluate(runner, build).tolist() == [when, repeat]


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
@pytest.mark.parametrize("place", [0, 1, 15, 16, 70, 99])
def test_nan_is_never_dropped(dtype, place):
    values = np.arange(100.0)
    values[place] = np.nan

    def build(_):
        x = Variable("values", (100,), dtype, values)
        largest = x.max(0), x.min(0), x.reshape(2, 50).max(0)[:, place % 50]
        either = nn.minimum(1.0, x), nn.maximum(1.0, x), nn.minimum(x, 1.0), nn.maximum(x, 1.0)
        return nn.concat([nn.argmax(x.cast(F32)), *largest, *(y[None, place] for y in either)], 0)

    np.testing.assert_array_equal(evaluate(Machine, build), [place, *[np.nan] * 7])


@runners
@pytest.mark.parametrize("rounds", [None, 3])
def test_a_gradient_uses_the_values_that_the_loss_read(runner, rounds):
    def build(x):
        factor, found = Variable("factor", initial=3.0), Variable("found", x.shape)
        loss = (x * x * factor).sum()
        if rounds is None:
            factor.assign(0.0)
            return nn.gradients(loss, [x])[0]
        with nn.repeat(rounds):
            found.assign(*nn.gradients(loss, [x]))
            x.assign(x - found)
        return found

    np.testing.assert_array_equal(evaluate(runner, build), 6 * X)


def test_an_assigned_number_outlasts_the_next_assignment():
    def build(x):
        count, seen = Variable("count", (1,)), []
        for _ in range(3):
            seen.append(count + 1.0)
            count.assign(seen[-1])
        return nn.concat([*seen, count], 0)

    assert evaluate(Machine, build).tolist() == [1, 2, 3, 3]


def test_a_value_is_reused_only_if_it_is_sure_to_be_the_same():
    def build(x):
        count, total = Variable("count", (1,), initial=1.0), Variable("total", (1,))
        total.assign(count * 2.0)
        with nn.repeat(3):
            total.assign(total + count * 2.0)
            count.assign(count + 1.0)
        with nn.when(count < 0):
            total.assign(count * 3.0)
        return total + count * 3.0

    assert evaluate(Machine, build) == 2 + (2 + 4 + 6) + 12


def test_a_repeated_expression_runs_once():
    x = variable(4, 3)
    with Program() as program:
        variable(1).assign((nn.exp(x * 2.0) + nn.exp(x * 2.0)).sum())
    assert [step.op for step in schedule(program)].count("exp") == 1


def test_neutral_arithmetic_on_a_value_records_nothing():
    with Program():
        x = variable(4, 3) + 2.0
        assert (x * 1.0 + 0)[:].cast(F32) is x


def test_programs_must_agree_on_a_variable():
    programs = {}
    for size in (2, 200):
        with Program() as programs[size]:
            Variable("shared", (size,)).assign(1.0)
    with pytest.raises(ValueError, match="one name"):
        Machine(programs)
