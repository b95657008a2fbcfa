"""A tap's sum over its sampled cells, with its gradient from the same pass.

It is the twin of `masked_errors` and `saturated`, for a masking matrix that is a diagonal plus two outer products.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from deepvque.features.cpu.distance import UNDER_THRESHOLD

NORM = 3.0  # over cells; above 2, it lets the worst regions count for more. The kernel's square root is for this one.
MASK_POOLS = 2
# The rows of `weights`, which has a column for each channel.
_OWN, _READ_A, _READ_B, _WRITE_A, _WRITE_B, _FLOOR, _LOST, _ADDED, _THRESHOLD = range(9)
_UNDER, _ZERO, _ONE = np.float32(UNDER_THRESHOLD), np.float32(0), np.float32(1)
_LEAST_ERROR = np.float32(1e-9)  # a root has no slope at 0


def cell_norms(reference: Tensor, error: Tensor, share: Tensor, weights: Tensor, limit: Tensor) -> Tensor:
    """One for each example. Features are (examples, channels, cells), and `share` is (examples, cells)."""
    sums: Tensor = _Sums.apply(reference, error, share, weights, limit)
    return sums ** (1 / NORM)


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, reference: Tensor, error: Tensor, share: Tensor, weights: Tensor, limit: Tensor) -> Tensor:
        sums, by_limit = torch.empty(len(share)), torch.empty(len(share))
        by_weights = torch.empty(len(share), *weights.shape)
        tensors = reference.float(), error.float(), share, weights, limit, sums, by_weights, by_limit
        _sums_and_slopes(*(tensor.detach().numpy() for tensor in tensors))
        ctx.save_for_backward(by_weights, by_limit)
        return sums

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        by_weights, by_limit = ctx.saved_tensors
        return None, None, None, torch.tensordot(slopes[0], by_weights, 1), (slopes[0] @ by_limit)[None]


@numba.njit(fastmath=True, error_model="numpy")
def _sums_and_slopes(
    references: np.ndarray,
    errors: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    limit: np.ndarray,
    sums: np.ndarray,
    by_weights: np.ndarray,
    by_limit: np.ndarray,
) -> None:
    """Every inner loop runs over the cells, and so in vectors."""
    examples, channels, cells = references.shape
    visible = np.empty((channels, cells), np.float32)
    per_mask = np.empty((channels, cells), np.float32)
    for example in range(examples):
        reference, error, slopes = references[example], errors[example], by_weights[example]
        pool_a, pool_b = _pooled(reference, weights[_READ_A]), _pooled(reference, weights[_READ_B])
        squares = np.zeros(cells, np.float32)
        for channel in range(channels):
            own, _, _, write_a, write_b, floor, of_lost, of_added, threshold = weights[:, channel]
            for cell in range(cells):
                lost, added = _lost_and_added(reference[channel, cell], error[channel, cell])
                weighted = lost * of_lost + added * of_added
                mask = abs(reference[channel, cell]) * own + pool_a[cell] * write_a + pool_b[cell] * write_b + floor
                per_mask[channel, cell] = _ONE / mask
                visible[channel, cell] = max(weighted - threshold, weighted * _UNDER) * per_mask[channel, cell]
            for cell in range(cells):
                squares[cell] += visible[channel, cell] * visible[channel, cell]

        kept = _ONE / (_ONE + squares / limit[0])
        levelled = squares * kept + _LEAST_ERROR
        roots = shares[example] * np.sqrt(levelled)
        sums[example] = (roots * levelled).sum()
        by_root = np.float32(NORM) * roots * kept * kept  # twice the slope by `squares`
        by_limit[example] = (by_root * squares * squares).sum() / (2 * limit[0] ** 2)

        for channel in range(channels):
            of_lost, of_added, threshold = weights[_LOST:, channel]
            by_own = by_a = by_b = by_floor = by_lost = by_added = by_threshold = _ZERO
            for cell in range(cells):
                lost, added = _lost_and_added(reference[channel, cell], error[channel, cell])
                weighted = lost * of_lost + added * of_added
                by_visible = by_root[cell] * visible[channel, cell] * per_mask[channel, cell]
                by_excess = by_visible if weighted - threshold > weighted * _UNDER else _ZERO
                by_weighted = max(by_excess, by_visible * _UNDER)
                by_mask = -by_visible * visible[channel, cell]
                by_own += by_mask * abs(reference[channel, cell])
                by_a += by_mask * pool_a[cell]
                by_b += by_mask * pool_b[cell]
                by_floor += by_mask
                by_lost += by_weighted * lost
                by_added += by_weighted * added
                by_threshold -= by_excess
            slopes[:, channel] = by_own, _ZERO, _ZERO, by_a, by_b, by_floor, by_lost, by_added, by_threshold
        for channel in range(channels):
            for cell in range(cells):
                per_mask[channel, cell] *= visible[channel, cell] * visible[channel, cell]
        for read, write in (_READ_A, _WRITE_A), (_READ_B, _WRITE_B):
            by_pool = -by_root * _pooled(per_mask, weights[write])
            for channel in range(channels):
                by_read = _ZERO
                for cell in range(cells):
                    by_read += by_pool[cell] * abs(reference[channel, cell])
                slopes[read, channel] = by_read


@numba.njit(fastmath=True)
def _pooled(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of each cell's magnitudes."""
    pool = np.zeros(features.shape[1], np.float32)
    for channel in range(len(features)):
        weight = weights[channel]
        for cell in range(len(pool)):
            pool[cell] += abs(features[channel, cell]) * weight
    return pool


@numba.njit(fastmath=True, inline="always")
def _lost_and_added(reference: Any, error: Any) -> tuple[Any, Any]:
    distorted = reference + error
    kept = min(max(distorted, min(reference, _ZERO)), max(reference, _ZERO))
    return abs(reference - kept), abs(distorted - kept)
