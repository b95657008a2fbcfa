"""Sixteen float32 values that Numba handles as one, so that kernels can keep sums in vector registers.

LLVM maps the type onto whatever the CPU has: one AVX-512 register, two of AVX2 or four of NEON.
Loads and stores take a flat index into a C-contiguous array and check no bounds.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
TILE = 6  # sums that `dot_tile` carries at once: twelve of AVX2's sixteen registers

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # With nowhere to write, or a Numba whose private classes have changed, every process compiles for itself.
    with contextlib.suppress(Exception):
        from deepvque.features.cpu.kernel_cache import KernelCache

        compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel."""
    return numba.njit(function, forceinline=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("float32_lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]], inbounds=True)


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, **flags)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def load_one(_typing: Any, array: Any, index: Any) -> Any:
    """One element, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return _lanes(array, types.intp), emit


@intrinsic
def load_pairs(_typing: Any, array: Any, index: Any) -> Any:
    """The even and the odd ones of 2 * LANES elements, which are unsigned integers or float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), 2 * LANES)
        both = builder.load(
            builder.bitcast(_address(context, builder, signature, arguments), stored.as_pointer()), align=1
        )
        places = ir.VectorType(ir.IntType(32), LANES)
        halves = [builder.shuffle_vector(both, both, places(list(range(first, 2 * LANES, 2)))) for first in (0, 1)]
        if array.dtype != types.float32:
            halves = [builder.uitofp(half, _VECTOR) for half in halves]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.containers.UniTuple(_lanes, 2)(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda _c, builder, _s, arguments: _spread(builder, arguments[0])


@intrinsic
def total(_typing: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, [zero, *arguments], fastmath=("reassoc",))

    return types.float32(_lanes), emit


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, addend: Any) -> Any:
    return _lanes(a, b, addend), lambda _c, builder, _s, arguments: _call(builder, "fmuladd", _VECTOR, arguments)


@intrinsic
def absolute(_typing: Any, value: Any) -> Any:
    return _lanes(value), lambda _c, builder, _s, arguments: _call(builder, "fabs", _VECTOR, arguments)


def _binary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_typing: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), lambda _c, builder, _s, arguments: emit(builder, *arguments)

    return operation


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    operation = _binary(emit)

    def apply(a: Any, b: Any) -> Any:
        return operation(a, b)

    @overload(symbol)
    def implementation_for(a: Any, b: Any) -> Any:
        return apply if a == b == _lanes else None


maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@inlined
def dot_tile(source: Any, start: int, step: int, offsets: Any, weights: Any, block: int, initial: Any) -> Any:
    """For each p below TILE: initial + the sum over k of source[start + p * step + offsets[k]] * weights[block, k]."""
    s0 = s1 = s2 = s3 = s4 = s5 = initial
    taps = len(offsets)
    for k in range(taps):
        weight = load(weights, (block * taps + k) * LANES)
        at = start + offsets[k]
        s0 = multiply_add(load_one(source, at), weight, s0)
        s1 = multiply_add(load_one(source, at + step), weight, s1)
        s2 = multiply_add(load_one(source, at + 2 * step), weight, s2)
        s3 = multiply_add(load_one(source, at + 3 * step), weight, s3)
        s4 = multiply_add(load_one(source, at + 4 * step), weight, s4)
        s5 = multiply_add(load_one(source, at + 5 * step), weight, s5)
    return s0, s1, s2, s3, s4, s5
