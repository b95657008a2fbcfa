"""Compiled kernels on disk. Any fault is a miss: the kernel is compiled again, and its file replaced.

Numba's own cache numbers its files in an index, so two processes can give one number to different code, and it runs
whatever it finds. Here each file is named after the code that it holds, and starts with a checksum.
"""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from deepvque.files import checksum, staged

# Numba notices a change only in a kernel's own file, and every kernel holds code from this one.
_LANES_SOURCE = Path(__file__).with_name("lanes.py").read_bytes()


class KernelCache(FunctionCache):
    """All that it uses of Numba is private, so no exception and no change of arguments may reach the dispatcher."""

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with suppress(Exception):
            return self._read_kernel(*arguments, **keywords)
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with suppress(Exception):
            self._write_kernel(*arguments, **keywords)

    def _read_kernel(self, signature: Any, context: Any) -> Any:
        path = self._kernel_path(signature, context.codegen())
        stored_checksum, _, code = path.read_bytes().partition(b"\n")
        if stored_checksum != self._kernel_checksum(path, code):
            return None
        rtsys.initialize(context)  # Numba would load all that it needs to compile, which takes a quarter of a second
        return self._impl.rebuild(context, pickle.loads(code))

    def _write_kernel(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        path = self._kernel_path(signature, compiled.codegen)
        code = dumps(self._impl.reduce(compiled))
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged(path) as draft:
            draft.write_bytes(self._kernel_checksum(path, code) + b"\n" + code)

    def _kernel_path(self, signature: Any, codegen: Any) -> Path:
        """One for each kernel, version of Python, set of argument types and model of CPU."""
        variant = checksum(repr((signature, codegen.magic_tuple())).encode())[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant}.nbc")

    def _kernel_checksum(self, path: Path, code: bytes) -> bytes:
        """It also fails for another kernel's file, and for code from other sources or another compiler."""
        origin = path.name, self._impl.locator.get_source_stamp(), numba.__version__, llvmlite.__version__
        return checksum(repr(origin).encode(), _LANES_SOURCE, code).encode()
