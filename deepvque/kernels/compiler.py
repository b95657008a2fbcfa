"""From a kernel's Python to object code that needs nothing of Numba or Python when it runs."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import types

from deepvque.kernels import Inlined, Intrinsic, intrinsics
from deepvque.kernels.store import ENTRY_NAME, target_machine

_BODY_NAME = "deepvque_body"
_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Callable[..., None], kind: Any) -> bytes:
    body, signature = _part(function), tuple(_type_of(kind))
    body.compile(signature)
    module = llvm.parse_assembly(body.inspect_llvm(signature))
    native = module.get_function(body.overloads[signature].fndesc.mangled_name)
    native.name = _BODY_NAME
    module.link_in(llvm.parse_assembly(_entry([str(argument.type) for argument in native.arguments])))
    for defined in (*module.functions, *module.global_variables):
        if not defined.is_declaration and defined.name != ENTRY_NAME:
            defined.linkage = "internal"
    machine = target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # Loading code that lacks a symbol would end the process.
    needed = [used.name for used in module.functions if used.name.startswith(("numba", "NRT", "Py"))]
    if needed:
        raise TypeError(f"the kernel {function.__name__} needs {', '.join(needed)}, which kernels cannot use")
    return bytes(machine.emit_object(module))


def _entry(parameters: list[str]) -> str:
    """LLVM's text of a function that reads the body's arguments from words, after the two of Numba's own."""
    words = list(enumerate(parameters[2:]))
    loads = (
        f"%at{n} = getelementptr i64, ptr %words, i64 {n}\n%word{n} = load {kind}, ptr %at{n}" for n, kind in words
    )
    arguments = ["ptr %result", "ptr %exception", *(f"{kind} %word{n}" for n, kind in words)]
    lines = [
        f"declare i32 @{_BODY_NAME}({', '.join(parameters)})",
        f"define i32 @{ENTRY_NAME}(ptr %result, ptr %exception, ptr %words) {{",
        *loads,
        f"%status = call i32 @{_BODY_NAME}({', '.join(arguments)})",
        "ret i32 %status }",
    ]
    return "\n".join(lines)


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
