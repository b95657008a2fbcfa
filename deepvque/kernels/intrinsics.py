"""The LLVM instructions behind the functions of `lanes.py`. Only the compiler imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from deepvque.kernels.lanes import LANES
from deepvque.kernels.store import processor

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)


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


def _loaded(count: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), count)
    return builder.load(builder.bitcast(_address(context, builder, signature, arguments), stored.as_pointer()), align=1)


def _as_float(builder: Any, vector: Any) -> Any:
    return vector if vector.type == _VECTOR else builder.uitofp(vector, _VECTOR)


def _picked(builder: Any, one: Any, other: Any, places: range) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_INT32, LANES)(list(places)))


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _first_lanes(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(_INT32, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", numbers, _spread(builder, builder.trunc(count, _INT32)))


def _call(builder: Any, name: str, result: Any, arguments: Any, suffix: str = "", **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.v{LANES}f32{suffix}")
    return builder.call(function, arguments, **flags)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_float(builder, _loaded(LANES, context, builder, signature, arguments))

    return _lanes(array, types.intp), emit


@intrinsic
def load_one(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return _lanes(array, types.intp), emit


@intrinsic
def load_pairs(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        both = _loaded(2 * LANES, context, builder, signature, arguments)
        if array.dtype == types.float32:
            halves = [_picked(builder, both, both, range(first, 2 * LANES, 2)) for first in (0, 1)]
        else:  # as wider integers, whose halves need no shuffling
            bits = array.dtype.bitwidth
            wide = ir.VectorType(_INT32, LANES)
            pairs = builder.zext(builder.bitcast(both, ir.VectorType(ir.IntType(2 * bits), LANES)), wide)
            halves = [builder.and_(pairs, wide((1 << bits) - 1)), builder.lshr(pairs, wide(bits))]
        return context.make_tuple(builder, signature.return_type, [_as_float(builder, half) for half in halves])

    return types.containers.UniTuple(_lanes, 2)(array, types.intp), emit


@intrinsic
def masked_load(_typing: Any, array: Any, index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask = _address(context, builder, signature, arguments), _first_lanes(builder, arguments[2])
        return _call(builder, "masked.load", _VECTOR, [address, _INT32(4), mask, _VECTOR(None)], ".p0")

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def masked_store(_typing: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, mask = _address(context, builder, signature, arguments), _first_lanes(builder, arguments[2])
        _call(builder, "masked.store", ir.VoidType(), [arguments[3], address, _INT32(4), mask], ".p0")

    return types.void(array, types.intp, types.intp, _lanes), emit


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # for reading, into every cache, as data

    return types.void(array, types.intp), emit


@intrinsic
def slides(_typing: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        moved = [_picked(builder, arguments[0], arguments[1], range(first, first + LANES)) for first in range(LANES)]
        return context.make_tuple(builder, signature.return_type, moved)

    return types.containers.UniTuple(_lanes, LANES)(one, other), emit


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


@intrinsic
def square_root(_typing: Any, value: Any) -> Any:
    return _lanes(value), lambda _c, builder, _s, arguments: _call(builder, "sqrt", _VECTOR, arguments)


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(_typing: Any, a: Any, b: Any) -> Any:
        return _lanes(a, b), lambda _c, builder, _s, both: builder.select(
            builder.fcmp_ordered(comparison, *both), *both
        )

    return choose


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _typing: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(symbol, _lanes, _lanes)(lambda _c, builder, _s, arguments: emit(builder, *arguments))


maximum, minimum = _choice(">"), _choice("<")
_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def has_room_for_two_tiles(_typing: Any) -> Any:
    return types.boolean(), lambda context, *_: context.get_constant(types.boolean, "+avx512f" in processor()[1])


@intrinsic
def call(_typing: Any, address: Any, words: Any, start: Any) -> Any:
    """Run the kernel at an address, with its arguments in `words` from `start` on. Gives its status."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(words)(context, builder, arguments[1]).data, [arguments[2]])
        unread = cgutils.alloca_once(builder, first.type.pointee)
        entry = builder.inttoptr(arguments[0], ir.FunctionType(_INT32, [first.type] * 3).as_pointer())
        return builder.call(entry, [unread, unread, first])

    return types.int32(types.int64, words, types.intp), emit
