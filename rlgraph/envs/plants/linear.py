"""Simulates a linear model exactly. Matrices are flat, row after row, since nothing may allocate.

RATES is [A B E], READOUT is [C D F], and DYNAMICS is RATES discretised by zero-order hold.
"""

from rlgraph.envs.compiled import Array, helper
from rlgraph.envs.plants import loop
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants.parts import has, inlined, part, setting

TERMS, SMALL = 10, 0.125  # This many terms of exp's series reach 1e-16 for a matrix this small.


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    loop.begin(state, params, rng)
    if has(params, p.DRAWN):
        params = state[part(params, p.DRAWN)]
        realise(params, state[part(params, p.WORK)])
        discretise(state, params)
    multiply(state, params, p.READOUT, p.OUTPUT)
    loop.report(state, params, rng, obs)


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    if has(params, p.DRAWN):
        params = state[part(params, p.DRAWN)]
    cost = loop.actuate(state, params, rng, action)
    timed_inputs = len(state[part(params, p.U)]) if has(params, p.PAST_INPUTS) else 0
    for i in range(timed_inputs):
        loop.drive(state, params, i, 0.0)
    multiply(state, params, p.DYNAMICS, p.NEXT_X)
    for i in range(timed_inputs):
        add_edges(state, params, i)
    failed = loop.confine(state, params)
    multiply(state, params, p.READOUT, p.OUTPUT)
    return loop.conclude(state, params, rng, obs, cost, failed), failed


@inlined
def multiply(state: Array, params: Array, matrix: int, result: int) -> None:
    """Multiply a matrix of params by [x u d], into a part of state."""
    weights, out = params[part(params, matrix)], state[part(params, result)]
    vector = state[part(params, p.X).start : part(params, p.D).stop]
    for row in range(len(out)):
        total = 0.0
        for column in range(len(vector)):
            total += weights[row * len(vector) + column] * vector[column]
        out[row] = total


@helper
def add_edges(state: Array, params: Array, i: int) -> None:
    """Add to the next state the response to each jump of input i within the step.

    EDGES keeps each input's last response and its length, which a delay alone never changes.
    """
    u, next_x = state[part(params, p.U)], state[part(params, p.NEXT_X)]
    states = len(next_x)
    kept = state[part(params, p.EDGES)][i * (states + 1) : (i + 1) * (states + 1)]
    at = loop.drive(state, params, i, 0.0)
    while at < loop.STEP_END:
        before, left = u[i], 1 - at
        at = loop.drive(state, params, i, at)
        if u[i] != before and abs(kept[states] - left) > loop.INSTANT:
            change_over(state, params, left)
            response, kept[states] = state[part(params, p.WORK)], left
            columns = len(params[part(params, p.RATES)]) // states
            for row in range(states):
                kept[row] = response[row * columns + states + i]
        for row in range(states):
            next_x[row] += kept[row] * (u[i] - before)


@helper
def discretise(state: Array, params: Array) -> None:
    change_over(state, params, 1.0)
    dynamics, change = params[part(params, p.DYNAMICS)], state[part(params, p.WORK)]
    for i in range(len(dynamics)):
        dynamics[i] = change[i]
    states = len(state[part(params, p.X)])
    for row in range(states):
        dynamics[row * (len(dynamics) // states) + row] += 1


@helper
def change_over(state: Array, params: Array, steps: float) -> None:
    """Begin WORK with the matrix that takes a held [x u d] to the change in x over this time.

    It is the top rows of exp([[A B E] [0 0 0]]·t) − I: the series for a short time, which is then
    doubled. Leaving I out keeps the slow part of a stiff plant from being rounded away.
    """
    rates, work = params[part(params, p.RATES)], state[part(params, p.WORK)]
    states, size = len(state[part(params, p.X)]), len(rates)
    change, product = work[:size], work[size : 2 * size]
    norm, time, doublings = 0.0, steps * setting(params, p.SAMPLE_TIME), 0
    for row in range(states):
        first, total = row * (size // states), 0.0
        for column in range(states):
            total += abs(rates[first + column])
        norm = max(norm, total)
    while norm * time > SMALL:
        time, doublings = time / 2, doublings + 1
    for i in range(size):
        change[i] = rates[i] * time / TERMS
    for term in range(TERMS - 1, 0, -1):
        square_times(rates, change, states, product)
        for i in range(size):
            change[i] = (rates[i] + product[i]) * (time / term)
    for _ in range(doublings):
        square_times(change, change, states, product)
        for i in range(size):
            change[i] = 2 * change[i] + product[i]


@helper
def square_times(left: Array, right: Array, rows: int, out: Array) -> None:
    """The square at the left of one matrix, times another of the same shape."""
    columns = len(right) // rows
    for row in range(rows):
        for column in range(columns):
            total = 0.0
            for k in range(rows):
                total += left[row * columns + k] * right[k * columns + column]
            out[row * columns + column] = total


@helper
def realise(params: Array, work: Array) -> None:
    """Write the transfer function, if there is one, into RATES and READOUT.

    This is the observable canonical form, in which the first state is the output. State i is
    multiplied by the sample time to the power i, so that all are of the output's size.
    """
    if not has(params, p.DENOMINATOR):
        return
    rates, readout = params[part(params, p.RATES)], params[part(params, p.READOUT)]
    order, sample_time = len(readout) - 2, setting(params, p.SAMPLE_TIME)
    num, den = work[: order + 1], work[order + 1 : 2 * order + 2]
    expand(params[part(params, p.NUMERATOR)], num)
    expand(params[part(params, p.DENOMINATOR)], den)
    through = num[order] / den[order]
    readout[0], readout[order], readout[order + 1] = 1.0, through, through
    for i in range(order):
        row, power = rates[i * (order + 2) : (i + 1) * (order + 2)], order - 1 - i
        scale = sample_time**i / den[order]
        row[0] = -den[power] * scale
        if power:
            row[i + 1] = 1 / sample_time
        row[order] = row[order + 1] = (num[power] - through * den[power]) * scale


@helper
def expand(factors: Array, product: Array) -> None:
    """Multiply polynomials, each given as its length and its coefficients, lowest power first."""
    for power in range(len(product)):
        product[power] = power == 0
    at = 0
    while at < len(factors):
        factor = factors[at + 1 : at + 1 + int(factors[at])]
        for power in range(len(product) - 1, -1, -1):
            total = 0.0
            for k in range(min(len(factor), power + 1)):
                total += factor[k] * product[power - k]
            product[power] = total
        at += 1 + len(factor)
