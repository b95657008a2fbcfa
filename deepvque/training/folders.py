"""The files in a folder tree."""

import os
from pathlib import Path

from deepvque.errors import InputError


def files_below(folder: Path) -> list[Path]:
    """Every file at any depth, sorted, through linked folders, without hidden ones such as macOS's `._clip.mp4`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:  # a link back up the tree, or a second way to the same files
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += (Path(parent, name) for name in names if not name.startswith("."))
    return sorted(files)
