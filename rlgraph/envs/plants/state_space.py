"""Any linear plant, as ẋ = Ax + Bu + Ed and y = Cx + Du + Fd, or as a transfer function."""

from typing import Any

import numpy as np

from rlgraph.envs import arguments
from rlgraph.envs.compiled import Array
from rlgraph.envs.plants import linear, reading
from rlgraph.envs.plants import parts as p
from rlgraph.envs.plants.plant import LinearModel, Plant
from rlgraph.envs.plants.settings import Names, Parts, numbered
from rlgraph.envs.plants.variation import Arguments

HIGHEST_ORDER = 30  # Beyond it, a polynomial's coefficients no longer pin its roots down.


class StateSpace(Plant):
    def __init__(
        self,
        *,
        A: Any = None,
        B: Any = None,
        C: Any = None,
        D: Any = None,
        E: Any = None,
        F: Any = None,
        num: Any = None,
        den: Any = None,
        **loop: Any,
    ) -> None:
        model = {"A": A, "B": B, "C": C, "D": D, "E": E, "F": F, "num": num, "den": den}
        super().__init__(linear.reset, linear.step, model, **loop)
        params, (inputs, outputs, states, _) = self.params, map(len, self.names)
        with np.errstate(all="ignore"):
            linear.realise(params, np.zeros(2 * states + 2))
            rates = params[p.part(params, p.RATES)].reshape(states, -1)
            params[p.part(params, p.DYNAMICS)] = _discretised(rates, self.sample_time).ravel()
        readout = params[p.part(params, p.READOUT)].reshape(outputs, -1)
        (a, b, e), (c, d, f) = (np.hsplit(x, [states, states + inputs]) for x in (rates, readout))
        self.model = LinearModel(a, b, c, d, e, f, params[p.part(params, p.DELAY)])

    def _variant(self, given: Arguments) -> Plant:
        return StateSpace(**given)

    def _read_model(self, given: Arguments) -> tuple[Names, Parts]:
        if given["num"] is None and given["den"] is None:
            a, b, c, d, e, f = _matrices(given)
            sizes = b.shape[1], len(c), len(a), e.shape[1]
            parts = {p.RATES: np.hstack([a, b, e]), p.READOUT: np.hstack([c, d, f])}
        else:
            order, parts = _transfer_function(given)
            sizes = 1, 1, order, 1
        names = Names(*map(numbered, ("input", "output", "state", "disturbance"), sizes))
        return names, parts | {p.DYNAMICS: np.zeros_like(parts[p.RATES])}


def _matrices(given: Arguments) -> tuple[Array, ...]:
    for name in "ABC":
        if given[name] is None:
            raise ValueError(f"{name} is missing; a plant needs A, B and C, or num and den")
    a, b, c, d, e, f = (given[name] for name in "ABCDEF")
    states = len(reading.matrix("A", a, None, None))
    a, b = reading.matrix("A", a, states, states), reading.matrix("B", b, states, None)
    c = reading.matrix("C", c, None, states)
    d = reading.matrix("D", 0 if d is None else d, len(c), b.shape[1])
    if e is None and f is not None:
        raise ValueError("F needs E, which says how the disturbance enters the state")
    if e is None:  # The disturbance adds to the inputs.
        return a, b, c, d, b, d
    e = reading.matrix("E", e, states, None)
    return a, b, c, d, e, reading.matrix("F", 0 if f is None else f, len(c), e.shape[1])


def _transfer_function(given: Arguments) -> tuple[int, Parts]:
    """Its order, and its factors with room for the matrices that `linear.realise` makes of them."""
    for name in "ABCDEF":
        if given[name] is not None:
            raise ValueError(f"{name} cannot stand beside num and den; give one form of the plant")
    for name in ("observe_state", "initial_state"):
        if np.any(given[name]):
            raise ValueError(f"{name} needs A, B and C: a transfer function has no named state")
    num, den = _factors("num", given["num"]), _factors("den", given["den"])
    zeros, order = (sum(len(factor) - 1 for factor in factors) for factors in (num, den))
    if not 1 <= order <= HIGHEST_ORDER:
        raise arguments.misfit("den", f"of degree 1 to {HIGHEST_ORDER}", given["den"])
    if zeros > order:
        raise ValueError(
            f"num has degree {zeros} and den only {order}, so the transfer function is improper; "
            "add the plant's fast poles to den"
        )
    limit = arguments.number("state_limit", given["state_limit"], positive=True)
    return order, {
        p.NUMERATOR: p.joined(np.append(len(x), x[::-1]) for x in num),
        p.DENOMINATOR: p.joined(np.append(len(x), x[::-1]) for x in den),
        p.RATES: np.zeros((order, order + 2)),
        p.READOUT: np.zeros(order + 2),
        p.STATE_LIMIT: [limit, *[np.inf] * (order - 1)],  # The first state is the output.
    }


def _factors(name: str, value: Any) -> list[Array]:
    if value is None:
        raise ValueError(f"{name} is missing; a transfer function needs num and den")
    is_list = isinstance(value, list | np.ndarray) and np.iterable(value)
    listed = value if is_list and any(isinstance(x, list | np.ndarray) for x in value) else [value]
    factors = [np.atleast_1d(arguments.numbers(name, factor)) for factor in listed]
    if any(factor.ndim > 1 or not factor.any() for factor in factors):
        raise arguments.misfit(name, "a polynomial other than 0, or a list of such factors", value)
    return [np.trim_zeros(factor, "f") for factor in factors]


def _discretised(rates: Array, sample_time: float) -> Array:
    """[Ad Bd Ed] under zero-order hold: the top rows of the exponential of [[A B E] [0 0 0]]·T."""
    from scipy.linalg import expm

    states, columns = rates.shape
    held = expm(np.pad(rates, ((0, columns - states), (0, 0))) * sample_time)[:states]
    if not (np.abs(held) < np.finfo(np.float32).max).all():
        wanted = "short enough that the plant does not overflow within one step"
        raise arguments.misfit("sample_time", wanted, sample_time)
    return held
