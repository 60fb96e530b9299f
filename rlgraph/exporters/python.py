"""A policy as one Python file that needs only NumPy."""

import base64
import math
import textwrap
from collections.abc import Iterator
from functools import partial
from string import Template
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.exporters.symbolic import Symbolic, number
from rlgraph.exporters.trace import COPIES, Trace
from rlgraph.graph.formulas import ELEMENTWISE, REDUCTIONS, in_bounds
from rlgraph.graph.rules import Shape
from rlgraph.graph.tensor import Tensor
from rlgraph.graph.windows import patch_axes
from rlgraph.spaces import Leaf

FILE = Template('''\
"""$title It needs only NumPy.

Call reset() at the start of each episode, and act(observation) at each step. For several episodes
at once, give each a Policy() of its own.
"""

$layout

import base64

import numpy as np

f32 = np.float32
OBSERVED = $observed  # the path and shape of each array that acting reads
MASKS = $masks  # head, size, and where the observation holds the mask, if it does


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        self.state = np.zeros((1, $state), f32)

    def act(self, observation, mask=None):
        """The environment's action. A mask is an array, nested tuples, or a dict by head."""
        obs = np.concatenate([_member(observation, *place) for place in OBSERVED])
        with np.errstate(all="ignore"):
            action, self.state = _step(obs[None], _mask(observation, mask), self.state)
        return $action


def _member(observation, path, shape):
    name = ".".join(map(str, ("obs", *path)))
    try:
        for key in path:
            observation = observation[key]
    except LookupError:
        raise ValueError(f"{name} is missing") from None
    values = np.asarray(observation, f32)
    if values.squeeze().shape != tuple(n for n in shape if n != 1):
        raise ValueError(f"{name} has the shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} is not finite")
    return values.ravel()


def _mask(observation, mask):
    if not MASKS:
        if mask is not None:
            raise ValueError("this policy was trained without an action mask")
        return None
    heads, sizes, places = zip(*MASKS)
    if mask is None:
        if None in places:
            raise ValueError("the action mask is not in the observation; pass it as mask=")
        mask = [_member(observation, path, shape)[a:b] for path, shape, a, b in places]
    allowed = _flat([mask[head] for head in heads] if isinstance(mask, dict) else mask) != 0
    if allowed.size != sum(sizes):
        raise ValueError(f"the mask has {allowed.size} values, but there are {sum(sizes)} actions")
    if not all(part.any() for part in np.split(allowed, np.cumsum(sizes)[:-1])):
        raise ValueError("the action mask allows no action")
    return allowed[None].astype(f32)


def _flat(mask):
    if isinstance(mask, (tuple, list)):
        return np.concatenate([_flat(part) for part in mask])
    return np.ravel(mask).astype(f32)


def _step(obs, mask, state):
$body


def _array(shape, text):
    return np.frombuffer(base64.b64decode(text), "<f4").reshape(shape)


_policy = Policy()
reset, act = _policy.reset, _policy.act

$constants''')


def python_source(trace: Trace, name: str) -> bytes:
    names, body = {x: key for key, x in trace.inputs.items()}, []
    constants: list[str] = []
    for x, value in trace.constants.items():
        names[x] = f"C{len(constants)}" if value.ndim else _literal(value.item())
        if value.ndim:
            text = base64.encodebytes(value.astype("<f4").tobytes()).decode()
            constants.append(f'{names[x]} = _array({value.shape}, """\n{text}""")\n')
    for i, x in enumerate(trace.steps):
        names[x] = f"x{i}"
        body.append(f"x{i} = {_expression(x, [names[source] for source in x.inputs])}")
    action, *state = (names[x] for x in trace.outputs.values())
    body.append(f"return {action}[0], {state[0] if state else 'state'}")
    masks = [
        (x.head, size, x.leaf and (x.leaf.path, x.leaf.shape, x.offset, x.offset + size))
        for x in trace.masks
        for size in [int(x.stop - x.start)]
    ]
    return FILE.substitute(
        title=trace.title,
        layout="\n".join(f"# {line}" for line in trace.layout()),
        observed=ascii([(leaf.path, leaf.shape) for leaf in trace.observed]),
        masks=ascii(masks),
        state=trace.inputs["state"].size if state else 0,
        action=_value(trace.actions.space, iter(trace.actions.leaves)),
        body=textwrap.indent("\n".join(body), "    "),
        constants="".join(constants),
    ).encode()


def _literal(value: float) -> str:
    return f"f32({number(value)})" if math.isfinite(value) else f'f32("{value}")'


def _emit(op: str, *operands: str) -> str:
    if op.isidentifier():
        return f"np.{op}({', '.join(operands)})"
    return f"({operands[0]} {op} {operands[1]})"


def _expression(y: Tensor, inputs: list[str]) -> str:
    x, axis, xp = inputs[0], y.attrs.get("axis"), Symbolic(_emit, _literal)
    if y.op in COPIES:
        return x
    if y.op in ELEMENTWISE:
        return xp.evaluate(ELEMENTWISE[y.op], inputs)
    if y.op in REDUCTIONS:
        method = "max" if REDUCTIONS[y.op].largest else "sum"
        return f"{xp.evaluate(REDUCTIONS[y.op].term, inputs)}.{method}({axis}, keepdims=True)"
    match y.op:
        case "matmul":
            a, b = (".T" * y.attrs[key] for key in ("transpose_a", "transpose_b"))
            return f"{x}{a} @ {inputs[1]}{b}"
        case "conv":
            height, width = y.inputs[1].shape[:2]
            axes = patch_axes(y.inputs[0].shape, (height, width), y.attrs["stride"])
            return f"np.tensordot({_strided(x, y.inputs[0], *axes)}, {inputs[1]}, 3)"
        case "strided":
            return _strided(x, y.inputs[0], **y.attrs)
        case "transpose":
            return f"{x}.T"
        case "take":
            rows = xp.evaluate(partial(in_bounds, last=len(y.inputs[0]) - 1), inputs[1:])
            return f"{x}[np.ravel({rows}).astype(int)]"
        case "argmax":
            return f"{x}.argmax(-1)[..., None].astype(f32)"
        case "reshape":
            return f"{x}.reshape({y.shape})"
        case "slice":
            return f"{x}[{':, ' * y.attrs['axis']}{y.attrs['start']}:{y.attrs['stop']}]"
        case "concat":
            return f"np.concatenate([{', '.join(inputs)}], {axis})"
        case "expand":
            return f"{x}.repeat({y.attrs['size']}, {axis})"
    raise NotImplementedError(y.op)


def _strided(name: str, x: Tensor, sizes: Shape, steps: Shape) -> str:
    strides = tuple(4 * step for step in (x.size // len(x), *steps))
    view = f"np.ascontiguousarray({name}, f32), {(len(x), *sizes)}, {strides}"
    return f"np.lib.stride_tricks.as_strided({view})"


def _value(space: Any, leaves: Iterator[Leaf]) -> str:
    """An expression that turns the flat `action` into a value of the space."""
    if isinstance(space, spaces.Dict):
        members = (f"{k!a}: {_value(space[k], leaves)}" for k in sorted(space.spaces, key=str))
        return f"{{{', '.join(members)}}}"
    if isinstance(space, spaces.Tuple):
        return f"({''.join(_value(member, leaves) + ', ' for member in space.spaces)})"
    leaf = next(leaves)
    if isinstance(space, spaces.Discrete):
        return f"int(action[{leaf.start}])"
    kind = np.dtype(space.dtype).name
    return f'action[{leaf.start}:{leaf.stop}].astype("{kind}").reshape({leaf.shape})'
