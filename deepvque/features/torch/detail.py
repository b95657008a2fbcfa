"""The twin in torch of `cpu/detail.py`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Detail, Size
from deepvque.features.cpu.detail import cell_spans, octave_weights
from deepvque.features.torch.arithmetic import constant, power, product


def detail_features(planes: Sequence[Sequence[Tensor]], detail: Detail, size: Size) -> Tensor:
    """(2, frames, rows, columns, channels), from each plane's runs of (2, frames, rows, columns).

    The first axis is the reference and the distorted video.
    """
    squares = torch.cat([torch.cat([_squares(run, detail, size) for run in runs], dim=1) for runs in planes], dim=-1)
    return functional.pad(power(squares, 0.5), (0, detail.tap().channels - squares.shape[-1]))


def _squares(pair: Tensor, detail: Detail, size: Size) -> Tensor:
    octaves = []
    for weights in constant(octave_weights, pair.shape[2], size[0], detail.zooms, like=pair):
        rows, columns = pair.shape[2] // 2, pair.shape[3] // 2
        if not columns:  # a tall strip runs out of them first
            break
        upper, lower = pair[:, :, 0 : 2 * rows : 2, : 2 * columns] / 4, pair[:, :, 1 : 2 * rows : 2, : 2 * columns] / 4
        sums, drops = upper + lower, upper - lower
        pair = sums[..., ::2] + sums[..., 1::2]
        across = sums[..., ::2] - sums[..., 1::2]
        down, diagonal = drops[..., ::2] + drops[..., 1::2], drops[..., ::2] - drops[..., 1::2]
        error = torch.stack([(one[0] - one[1]).square() for one in (across, down, diagonal)]).sum(0)
        errors = torch.stack([torch.zeros_like(error), error])
        squares = torch.stack([across.square() + down.square(), diagonal.square(), errors], dim=2)
        downward = constant(_averaging, rows, size[0], detail.side, like=pair)
        cells = product(product(downward, squares), constant(_averaging, columns, size[1], detail.side, like=pair).T)
        octaves.append(cells.movedim(2, -1)[..., None, :] * weights[:, None])
    return torch.stack(octaves).sum(0).flatten(-2)


def _averaging(blocks: int, viewing_size: int, cell: int) -> np.ndarray:
    """(cells, blocks)."""
    first, end = cell_spans(blocks, viewing_size, cell).T[..., None]
    places = np.arange(blocks)
    return ((first <= places) & (places < end)) / (end - first)
