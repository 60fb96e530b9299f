"""An LQR with integral action, designed for the sampled nominal plant and its dead time."""

import math

import numpy as np
from scipy.linalg import block_diag, expm, null_space, orth, solve_discrete_are

from rlgraph.control.linear import Gains
from rlgraph.control.search import explore, refine
from rlgraph.control.setup import Array, Setup
from rlgraph.envs.plants.plant import LinearModel
from rlgraph.errors import UsageError

# The logarithms of the weights of errors, integrals, moves of the input and states, beside the
# input's own; then the share of feedforward, and the logarithm of the anti-windup's tracking.
BOUNDS = [(-5, 10), (-6, 0), (-3, 8), (-6, 4), (0, 1.2), (-5, 0)]


class NoDesign(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "There is no LQR, as the plant cannot rest at its target, or has a mode that does not "
            "decay and that the inputs cannot move or the outputs do not show"
        )


class Design:
    """Its state is the plant's, the inputs on their way, and the integrals of the errors.

    The whole samples by which all inputs are late are left out, and bridged by prediction.
    That gives the same gains, and keeps the Riccati equation small.
    """

    def __init__(self, setup: Setup) -> None:
        model = setup.model
        self.sample_time = setup.plant.sample_time
        self.states, self.inputs = states, inputs = model.b.shape
        delays = np.round(model.delay / self.sample_time, 9)
        self.ahead = int(delays.min())
        a, b, readout = _sampled(model, self.sample_time, delays - self.ahead)
        self.known = known = len(a)

        # Only those errors are integrated that a steady input can remove.
        weights, self.span = setup.error_weights, setup.input_span
        steady = null_space(np.hstack([model.a, model.b * self.span]))
        steady[states:] *= self.span[:, None]
        reached = weights[:, None] * np.hstack([model.c, model.d]) @ steady
        self.steady = steady @ np.linalg.pinv(reached, 1e-9) * weights  # state and input, by target
        self.summed = orth(reached, 1e-9).T * weights
        self.errors = weights[:, None] * readout
        if not (sums := len(self.summed)) and setup.plant.target_range.any():
            raise NoDesign
        self.a = np.block([[a, np.zeros((known, sums))], [self.summed @ readout, np.eye(sums)]])
        self.b = np.vstack([b, np.zeros((sums, inputs))])
        self.sizes = [len(readout), sums, inputs, states, 1, 1]  # of the parts of a point
        # A state's weight is relative to its cost under plain weights, so units do not matter.
        self.state_unit = np.zeros(states)
        try:
            _, cost = self._solve(self.spread(np.array([0, -3, 0, 0, 1, 0])))
        except (ValueError, np.linalg.LinAlgError):
            raise NoDesign from None
        self.state_unit = np.diag(cost)[:states] / 10

    def spread(self, coarse: Array) -> Array:
        """A point with a weight for each channel, from one with a weight for each kind."""
        error, integral, *rest = coarse
        return np.repeat([error, error + 2 * integral, *rest], self.sizes)

    def gains(self, point: Array) -> Gains:
        gain, past = self._solve(point)[0], []
        for _ in range(self.ahead):
            past.append(gain @ self.b)
            gain = gain @ self.a
        on_state, later, on_sums = np.hsplit(gain, [self.states, self.known])
        on_past = np.hstack([*past, later])
        state, steady_input = np.vsplit(self.steady, [self.states])
        on_steady_input = on_past.reshape(self.inputs, -1, self.inputs).sum(1)
        forward = steady_input + on_state @ state + on_steady_input @ steady_input
        return Gains(
            feedback={"target": point[-2] * forward, "state": -on_state, "past": -on_past},
            integral=on_sums @ self.summed / self.sample_time,
            tracking=math.exp(min(point[-1], 0)),
        )

    def _solve(self, point: Array) -> tuple[Array, Array]:
        """The optimal gain, and the matrix of the cost to go."""
        parts = np.split(np.exp(np.clip(point, -30, 30)), np.cumsum(self.sizes))
        error, integral, move, state = parts[:4]
        q = block_diag(self.errors.T * error @ self.errors, np.diag(integral))
        q[: self.states, : self.states] += np.diag(state * self.state_unit)
        move, last = np.diag(move / self.span**2), np.s_[self.states : self.states + self.inputs]
        q[last, last] += move
        r, cross = np.diag(self.span**-2.0) + move, np.zeros_like(self.b)
        cross[last] = -move
        cost = solve_discrete_are(self.a, self.b, (q + q.T) / 2, r, s=cross)
        ahead = self.b.T @ cost
        return np.linalg.solve(r + ahead @ self.b, ahead @ self.a + cross.T), cost


def _sampled(model: LinearModel, sample_time: float, delays: Array) -> tuple[Array, Array, Array]:
    """A, B and C under zero-order hold, for a state that goes on with the past inputs, the newest
    first. The delays are in samples."""
    (states, inputs), lags = model.b.shape, delays.astype(int)
    size = states + inputs * (lags.max() + 1)
    rates = np.pad(np.hstack([model.a, model.b]), ((0, inputs), (0, 0))) * sample_time
    held = expm(rates)[:states]

    # The columns of `moves` are the plant's state, this sample's input, and the past ones.
    moves, readout = np.zeros((states, size + inputs)), np.zeros((len(model.c), size))
    moves[:, :states], readout[:, :states] = held[:, :states], model.c
    for i, lag in enumerate(lags):
        newer = expm(rates * (1 - delays[i] % 1))[:states, states + i]
        at = states + inputs * lag + i
        moves[:, at], moves[:, at + inputs] = newer, held[:, states + i] - newer
        readout[:, at] = model.d[:, i]
    moves, now = np.vstack([moves, np.eye(size + inputs)[states:size]]), states + np.arange(inputs)
    return np.delete(moves, now, axis=1), moves[:, now], readout


def tune(setup: Setup) -> Gains:
    design = Design(setup)
    _, coarse = explore(setup, lambda x: design.gains(design.spread(x)), BOUNDS)
    return design.gains(refine(setup, design.gains, design.spread(coarse)))
