"""A step function run through time, as one loop whose derivative is a loop the other way.

The step is recorded once, so a program's length does not depend on the number of steps.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

from rlgraph.graph import functions as fn
from rlgraph.graph import scope
from rlgraph.graph.autodiff import pull_back, with_derivative
from rlgraph.graph.ops import OPS
from rlgraph.graph.program import Repeat, repeat
from rlgraph.graph.rules import F64
from rlgraph.graph.tensor import Role, Tensor, Variable, apply

Step = Callable[..., Sequence[Tensor]]
Values = dict[Tensor, Tensor]  # for tensors of the recorded step, what stands in their place

_numbers = itertools.count()


def unroll(step: Step, start: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The states after each step, where `step(*states, *inputs)` gives the next states.

    A state is [batch, width]. Inputs and results are [time · batch, width], the earliest first.
    """
    if len(inputs[0]) == len(start[0]):
        return list(step(*start, *inputs))
    return _Loop(step, [x.clone() for x in start], [x.clone() for x in inputs]).results


def _scratch(*shape: int, like: Tensor | None = None) -> Variable:
    dtype = F64 if like is None else like.dtype
    return Variable(f"loop/{next(_numbers)}", shape, dtype, role=Role.SCRATCH)


def _zeroed(like: Tensor) -> Variable:
    variable = _scratch(*like.shape, like=like)
    variable.assign(0.0)
    return variable


def _redo(op: Tensor, values: Values) -> Tensor:
    return apply(op.op, *(values.get(x, x) for x in op.inputs), **op.attrs)


class _Tape:
    """Carries a value of each time out of a loop. No gradient passes through it."""

    def __init__(self, times: int, time: Tensor | int, value: Tensor) -> None:
        self.shape, self.variable = value.shape, _scratch(times, value.size, like=value)
        self.write(time, value)

    def write(self, time: Tensor | int, value: Tensor) -> None:
        self.variable.put(time, value.reshape(1, -1))

    def read(self, time: Tensor) -> Tensor:
        return fn.take(self.variable, time).reshape(*self.shape).detach()

    def rows(self, skip: int = 0) -> Tensor:
        return self.variable[skip:].reshape(-1, *self.shape[1:])


class _Loop:
    def __init__(self, step: Step, start: list[Tensor], inputs: list[Tensor]) -> None:
        self.start, self.inputs, self.batch = start, inputs, len(start[0])
        self.times = len(inputs[0]) // self.batch
        self._record(step)
        self.tapes = [_Tape(self.times + 1, 0, x) for x in start]
        counter = _scratch()
        counter.assign(0)
        with repeat(self.times):
            self.block, self.time = scope.current(), counter.clone()
            self.values = self._arguments(self.time) | self.fixed
            for op in self.ops:
                self.values[op] = _redo(op, self.values)
            later = self.time + 1
            for tape, x in zip(self.tapes, self.outputs, strict=True):
                tape.write(later, self.values.get(x, x))
            counter.assign(later)
        sources = [*start, *inputs, *self.fixed.values()]
        self.results = with_derivative([x.rows(skip=1) for x in self.tapes], sources, self._reverse)

    def _record(self, step: Step) -> None:
        """Find the step's ops. Those that are the same at every time are done once, here."""
        given = (*self.start, *self.inputs)
        self.arguments = [_scratch(self.batch, *x.shape[1:], like=x) for x in given]
        body: list[Tensor | Repeat] = []
        with scope.current().inner(body).entered():
            self.outputs = list(step(*self.arguments))
        varying, outside = set[Tensor](self.arguments), Values()
        self.ops: list[Tensor] = []
        for op in body:
            if isinstance(op, Repeat) or OPS[op.op].effect:
                raise ValueError("a recurrent step cannot assign a variable, branch or loop")
            if OPS[op.op].writes or not varying.isdisjoint(op.inputs):
                varying.add(op)
                self.ops.append(op)
            else:
                outside[op] = _redo(op, outside)
        read = [x for op in self.ops for x in op.inputs[OPS[op.op].writes :]] + self.outputs
        same = {x: outside.get(x, x) for x in read if x not in varying}
        self.fixed = {x: value.clone() for x, value in same.items()}

    def _at(self, x: Tensor, time: Tensor) -> Tensor:
        return fn.take(x.reshape(self.times, -1), time).reshape(self.batch, *x.shape[1:]).detach()

    def _arguments(self, time: Tensor) -> Values:
        values = [tape.read(time) for tape in self.tapes] + [self._at(x, time) for x in self.inputs]
        return dict(zip(self.arguments, values, strict=True))

    def _reverse(
        self, grads: Sequence[Tensor | None], wanted: Collection[Tensor]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step is worked out again, but for its products and random numbers, which are kept.

        A matrix's gradient is one product over all times, after the loop.
        """
        products = [
            op
            for op in self.ops
            if op.op == "matmul" and op.inputs[1] in self.fixed and not any(op.attrs.values())
        ]
        transposed = {op: self.fixed[op.inputs[1]].T for op in products}
        with self.block.entered():
            costly = [op for op in self.ops if op in transposed or OPS[op.op].writes]
            kept = {op: _Tape(self.times, self.time, self.values[op]) for op in costly}
        read = {*self.outputs, *(x for op in self.ops if op not in kept for x in op.inputs)}
        sums = {x: _zeroed(y) for x, y in self.fixed.items() if x in read and y in wanted}
        states, inputs = self.arguments[: len(self.start)], self.arguments[len(self.start) :]
        carries, counter = [_zeroed(x) for x in self.start], _scratch()
        counter.assign(self.times)
        with repeat(self.times):
            time = counter - 1
            values = self._arguments(time) | {x: y.detach() for x, y in self.fixed.items()}
            for op in self.ops:
                values[op] = kept[op].read(time) if op in kept else _redo(op, values)
                if op in transposed:
                    values[op] = _as_product(values[op], values[op.inputs[0]], transposed[op])
            seeds = [
                (values[x], carry.clone() if g is None else carry + self._at(g, time))
                for x, carry, g in zip(self.outputs, carries, grads, strict=True)
            ]
            fed = {x: y for x, y in zip(inputs, self.inputs, strict=True) if y in wanted}
            reached = pull_back(seeds, [values[x] for x in (*states, *fed, *products, *sums)])
            found = {x: reached[y] for x, y in values.items() if y in reached}
            fed = {x: y for x, y in fed.items() if x in found}
            learned = [x for x in products if x in found and self.fixed[x.inputs[1]] in wanted]
            needed = [found[x] for x in (*fed, *learned)] + [values[x.inputs[0]] for x in learned]
            tapes = {x: _Tape(self.times, time, x) for x in dict.fromkeys(needed)}
            for x, total in sums.items():
                total.assign(total + found.get(x, 0))
            for x, carry in zip(states, carries, strict=True):
                carry.assign(found.get(x, 0.0))
            counter.assign(time)
        yield from zip(self.start, (carry.clone() for carry in carries), strict=True)
        yield from ((self.fixed[x], total.clone()) for x, total in sums.items())
        yield from ((source, tapes[found[x]].rows()) for x, source in fed.items())
        for op in learned:
            left, g = tapes[values[op.inputs[0]]].rows(), tapes[found[op]].rows()
            product = apply("matmul", left, g, transpose_a=True, transpose_b=False)
            yield self.fixed[op.inputs[1]], product


def _as_product(value: Tensor, left: Tensor, transposed: Tensor) -> Tensor:
    """A kept product, whose gradient passes to its left operand."""
    return with_derivative([value], [left], lambda grads, _: [(left, grads[0] @ transposed)])[0]
