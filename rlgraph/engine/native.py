"""What Numba has no words for: raw addresses, atomics, the cycle counter and the float mode."""

from typing import Any

from llvmlite import ir
from numba import types

from rlgraph.engine.simd import I32, I64
from rlgraph.jit import TRIPLE, declare_function, intrinsic, stack_slot

X86 = TRIPLE.startswith("x86_64")
FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits


def _pointer_to(element: Any) -> Any:
    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), emit

    return pointer


floats, doubles, integers = map(_pointer_to, (types.float32, types.float64, types.int64))
octets = _pointer_to(types.uint8)


def _call(builder: Any, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [x.type for x in operands])
    return builder.call(declare_function(builder.module, kind, name), operands)


@intrinsic
def ticks(typing: Any) -> Any:
    """A counter that rises at a steady rate, and takes a few nanoseconds to read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.readcyclecounter", I64)

    return types.int64(), emit


@intrinsic
def swap_float_mode(typing: Any, keep: Any, add: Any) -> Any:
    """Set the x86 float mode to (old & keep) | add, and return the old one.

    Decaying moments and traces become denormal, which x86 computes a hundred times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not X86:
            return I32(0)
        slot = stack_slot(builder, I32)
        address = builder.bitcast(slot, ir.IntType(8).as_pointer())
        _call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
        old = builder.load(slot)
        builder.store(builder.or_(builder.and_(old, args[0]), args[1]), slot)
        _call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
        return old

    return types.int32(types.int32, types.int32), emit


@intrinsic
def atomic_read(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(args[0], I64.as_pointer()), "acquire", 8)

    return types.int64(types.int64), emit


@intrinsic
def atomic_replace(typing: Any, address: Any, expected: Any, new: Any) -> Any:
    """Write `new` if the address holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], I64.as_pointer())
        return builder.extract_value(builder.cmpxchg(pointer, args[1], args[2], "seq_cst"), 1)

    return types.boolean(types.int64, types.int64, types.int64), emit
