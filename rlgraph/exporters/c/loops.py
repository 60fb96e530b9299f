"""Writes each op of a policy as loops in C."""

import math
from functools import partial

import numpy as np

from rlgraph.engine.operation import Operation
from rlgraph.engine.schedule import find_lifetimes
from rlgraph.exporters.symbolic import Symbolic, number
from rlgraph.exporters.trace import COPIES, Trace
from rlgraph.graph.formulas import ELEMENTWISE, REDUCTIONS, Formula, in_bounds
from rlgraph.graph.rules import Shape, around
from rlgraph.graph.tensor import Tensor, constant
from rlgraph.graph.windows import patch_axes, steps_of

# Any other function of `xp` is libm's of that name, for floats.
FORMS = {op: f"{{}} {op} {{}}" for op in ("+", "-", "*", "/", "<", "==")}
FORMS |= {"where": "{} ? {} : {}", "abs": "fabsf({})"}
# Not fmaxf and fminf, which drop a NaN.
FORMS |= {"maximum": "{0} < {1} || isnan({1}) ? {1} : {0}"}
FORMS |= {"minimum": "{0} > {1} || isnan({1}) ? {1} : {0}"}


class Function:
    """The body of `act`. Values share one scratch array, each for as long as it is read."""

    def __init__(self, trace: Trace, name: str) -> None:
        self.values, self.name, self.scratch = dict(trace.constants), name, 1
        self.tables: dict[bytes, str] = {}  # the name of each array of constants, by its content
        arrays = {"obs": "obs", "mask": "mask", "state": "state->memory"}
        self.places = {x: (arrays[key], 0) for key, x in trace.inputs.items()}
        self.live: dict[Tensor, int] = {}  # where each starts in the scratch array

        steps = [
            Operation("detach" if x.op in COPIES else x.op, x, x.inputs, x.attrs)
            for x in trace.steps
        ]
        find_lifetimes(steps, results=trace.outputs.values())
        self.body = [*_checks(trace), *(line for step in steps for line in self._step(step))]
        action = "action[i] = (int32_t)" if trace.discrete else "action[i] = "
        for key, x in trace.outputs.items():
            target = action if key == "action" else "state->memory[i] = "
            self.body.append(f"{_loop('i', x.size)} {target}{self.at(x, 'i')};")

    def at(self, x: Tensor, index: str, offset: int = 0) -> str:
        if x in self.places:
            array, start = self.places[x]
            return f"{array}[{_sum(start + offset, index)}]"
        if (self.values[x] == self.values[x].flat[0]).all():
            return literal(self.values[x].flat[0])
        content = self.values[x].astype(np.float32).tobytes()
        table = self.tables.setdefault(content, f"{self.name}_c{len(self.tables)}")
        return f"{self.name.upper()}_READ({table}, {_sum(offset, index)})"

    def _allocate(self, y: Tensor) -> None:
        start = 0
        for x, at in sorted(self.live.items(), key=lambda item: item[1]):
            if at - start >= y.size:
                break
            start = at + x.size
        self.live[y], self.places[y] = start, ("s", start)
        self.scratch = max(self.scratch, start + y.size)

    def _step(self, step: Operation) -> list[str]:
        if step.is_view:
            array, start = self.places[step.inputs[0]]
            self.places[step.out] = array, start + step.offset
            return []
        self._allocate(step.out)
        for x in step.frees:
            del self.live[x]
        return self._loops(step.out)

    def _loops(self, y: Tensor) -> list[str]:
        x, axis = y.inputs[0], y.attrs.get("axis", y.ndim - 1)
        if y.op in ELEMENTWISE:
            return self._elementwise(y)
        if y.op == "matmul":
            return self._matmul(y)
        if y.op == "take":
            return self._take(y)
        if y.op == "conv":
            return self._conv(y)
        if y.op == "strided":
            counts = {f"i{axis}": size for axis, size in enumerate(y.shape)}
            place = _offset(counts, (x.size // len(x), *y.attrs["steps"]))
            return _nest(counts, [f"{self.at(y, _index(counts))} = {self.at(x, place)};"])
        if y.op == "transpose":
            source = {"i": x.shape[0], "j": x.shape[1]}
            place = self.at(y, _index({"j": source["j"], "i": source["i"]}))
            return _nest(source, [f"{place} = {self.at(x, _index(source))};"])
        source, target = _around(x.shape, axis), _around(y.shape, axis)
        if y.op in REDUCTIONS:
            return self._reduction(y, source, target)
        if y.op == "argmax":
            row = _index({"i": source["i"], "best": source["j"]})
            value, largest = self.at(x, _index(source)), self.at(x, row)
            compare = f"if (!({value} <= {largest}) && !isnan({largest})) best = j;"
            search = _nest({"j": source["j"]}, [compare]) if source["j"] > 1 else []
            store = f"{self.at(y, _index(target))} = (float)best;"
            return _nest(target, ["size_t best = 0;", *search, store])
        if y.op == "expand":
            return _nest(target, [f"{self.at(y, _index(target))} = {self.at(x, _index(source))};"])
        if y.op == "slice":
            part = self._part(x, target, axis, y.attrs["start"])
            return _nest(target, [f"{self.at(y, _index(target))} = {part};"])
        lines, start = [], 0
        for x in (x for x in y.inputs if x.size):  # concat
            source = _around(x.shape, axis)
            part = self._part(y, source, axis, start)
            lines += _nest(source, [f"{part} = {self.at(x, _index(source))};"])
            start += x.shape[axis]
        return lines

    def _take(self, y: Tensor) -> list[str]:
        (x, rows), counts = y.inputs, {"i": len(y), "k": y.size // len(y)}
        number = self.at(rows, _index({"i": len(y)}))
        lines, row = self._formula(partial(in_bounds, last=len(x) - 1), [number])
        lines.append(f"const size_t row = (size_t)({row});")
        source = self.at(x, f"row * {counts['k']}" + " + k" * (counts["k"] > 1))
        return _nest(counts, [*lines, "(void)row;", f"{self.at(y, _index(counts))} = {source};"])

    def _part(self, whole: Tensor, part: dict[str, int], axis: int, start: int) -> str:
        """An element of `whole`, by the indices of its slice that begins at `start`."""
        rows = f"i * {whole.shape[axis] * part['k']}" if part["i"] > 1 else ""
        within = _index({"j": part["j"], "k": part["k"]})
        return self.at(whole, " + ".join(filter(None, (rows, within))), start * part["k"])

    def _formula(self, formula: Formula, operands: list[str]) -> tuple[list[str], str]:
        """Statements for the values on the way, and an expression for the result."""
        steps: list[tuple[str, str]] = []

        def emit(op: str, *texts: str) -> str:
            kind = "int" if op in ("<", "==") else "float"
            steps.append((kind, FORMS.get(op, f"{op}f({{}})").format(*texts)))
            return f"t{len(steps) - 1}"

        result = Symbolic(emit, literal).evaluate(formula, operands)
        result = steps.pop()[1] if steps else result
        return [f"const {kind} t{i} = {text};" for i, (kind, text) in enumerate(steps)], result

    def _elementwise(self, y: Tensor) -> list[str]:
        def axes(x: Tensor) -> dict[str, int]:
            return {f"i{i}": n for i, n in enumerate(x.shape, len(y.shape) - len(x.shape))}

        operands = [self.at(x, _index(axes(x))) for x in y.inputs]
        lines, result = self._formula(ELEMENTWISE[y.op], operands)
        return _nest(axes(y), [*lines, f"{self.at(y, _index(axes(y)))} = {result};"])

    def _reduction(self, y: Tensor, source: dict[str, int], target: dict[str, int]) -> list[str]:
        reduction, total = REDUCTIONS[y.op], self.at(y, _index(target))
        lines, term = self._formula(reduction.term, [self.at(y.inputs[0], _index(source))])
        larger = FORMS["maximum"].format(total, "term")
        lines.append(f"const float term = {term};")
        add = f"{total} = {larger};" if reduction.largest else f"{total} += term;"
        start = f"{total} = {'-INFINITY' if reduction.largest else '0.0f'};"
        return [*_nest(target, [start]), *_nest(source, [*lines, add])]

    def _conv(self, y: Tensor) -> list[str]:
        """Each row of a patch is one run of neighbours, and one block of the sum."""
        x, (height, width, channels, count) = y.inputs[0], y.inputs[1].shape
        ordered = np.moveaxis(self.values[y.inputs[1]], 3, 0)  # as they are read
        self.values[filters := constant(ordered)] = ordered
        _, steps = patch_axes(x.shape, (height, width), y.attrs["stride"])
        pixels = dict(zip(("i", "row", "column"), y.shape, strict=False))
        patch, targets = {"j": height, "k": width * channels}, pixels | {"filter": count}
        value = self.at(x, _offset(pixels | patch, (x.size // len(x), *steps[:3], 1)))
        weight = self.at(filters, _index({"filter": count} | patch))
        run = _nest({"k": patch["k"]}, [f"part += {value} * {weight};"])
        rows = _nest({"j": height}, ["float part = 0.0f;", *run, "sum += part;"])
        return _nest(targets, ["float sum = 0.0f;", *rows, f"{self.at(y, _index(targets))} = sum;"])

    def _matmul(self, y: Tensor) -> list[str]:
        """Sums go in blocks: one long running sum would round far worse than the engine does."""
        (a, b), (rows, columns) = y.inputs, y.shape
        depth, order = a.size // rows, "kj" if y.attrs["transpose_b"] else "jk"
        counts, block = {"i": rows, "j": depth, "k": columns}, math.isqrt(depth) + 1
        if order == "jk" and b in self.values:  # Weights are stored in the order of reading.
            weights = self.values[b].T
            b, order = constant(weights), "kj"
            self.values[b] = weights

        def element(x: Tensor, indices: str) -> str:
            return self.at(x, _index({index: counts[index] for index in indices}))

        left = element(a, "ji" if y.attrs["transpose_a"] else "ij")
        terms = f"for (size_t j = start; j < start + {block} && j < {depth}; j++)"
        body = [
            "float sum = 0.0f;",
            f"for (size_t start = 0; start < {depth}; start += {block}) {{",
            "    float part = 0.0f;",
            f"    {terms} part += {left} * {element(b, order)};",
            "    sum += part;",
            "}",
            f"{element(y, 'ik')} = sum;",
        ]
        return _nest({"i": rows, "k": columns}, body)


def _checks(trace: Trace) -> list[str]:
    lines = [f"{_loop('i', trace.inputs['obs'].size)} if (!isfinite(obs[i])) return 1;"]
    for mask in trace.masks:
        search = f"for (size_t i = {mask.start}; mask[i] == 0.0f; i++)"
        lines.append(f"{search} if (i == {mask.stop - 1}) return 1;")
    return lines


def literal(value: float) -> str:
    text = number(value)
    return f"{text}f" if math.isfinite(value) else text.replace("inf", "infinity").upper()


def _sum(offset: int, index: str) -> str:
    return " + ".join(str(term) for term in (offset, index) if term) or "0"


def _loop(index: str, count: int) -> str:
    return f"for (size_t {index} = 0; {index} < {count}; {index}++)"


def _nest(counts: dict[str, int], body: list[str]) -> list[str]:
    """Loops around the body. An index that takes only the value 0 gets none; see `_index`."""
    loops = " ".join(_loop(index, count) for index, count in counts.items() if count > 1)
    if len(body) == 1:
        return [f"{loops} {body[0]}".lstrip()]
    return [f"{loops} {{".lstrip(), *(f"    {line}" for line in body), "}"]


def _offset(counts: dict[str, int], steps: Shape) -> str:
    """The place of an element in an array whose axes have these steps."""
    axes = ((x, step) for x, step in zip(counts, steps, strict=True) if counts[x] > 1)
    return " + ".join(index if step == 1 else f"{index} * {step}" for index, step in axes)


def _index(counts: dict[str, int]) -> str:
    """The place of an element in a row-major array with these axes."""
    return _offset(counts, steps_of(tuple(counts.values())))


def _around(shape: Shape, axis: int) -> dict[str, int]:
    return dict(zip("ijk", around(shape, axis), strict=True))
