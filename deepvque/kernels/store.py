"""Compiled kernels on disk, and loading them. Any fault is a miss: the kernel is compiled again, and its file replaced.

A file is plain object code after a checksum. Loading it takes LLVM alone, which starts several times sooner than Numba.
"""

import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from deepvque.files import checksum, staged

ENTRY_NAME = "deepvque_kernel"
_NAME_DIGITS = 16
_loading = threading.Lock()
_loaded: dict[Hashable, llvm.ExecutionEngine] = {}  # each owns its kernel's code


def address_of(function: Callable[..., None], kind: Hashable) -> int:
    """Of the machine code for arguments of this kind."""
    with _loading:
        if (function, kind) not in _loaded:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(object_code(function, kind)))
            engine.finalize_object()
            _loaded[function, kind] = engine
        return int(_loaded[function, kind].get_function_address(ENTRY_NAME))


@cache
def processor() -> tuple[str, str]:
    """Its name and its features. Numba's variables overrule them, for Numba and so for us."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME")
    features = "" if name else llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine() -> llvm.TargetMachine:
    name, features = processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(name, features, opt=3, jit=True)


def object_code(function: Callable[..., None], kind: Hashable) -> bytes:
    source = Path(function.__code__.co_filename)
    variant = checksum(repr((kind, processor(), sys.platform)).encode())[:_NAME_DIGITS]
    name = f"{source.stem}.{function.__name__}.{variant}.o"
    # The checksum also fails for another kernel's file, and for code from other sources or for another loader.
    origin = repr((name, llvmlite.__version__, _sources(source.parent), _sources(Path(__file__).parent))).encode()
    writable = None
    for folder in _folders(source.parent):
        with suppress(OSError):
            stored_checksum, _, code = (folder / name).read_bytes().partition(b"\n")
            if stored_checksum == checksum(origin, code).encode():
                return code
        if _can_write(folder):
            writable = folder
            break
    from deepvque.kernels.compiler import compiled

    code = compiled(function, kind)
    if writable:
        with suppress(OSError), staged(writable / name) as draft:
            draft.write_bytes(checksum(origin, code).encode() + b"\n" + code)
    return code


@cache
def _sources(folder: Path) -> str:
    """A kernel holds code and constants of the modules beside it."""
    return checksum(*(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def _folders(sources: Path) -> Iterator[Path]:
    own = "deepvque-" + checksum(os.fsencode(sources))[:_NAME_DIGITS]  # several installs may share a cache
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, own)
    yield sources / "__pycache__"
    import platformdirs

    with suppress(RuntimeError):  # without a home
        yield platformdirs.user_cache_path("deepvque") / own


def _can_write(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)
