"""Random expressions over `rlgraph.nn`, worked out alongside in plain float64 NumPy."""

import operator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy import special

from rlgraph import nn
from rlgraph.graph.tensor import Tensor


def _take(x, rows):
    return x[np.nan_to_num(rows).clip(0, len(x) - 1).astype(int).ravel()]


def _scan(x, carry):
    carry = np.broadcast_to(carry, x.shape)
    terms = [[x[s] * carry[t:s].prod(0) for s in range(t, len(x))] for t in range(len(x))]
    return np.array([sum(row) for row in terms]).reshape(x.shape)


NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "floor")},
    **{name: getattr(np, name) for name in ("maximum", "minimum", "clip", "stack", "broadcast_to")},
    concat=np.concatenate,
    where=lambda condition, a, b: np.where(condition != 0, a, b),
    relu=lambda x: np.maximum(x, 0),
    leaky_relu=lambda x, slope: np.where(x > 0, x, x * slope),
    sigmoid=special.expit,
    softplus=lambda x: np.logaddexp(0, x),
    softmax=special.softmax,
    argmax=lambda x: x.reshape(*x.shape[:-1], x.shape[-1]).argmax(-1, keepdims=True),
    take=_take,
    scan=_scan,
)
UNARY = ["exp", "sin", "cos", "tanh", "relu", "sigmoid", "softplus"]
BINARY = [operator.add, operator.sub, operator.mul, operator.matmul]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@dataclass
class Pair:
    tensor: Tensor
    value: np.ndarray


class Expressions:
    """Grows a pool of pairs. NumPy may accept what `nn` refuses, but never the reverse."""

    def __init__(self, rng, pool, sizes=(1, 1, 2, 3, 3, 5, 17), without=()):
        self.rng, self.pool, self.sizes, self.without = rng, pool, sizes, without

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self):
        return tuple(self.pick(self.sizes) for _ in range(self.pick([0, 1, 2, 2, 2, 3, 3, 4])))

    def index(self, shape):
        def part(size):
            a, b = (int(x) for x in self.rng.integers(-size - 1, size + 1, 2))
            steps = slice(None, None, self.pick([2, -1]))
            return self.pick([slice(None), slice(a, None), slice(a, b), steps, a, [a, b, a]])

        parts = [part(size) for size in shape[: self.rng.integers(len(shape) + 1)]]
        if self.rng.random() < 0.3:
            parts.insert(self.rng.integers(len(parts) + 1), self.pick([None, ...]))
        return tuple(parts)

    def moves(self, x):
        """Functions of a library and two operands, of which x is the first."""
        pick, axis, keep = self.pick, int(self.rng.integers(-3, 3)), self.rng.random() < 0.5
        unary, binary, compare = pick(UNARY), pick(BINARY), pick(COMPARISONS)
        extreme, reduction = pick(["maximum", "minimum"]), pick(["sum", "mean", "max", "min"])
        axes, exponent = pick([axis, axis, (0, -1)]), pick([0, 1, 2, 3, -2, 0.5, 1.5])
        index, dtype, size = self.index(x.shape), pick([nn.F32, nn.F32, nn.F64]), pick(self.sizes)
        weights = self.rng.normal(size=(*x.shape[-1:], size))
        partner = self.rng.normal(size=[pick([1, n]) for n in x.shape])
        folded = pick([(-1,), (-1, size), (size, -1), (1, -1), x.shape, x.shape[::-1]])
        return {
            "unary": lambda xp, a, b: getattr(xp, unary)(a),
            "binary": lambda xp, a, b: binary(a, b),
            "constant": lambda xp, a, b: binary(partner, a),
            "neutral": lambda xp, a, b: a * 1.0 + 0,
            "divide": lambda xp, a, b: a / (abs(b) + 0.5),
            "roots": lambda xp, a, b: xp.log(a * a + 0.5) * xp.sqrt(b * b + 0.5),
            "log_exp": lambda xp, a, b: xp.log(xp.exp(xp.tanh(a))),
            "power": lambda xp, a, b: (a if exponent in (2, 3) else a * a + 0.5) ** exponent,
            "powers": lambda xp, a, b: (xp.sigmoid(a) + 0.5) ** xp.tanh(b),
            "steps": lambda xp, a, b: xp.floor(a + 0.37) + (b + 0.13) % 0.71,
            "compare": lambda xp, a, b: xp.where(compare(a, b + 0.0137), a, -b),
            "logic": lambda xp, a, b: ((a > 0.11) & ~(b > 0.23) | (b < -0.91)) * a,
            "extreme": lambda xp, a, b: getattr(xp, extreme)(a, b),
            "clip": lambda xp, a, b: xp.clip(a, -0.53, 0.71),
            "leaky": lambda xp, a, b: xp.leaky_relu(a, b),
            "reduce": lambda xp, a, b: getattr(a, reduction)(axes, keepdims=keep),
            "total": lambda xp, a, b: getattr(a, reduction)(),
            "softmax": lambda xp, a, b: xp.softmax(a, axis),
            "argmax": lambda xp, a, b: xp.argmax(a),
            "dense": lambda xp, a, b: xp.relu(a @ weights + weights[0]),
            "gram": lambda xp, a, b: a.T @ a if keep else a @ a.T,
            "index": lambda xp, a, b: a[index],
            "reshape": lambda xp, a, b: a.reshape(folded),
            "broadcast": lambda xp, a, b: xp.broadcast_to(a[None], (size, *a.shape)),
            "concat": lambda xp, a, b: xp.concat([a, b, a], axis),
            "padded": lambda xp, a, b: xp.concat([np.ones(a.shape), a], axis),
            "stack": lambda xp, a, b: xp.stack([a, -a], axis),
            "take": lambda xp, a, b: xp.take(a, b.reshape(-1)[:7] * 2.9 + 1.3),
            "table": lambda xp, a, b: xp.take(weights, a.reshape(-1)[:7] * 2.9 + 1.3),
            "scan": lambda xp, a, b: xp.scan(a, xp.tanh(a if keep else b)),
            "cast": lambda xp, a, b: a.cast(dtype) if xp is nn else a,
        }

    def grow(self):
        """Try one move, and say whether it was recorded."""
        a, b = (
            self.pick(self.pool[-4:] if self.rng.random() < 0.6 else self.pool),
            self.pick(self.pool),
        )
        moves = self.moves(a.value)
        name = self.pick([name for name in moves if name not in self.without])
        try:
            tensor = moves[name](nn, a.tensor, b.tensor)
        except (ValueError, TypeError):
            return False
        with np.errstate(all="ignore"):
            value = np.array(moves[name](NUMPY, a.value, b.value), np.float64)
        assert tensor.shape == value.shape, name
        if value.size < 3000:
            self.pool.append(Pair(tensor, value))
        return True
