"""The twin in torch of `cpu/detail.py`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Detail, Size
from deepvque.features.cpu.detail import cell_spans, octave_weights


def detail_features(planes: Sequence[Sequence[Tensor]], detail: Detail, size: Size) -> Tensor:
    """(2, frames, rows, columns, channels), from each plane's runs of (2, frames, rows, columns).

    The first axis is the reference and the distorted video.
    """
    squares = torch.cat([torch.cat([_squares(run, detail, size) for run in runs], dim=1) for runs in planes], dim=-1)
    return functional.pad(squares.sqrt(), (0, detail.tap().channels - squares.shape[-1]))


def _squares(pair: Tensor, detail: Detail, size: Size) -> Tensor:
    octaves = []
    weights = octave_weights(pair.shape[2], size[0], detail.zooms)
    for _ in weights:
        rows, columns = pair.shape[2] // 2, pair.shape[3] // 2
        upper, lower = pair[:, :, 0 : 2 * rows : 2, : 2 * columns] / 4, pair[:, :, 1 : 2 * rows : 2, : 2 * columns] / 4
        sums, drops = upper + lower, upper - lower
        pair = sums[..., ::2] + sums[..., 1::2]
        across = sums[..., ::2] - sums[..., 1::2]
        down, diagonal = drops[..., ::2] + drops[..., 1::2], drops[..., ::2] - drops[..., 1::2]
        error = torch.stack([(one[0] - one[1]).square() for one in (across, down, diagonal)]).sum(0)
        errors = torch.stack([torch.zeros_like(error), error])
        squares = torch.stack([across.square() + down.square(), diagonal.square(), errors], dim=2)
        downward = _averaging(rows, size[0], detail.side).to(pair.device)
        octaves.append(downward @ squares @ _averaging(columns, size[1], detail.side).to(pair.device).T)
    by_zoom = torch.einsum("oz,ostfyx->styxzf", torch.tensor(weights, device=pair.device), torch.stack(octaves))
    return by_zoom.flatten(-2)


def _averaging(blocks: int, viewing_size: int, cell: int) -> Tensor:
    """(cells, blocks)."""
    first, end = cell_spans(blocks, viewing_size, cell).T[..., None]
    places = np.arange(blocks)
    return torch.tensor(((first <= places) & (places < end)) / (end - first), dtype=torch.float32)
