"""A policy as an ONNX model with a batch axis.

Each member of the batch gets what the traced policy gives it alone. The batch takes the place of a
value's first axis where that has size 1 and the op leaves it alone. Otherwise it is a further axis.
"""

from functools import partial, reduce
from typing import Any

import numpy as np

from rlgraph.errors import import_extra
from rlgraph.exporters.symbolic import Symbolic
from rlgraph.exporters.trace import COPIES, Trace
from rlgraph.graph.formulas import ELEMENTWISE, REDUCTIONS, in_bounds
from rlgraph.graph.rules import Shape, padded
from rlgraph.graph.tensor import Tensor
from rlgraph.spaces import Leaf

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes of embedded boards
# Any other function of `xp` has its own name there.
NAMES = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<": "Less", "==": "Equal"}
NAMES |= {"maximum": "Max", "minimum": "Min"}


def onnx_model(trace: Trace, name: str) -> bytes:
    onnx = import_extra("onnx", "onnx")
    graph, kinds = _Graph(onnx, trace.constants), onnx.TensorProto
    shapes = {key: x.shape[1:] for key, x in (trace.inputs | trace.outputs).items()}
    shapes |= {"obs": _shape(trace.observed), "action": _shape(trace.actions.leaves)}
    types = dict.fromkeys(shapes, kinds.FLOAT) | ({"action": kinds.INT64} if trace.discrete else {})

    for key, x in trace.inputs.items():
        graph.batches[x] = key, shapes[key]
    for x in trace.steps:
        graph.batches[x] = graph.step(x)
    for key, x in trace.outputs.items():
        graph.node("Cast", graph.batched(x, shapes[key]), to=types[key], output=key)

    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(k, types[k], ["batch", *shapes[k]]) for k in ports]
        for ports in (trace.inputs, trace.outputs)
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.initializers),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="rlgraph",
        doc_string="\n".join([trace.title, *trace.layout()]),
    )
    return model.SerializeToString()


def _shape(leaves: list[Leaf]) -> tuple[int, ...]:
    """A single array keeps its shape; the members of a Dict or Tuple stand side by side."""
    return (leaves[-1].stop,) if leaves[0].path else leaves[0].shape


class _Graph:
    def __init__(self, onnx: Any, values: dict[Tensor, np.ndarray]) -> None:
        self.onnx, self.values = onnx, values
        self.names: dict[Tensor, str] = {}  # of the values that are the same for the whole batch
        self.batches: dict[Tensor, tuple[str, Shape]] = {}  # of the others, with a member's shape
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self.xp = Symbolic(
            lambda op, *operands: self.node(NAMES.get(op, op.capitalize()), *operands),
            lambda value: self.constant(np.array(value, np.float32)),
        )

    def node(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(self, value: np.ndarray) -> str:
        self.initializers.append(
            self.onnx.numpy_helper.from_array(value, f"c{len(self.initializers)}")
        )
        return self.initializers[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def shared(self, x: Tensor) -> str:
        if x not in self.names:
            self.names[x] = self.constant(self.values[x])
        return self.names[x]

    def batched(self, x: Tensor, shape: Shape) -> str:
        """x as [batch, *shape]."""
        if x in self.values:
            batch = self.node(
                "Slice", self.node("Shape", "obs"), self.integers(0), self.integers(1)
            )
            sizes = self.node("Concat", batch, self.integers(*shape), axis=0)
            return self.node("Expand", self.constant(self.values[x].reshape(1, *shape)), sizes)
        name, stored = self.batches[x]
        return name if stored == shape else self.node("Reshape", name, self.integers(-1, *shape))

    def step(self, y: Tensor) -> tuple[str, Shape]:
        x = y.inputs[0]
        if y.op in (*COPIES, "reshape"):
            return self.batches[x]
        if y.op in ELEMENTWISE:
            return self._elementwise(y)
        if y.op == "matmul":
            return self._matmul(y)
        if y.op == "take":
            return self._take(y), y.shape
        if y.op == "conv":
            return self._conv(y), y.shape
        if y.op == "strided":
            return self._strided(y), y.shape
        if y.op == "transpose":
            return self._transposed(x), y.shape
        axis = y.attrs.get("axis", y.ndim - 1)
        skip = int(axis > 0 and y.shape[0] == 1)
        inputs = [self.batched(part, part.shape[skip:]) for part in y.inputs if part.size]
        return self._along_axis(y, inputs, axis + 1 - skip, y.shape[skip:]), y.shape[skip:]

    def _elementwise(self, y: Tensor) -> tuple[str, Shape]:
        skip = int(y.shape[:1] == (1,))
        inputs = [
            self.shared(x) if x in self.values else self.batched(x, padded(x.shape, y.ndim)[skip:])
            for x in y.inputs
        ]
        return self.xp.evaluate(ELEMENTWISE[y.op], inputs), y.shape[skip:]

    def _matmul(self, y: Tensor) -> tuple[str, Shape]:
        (a, b), transposes = y.inputs, (y.attrs["transpose_a"], y.attrs["transpose_b"])
        if len(y) == 1 and b in self.values:
            row = self.batched(a, (a.size,))
            return self.node("Gemm", row, self.shared(b), transB=int(transposes[1])), y.shape[1:]
        matrices = (
            self._transposed(x) if transpose else self.batched(x, x.shape)
            for x, transpose in zip(y.inputs, transposes, strict=True)
        )
        return self.node("MatMul", *matrices), y.shape

    def _conv(self, y: Tensor) -> str:
        """ONNX has the channels first."""
        x, filters = y.inputs
        pictures = self.node("Transpose", self.batched(x, x.shape[1:]), perm=[0, 3, 1, 2])
        weights = self.constant(self.values[filters].transpose(3, 2, 0, 1))
        result = self.node("Conv", pictures, weights, strides=list(y.attrs["stride"]))
        channels_last = self.node("Transpose", result, perm=[0, 2, 3, 1])
        return self.node("Reshape", channels_last, self.integers(-1, *y.shape))

    def _strided(self, y: Tensor) -> str:
        """The places are a sum of one short range for each axis, which keeps the file small."""
        (x,), axes = y.inputs, zip(y.attrs["sizes"], y.attrs["steps"], strict=True)
        ranges = np.ix_(*(np.arange(size, dtype=np.int64) * step for size, step in axes))
        places = reduce(partial(self.node, "Add"), map(self.constant, ranges))
        return self.node("Gather", self.batched(x, (len(x), x.size // len(x))), places, axis=2)

    def _transposed(self, x: Tensor) -> str:
        return self.node("Transpose", self.batched(x, x.shape), perm=[0, 2, 1])

    def _take(self, y: Tensor) -> str:
        (x, rows), shared = y.inputs, y.inputs[0] in self.values
        numbers = self.batched(rows, (len(y),) if shared else (len(y), 1))
        bounded = self.xp.evaluate(partial(in_bounds, last=len(x) - 1), [numbers])
        indices = self.node("Cast", bounded, to=self.onnx.TensorProto.INT64)
        if shared:
            return self.node("Gather", self.shared(x), indices)
        return self.node("GatherND", self.batched(x, x.shape), indices, batch_dims=1)

    def _along_axis(self, y: Tensor, inputs: list[str], axis: int, shape: Shape) -> str:
        if y.op in REDUCTIONS:
            terms = self.xp.evaluate(REDUCTIONS[y.op].term, inputs)
            if REDUCTIONS[y.op].largest:
                return self.node("ReduceMax", terms, axes=[axis])
            return self.node("ReduceSum", terms, self.integers(axis))
        match y.op:
            case "argmax":
                index = self.node("ArgMax", *inputs, axis=axis)
                return self.node("Cast", index, to=self.onnx.TensorProto.FLOAT)
            case "slice":
                bounds = y.attrs["start"], y.attrs["stop"], axis
                return self.node("Slice", *inputs, *map(self.integers, bounds))
            case "concat":
                return self.node("Concat", *inputs, axis=axis)
            case "expand":
                return self.node("Expand", *inputs, self.integers(1, *shape))
        raise NotImplementedError(y.op)
