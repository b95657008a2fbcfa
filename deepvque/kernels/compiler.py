"""From a kernel's Python to object code that needs nothing of Numba or Python when it runs."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from deepvque.kernels import Inlined, Intrinsic, intrinsics
from deepvque.kernels.store import ENTRY_NAME, target_machine

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Callable[..., None], kind: Any) -> bytes:
    body, read_arguments = _part(function), _reader(_type_of(kind))

    def entry_point(words: Any) -> None:
        body(*read_arguments(words))

    signature = (types.misc.CPointer(types.int64),)
    entry = numba.njit([signature], **_OPTIONS)(entry_point)
    module = llvm.parse_assembly(entry.inspect_llvm(signature))
    for defined in (*module.functions, *module.global_variables):
        if not defined.is_declaration:
            defined.linkage = "internal"
    (exported,) = (defined for defined in module.functions if entry_point.__name__ in defined.name)
    exported.name, exported.linkage = ENTRY_NAME, "external"
    machine = target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # Loading code that lacks a symbol would end the process.
    needed = [used.name for used in module.functions if used.name.startswith(("numba", "NRT", "Py"))]
    if needed:
        raise TypeError(f"the kernel {function.__name__} needs {', '.join(needed)}, which kernels cannot use")
    return bytes(machine.emit_object(module))


@cache
def _part(function: Callable[..., Any]) -> Any:
    """Numba gets a copy whose globals are real, where the module has only stand-ins."""
    names = {
        name: _real(function.__globals__[name]) for name in function.__code__.co_names & function.__globals__.keys()
    }
    copy = FunctionType(function.__code__, names | {"__name__": function.__module__})
    return numba.njit(copy, forceinline=True, **_OPTIONS)


def _real(value: object) -> object:
    if isinstance(value, Inlined):
        return _part(value.function)
    return getattr(intrinsics, value.name) if isinstance(value, Intrinsic) else value


def _type_of(kind: Any) -> Any:
    if kind in (int, float):
        return numba.typeof(kind())
    first, second = kind
    if isinstance(second, tuple):
        return types.containers.BaseTuple.from_types([_type_of(item) for item in second], first)
    return types.Array(numba.from_dtype(first), second, "C")


def _reader(wanted: Any) -> Any:
    @intrinsic
    def read(_typing: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            loads = (builder.load(cgutils.gep_inbounds(builder, arguments[0], at)) for at in count())
            return _value_of(wanted, loads, context, builder)

        return wanted(words), emit

    return read


def _value_of(wanted: Any, words: Iterator[Any], context: Any, builder: Any) -> Any:
    if isinstance(wanted, types.containers.BaseTuple):
        return context.make_tuple(builder, wanted, [_value_of(item, words, context, builder) for item in wanted])
    if not isinstance(wanted, types.Array):
        return builder.bitcast(next(words), context.get_value_type(wanted))
    array = context.make_array(wanted)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(wanted.ndim)]
    strides = [context.get_constant(types.intp, wanted.dtype.bitwidth // 8)]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
