"""A policy as an ONNX model with a batch axis."""

from typing import Any

import numpy as np

from rlgraph.errors import import_extra
from rlgraph.exporters.symbolic import Symbolic
from rlgraph.exporters.trace import COPIES, Trace
from rlgraph.graph.formulas import ELEMENTWISE, REDUCTIONS
from rlgraph.graph.tensor import Tensor
from rlgraph.spaces import Leaf

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes of embedded boards
# Any other function of `xp` has its own name there.
NAMES = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "<": "Less", "==": "Equal"}
NAMES |= {"maximum": "Max", "minimum": "Min"}


def onnx_model(trace: Trace, name: str) -> bytes:
    onnx = import_extra("onnx", "onnx")
    graph, kinds = _Graph(onnx), onnx.TensorProto
    shapes = {key: x.shape[1:] for key, x in (trace.inputs | trace.outputs).items()}
    shapes |= {"obs": _shape(trace.observed), "action": _shape(trace.actions.leaves)}
    types = dict.fromkeys(shapes, kinds.FLOAT) | ({"action": kinds.INT64} if trace.discrete else {})

    names = {x: graph.constant(value) for x, value in trace.constants.items()}
    for key, x in trace.inputs.items():
        names[x] = key if shapes[key] == x.shape[1:] else graph.reshape(key, x.shape[1:])
    for x in trace.steps:
        names[x] = graph.step(x, [names[source] for source in x.inputs])
    for key, x in trace.outputs.items():
        graph.node("Cast", graph.reshape(names[x], shapes[key]), to=types[key], output=key)

    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(k, types[k], ["batch", *shapes[k]]) for k in ports]
        for ports in (trace.inputs, trace.outputs)
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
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
    def __init__(self, onnx: Any) -> None:
        self.onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.xp = Symbolic(
            lambda op, *operands: self.node(NAMES.get(op, op.capitalize()), *operands),
            lambda value: self.constant(np.array(value, np.float32)),
        )

    def node(self, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(self, value: np.ndarray) -> str:
        self.constants.append(self.onnx.numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def reshape(self, x: str, row: tuple[int, ...]) -> str:
        return self.node("Reshape", x, self.integers(-1, *row))

    def step(self, y: Tensor, inputs: list[str]) -> str:
        x, axis = inputs[0], y.attrs.get("axis", 1)
        if y.op in COPIES:
            return x
        if y.op in ELEMENTWISE:
            return self.xp.evaluate(ELEMENTWISE[y.op], inputs)
        if y.op in REDUCTIONS:
            terms = self.xp.evaluate(REDUCTIONS[y.op].term, inputs)
            if REDUCTIONS[y.op].largest:
                return self.node("ReduceMax", terms, axes=[axis])
            return self.node("ReduceSum", terms, self.integers(axis))
        match y.op:
            case "matmul":
                return self.node("Gemm", *inputs, transB=int(y.attrs["transpose_b"]))
            case "argmax":
                index = self.node("ArgMax", x, axis=axis)
                return self.node("Cast", index, to=self.onnx.TensorProto.FLOAT)
            case "reshape":
                return self.reshape(x, y.shape[1:])
            case "slice":
                bounds = (self.integers(y.attrs[key]) for key in ("start", "stop", "axis"))
                return self.node("Slice", x, *bounds)
            case "concat":
                return self.node("Concat", *inputs, axis=axis)
        sizes = (size if i == axis else 1 for i, size in enumerate(y.shape))
        return self.node("Expand", x, self.integers(*sizes))
