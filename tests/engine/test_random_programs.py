"""A random program is refused, or NumPy, the oracle, the engine and finite differences agree.

For a longer search, set RLGRAPH_TEST_PROGRAMS to the number of programs.
"""

import os
from collections import Counter
from contextlib import suppress

import numpy as np

from rlgraph import nn
from rlgraph.engine.machine import Machine
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from tests.engine.random_programs import Expressions, Pair

SEEDS = range(int(os.environ.get("RLGRAPH_TEST_PROGRAMS", 250)))


class RandomProgram(Expressions):
    def __init__(self, seed, special=()):
        super().__init__(np.random.default_rng(seed), [])
        self.special, self.expected, self.grads, self.recorded = special, {}, {}, 0
        self.weights = [self.variable(f"w{i}", nn.Role.WEIGHT) for i in range(3)]
        self.states = [self.variable(f"s{i}", nn.Role.STATE) for i in range(2)]
        with Program() as program:
            for _ in range(20):
                self.recorded += self.grow()
                if self.rng.random() < 0.15:
                    self.change_state()
            self.record_results()
        self.programs = {"main": program}

    def variable(self, name, role):
        shape = () if name == "s0" else self.shape()
        if shape and self.pool and self.rng.random() < 0.7:  # one that broadcasts with another
            shape = tuple(self.pick([1, n, n]) for n in self.pick(self.pool).value.shape)
        value = self.rng.normal(size=shape).astype(np.float32).astype(np.float64)
        for number in self.special:
            value[self.rng.random(shape) < 0.04] = number
        dtype = self.pick([nn.F32] * 4 + [nn.F64])
        self.pool.append(Pair(nn.Variable(name, shape, dtype, value, role), value))
        return self.pool[-1]

    def change_state(self):
        state, source = self.pick(self.states), self.pick(self.pool)
        count, looped = self.pick([0, 1, 2, -1]), self.rng.random() < 0.5
        if source is state or not source.value.size:
            return
        counter = nn.Variable(f"count{self.rng.integers(2**62)}", initial=count)
        with (nn.repeat if looped else nn.when)(counter):
            state.tensor.assign(state.tensor * 0.5 + nn.tanh(source.tensor.mean()))
        with np.errstate(all="ignore"):
            for _ in range(count if looped else count != 0):
                state.value = state.value * 0.5 + np.tanh(source.value.mean())

    def grow(self):
        """Sometimes the same move comes twice, with a change of state between."""
        if self.rng.random() < 0.2:
            state, pool = self.rng.bit_generator.state, self.pool.copy()
            super().grow()
            self.change_state()
            later, self.rng.bit_generator.state = self.rng.bit_generator.state, state
            grown, self.pool = self.pool, pool
            size = len(pool)
            super().grow()
            self.pool, self.rng.bit_generator.state = grown + pool[size:], later
        return super().grow()

    def keep(self, x):
        variable = nn.Variable(f"kept{self.rng.integers(2**62)}", x.shape, x.dtype)
        variable.assign(x)
        return variable

    def record_results(self):
        # Only some are kept, so that buffers are reused and products fused.
        chosen = [x for x in self.pool[5:] if x.value.size and self.rng.random() < 0.4]
        self.expected = {self.keep(x.tensor): x.value for x in chosen}
        terms = [(x.tensor * self.rng.normal(size=x.value.shape)).mean() for x in chosen]
        loss = nn.total([self.weights[0].tensor.mean(), *terms])
        self.loss, targets = self.keep(loss), [x.tensor for x in self.weights]
        if self.rng.random() < 0.3:
            targets[1].assign(targets[1] * 3.0)
        with suppress(ValueError):  # It would have to pass through a variable.
            self.grads = dict(
                zip(targets, map(self.keep, nn.gradients(loss, targets)), strict=True)
            )

    def run(self, runner, change=None, **options):
        machine = runner(self.programs, **options)
        for name, step in (change or {}).items():
            if name in machine.arrays:
                machine.arrays[name] += step
        machine.run("main")
        return machine

    def check_engine(self, exact):
        single, engine = self.run(Oracle), self.run(Machine)
        for name, expected in exact.arrays.items():
            finite = np.isfinite(expected)
            if (finite != np.isfinite(single.arrays[name])).any():
                continue  # It overflows in float32.
            rounding = np.abs(single.arrays[name][finite] - expected[finite]).max(initial=0)
            tolerance = 1e-4 * np.abs(expected[finite]).max(initial=1) + 30 * rounding
            # Infinity times a value that rounds to 0 in only one of them is NaN in only that one.
            found = engine.arrays[name]
            np.testing.assert_array_equal(np.isfinite(found), finite)
            np.testing.assert_allclose(found[finite], expected[finite], 0, tolerance)

    def check_gradients(self, exact):
        for weight, grad in self.grads.items():
            direction = self.rng.normal(size=weight.shape)
            above, below = (
                self.run(Oracle, {weight.name: step * direction}, precision=nn.F64)[self.loss]
                for step in (1e-7, -1e-7)
            )
            slope, noise = (above - below) / 2e-7, 1e-6 * (1 + abs(above))
            np.testing.assert_allclose((exact[grad] * direction).sum(), slope, 1e-4, noise)


def check(seed, special=()):
    program = RandomProgram(seed, special)
    exact = program.run(Oracle, precision=nn.F64)
    try:
        if not special:
            for variable, value in program.expected.items():
                np.testing.assert_allclose(exact[variable], value, 1e-7, 1e-9)
            program.check_gradients(exact)
        program.check_engine(exact)
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise
    return Counter(moves=program.recorded, differentiated=bool(program.grads))


def test_values_and_gradients():
    counts = sum(map(check, SEEDS), Counter())
    assert counts["moves"] > 12 * len(SEEDS) and counts["differentiated"] > 0.3 * len(SEEDS)


def test_nan_and_infinity_go_where_they_go_in_the_oracle():
    for seed in SEEDS[::2]:
        check(seed, special=(np.nan, np.inf, -np.inf))
