"""Intermediate results in the work folder, which are made again when their code or their inputs change."""

import ast
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from deepvque.files import checksum, staged

ROOT = Path(__file__).parents[2]
_KEY_FILE = "key"
_KEY_DIGITS = 16


def key_of(maker: Callable[..., Any], *inputs: object) -> str:
    """Changes with the inputs, with the module of `maker`, and with our modules that it imports, at any depth."""
    described = msgspec.json.encode(inputs, enc_hook=_described)
    return checksum(code_checksum(maker.__module__).encode(), described)[:_KEY_DIGITS]


def fill_unless_current(folder: Path, key: str, fill: Callable[[Path], None]) -> None:
    """`fill` writes into an empty folder, which then takes the place of one that was filled under another key."""
    if (folder / _KEY_FILE).is_file() and (folder / _KEY_FILE).read_bytes() == key.encode():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with staged(folder) as draft:
        draft.mkdir()
        fill(draft)
        (draft / _KEY_FILE).write_bytes(key.encode())
        if folder.exists():
            shutil.rmtree(folder)


def _described(value: Path | np.ndarray) -> object:
    if isinstance(value, np.ndarray):
        return value.tolist()
    state = value.stat()
    return value.name, state.st_size, state.st_mtime_ns


@cache
def code_checksum(module: str) -> str:
    sources: dict[Path, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = _file_of(name) or _file_of(name.rpartition(".")[0])
        if file and file not in sources:
            sources[file] = file.read_bytes()
            waiting += _imported_names(sources[file])
    return checksum(*(sources[file] for file in sorted(sources)))


def _file_of(module: str) -> Path | None:
    path = ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file if file.is_file() else None


@cache
def _imported_names(source: bytes) -> list[str]:
    """In full: each is a module, or a name in one. Imports inside functions count too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names
