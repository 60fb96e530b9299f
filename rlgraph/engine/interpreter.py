"""The one compiled function that runs every program.

An instruction is a row of int64: its kernel's number, its own length in bytes, and arguments.
"""

import functools
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import types

from rlgraph import jit
from rlgraph.engine import bfloat16, elementwise, kernels, matrix
from rlgraph.engine.kernels import HALT
from rlgraph.engine.native import FLUSH_DENORMALS, integers, swap_float_mode, ticks
from rlgraph.engine.simd import I64, Code
from rlgraph.graph import formulas

WIDE = "_f64"  # the suffix of a kernel's float64 version
SCALAR = "_scalar"  # the suffix of its version for single numbers, which these ops have
SCALAR_OPS = ("add", "sub", "mul", "div", "maximum", "minimum", "less", "equal", "where", "sqrt")

_IN_BOTH_WIDTHS: dict[str, Callable[[Code], None]] = {
    **{name: partial(elementwise.elementwise, f, 0) for name, f in formulas.ELEMENTWISE.items()},
    **{name: partial(elementwise.reduce, r) for name, r in formulas.REDUCTIONS.items()},
    **{op + SCALAR: partial(elementwise.scalar, formulas.ELEMENTWISE[op]) for op in SCALAR_OPS},
    "take_grad": matrix.take_grad,
}
VECTOR_KERNELS: dict[str, Callable[[Code], None]] = {
    **{name + suffix: emit for name, emit in _IN_BOTH_WIDTHS.items() for suffix in ("", WIDE)},
    **{name: partial(elementwise.elementwise, *entry) for name, entry in formulas.UPDATES.items()},
    **{name: partial(elementwise.chain, formula) for name, formula in formulas.CHAINS.items()},
    **{
        emit.__name__: emit
        for emit in (
            *(matrix.matmul, matrix.matmul_live, matrix.matmul_row, matrix.matmul_dots),
            *(matrix.matmul_gathered, matrix.transpose, matrix.copy, matrix.take, matrix.scatter),
        )
    },
    **bfloat16.KERNELS,
}
_OPTIONS: Any = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
PLAIN_KERNELS = {kernel.__name__: numba.njit(**_OPTIONS)(kernel) for kernel in kernels.ALL}
OPCODES = {name: number for number, name in enumerate([*VECTOR_KERNELS, *PLAIN_KERNELS])}
SIGNATURE = types.int64(types.int64, types.int64, types.int64)


def op_of(kernel: str) -> str:
    """A kernel's name without the suffixes of its version."""
    return kernel.removesuffix(WIDE).removesuffix(SCALAR)


def _call_vector_kernel(context: Any, builder: Any, name: str, args: ir.Value) -> ir.Value:
    function = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [I64]), f"kernel_{name}")
    function.linkage = "internal"
    function.attributes.add("alwaysinline" if SCALAR in name else "noinline")
    inner = ir.IRBuilder(function.append_basic_block())
    VECTOR_KERNELS[name](Code(inner, function.args[0], wide=name.endswith(WIDE)))
    inner.ret_void()
    builder.call(function, [args])
    return I64(0)


def _call_plain_kernel(context: Any, builder: Any, name: str, args: ir.Value) -> ir.Value:
    pointer, kind = builder.inttoptr(args, I64.as_pointer()), types.CPointer(types.int64)
    jump = jit.emit_call(context, builder, PLAIN_KERNELS[name], (kind,), [pointer])
    return I64(0) if jump is None else jump


@jit.intrinsic
def _dispatch(typing: Any, opcode: Any, args: Any) -> Any:
    """Run the kernel with this number, and give its jump."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        done, jumps = builder.append_basic_block(), [(I64(HALT), builder.block)]
        switch = builder.switch(operands[0], done)
        for name, number in OPCODES.items():
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(number, builder.block)
            call = _call_plain_kernel if name in PLAIN_KERNELS else _call_vector_kernel
            jumps.append((call(context, builder, name, operands[1]), builder.block))
            builder.branch(done)
        builder.position_at_end(done)
        jump = builder.phi(I64)
        for value, block in jumps:
            jump.add_incoming(value, block)
        return jump

    return types.int64(types.int64, types.int64), emit


def interpret(at: int, stop: int, profile: int) -> int:
    """Run the instructions from `at` up to `stop`. Give the address of a halt, else 0.

    Unless `profile` is 0, it is the address of a count of ticks for each kernel.
    """
    mode = swap_float_mode(-1, FLUSH_DENORMALS)
    before = ticks() if profile else 0
    while at < stop:
        instruction = integers(at)
        jump = _dispatch(instruction[0], at + 16)
        if profile:
            now = ticks()
            integers(profile)[instruction[0]] += now - before
            before = now
        if jump == HALT:
            break
        at += instruction[1] + jump
    swap_float_mode(0, mode)
    return at if at < stop else 0


@functools.cache
def interpreter() -> Any:
    jit.require_compiler()
    if not jit.is_cached(interpret):
        once = "only this once" if jit.cache_folder("engine") else "as no cache can be written"
        logging.getLogger("rlgraph").warning(f"Compiling the engine, {once}: up to half a minute.")
    return jit.compile_cached(interpret, SIGNATURE, nogil=True, error_model="numpy")
