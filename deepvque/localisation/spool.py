"""The map on disk, because an hour of it is a gigabyte."""

import shutil
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from deepvque.localisation.heatmap import Heatmap


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._shape = 0, 0, 0

    def add(self, cells: np.ndarray) -> None:
        self._file.write(cells.tobytes())
        self._shape = self._shape[0] + 1, cells.shape[0], cells.shape[1]

    def array(self) -> np.ndarray:
        """It outlives the file object."""
        self._file.flush()
        return np.asarray(np.memmap(self._file, np.float32, "r", shape=self._shape))

    def write_npz(self, path: Path, heatmap: Heatmap) -> None:
        """As `np.savez`, which would bring the whole map into memory."""
        with zipfile.ZipFile(path, "w") as archive:
            with archive.open("distortion.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(
                    member, np.lib.format.header_data_from_array_1_0(heatmap.distortion)
                )
                self._file.seek(0)
                shutil.copyfileobj(self._file, member)
            for name in ("frame", "time", "y", "x"):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, getattr(heatmap, name))
