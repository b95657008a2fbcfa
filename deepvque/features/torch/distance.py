"""The twins in torch of the CPU's distances, texture and MS-SSIM, for GPUs and for gradients."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Layer, Size, Tap, coverage
from deepvque.features.cpu.distance import UNDER_THRESHOLD
from deepvque.features.cpu.ms_ssim import C1, C2, GAUSSIAN, LEVEL_ZERO, scale_weights
from deepvque.features.torch.arithmetic import constant, convolved, power, product
from deepvque.features.torch.autoencoder import blocks


def masked_errors(reference: Tensor, distorted: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From features (..., channels) to each cell's squared error, before the volume's gain."""
    kept = distorted.clamp(reference.clamp(max=0), reference.clamp(min=0))
    weighted = (reference - kept).abs() * head["lost"] + (distorted - kept).abs() * head["added"]
    # The larger of the two, in the form whose gradient is quickest.
    visible = weighted * UNDER_THRESHOLD + (weighted * (1 - UNDER_THRESHOLD) - head["threshold"]).relu()
    return (visible / (product(reference.abs(), head["masking"].T) + head["floor"])).square().sum(-1)


def saturated(errors: Tensor, head: dict[str, Tensor]) -> Tensor:
    """Squared errors that level off towards the head's limit, if it has one."""
    return errors / (1 + errors / head["limit"][0]) if "limit" in head else errors


def volume_gain(activity: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From the activity of each of the reference's features."""
    return head["gain"][0] * (-head["damping"] * (activity / head["knee"]).log1p()).sum(-1).exp()


def pooled(values: Tensor, tap: Tap, size: Size, side: int, root: float) -> Tensor:
    """Of (..., rows, columns) of cells: their mean in each square of that side, to a power, and the mean of those.

    What an edge cuts short counts by its area.
    """
    down, across = (constant(coverage, size[axis], tap.cell[axis + 1], side, side, like=values) for axis in (0, 1))
    areas = down.sum(1).outer(across.sum(1))
    return (power(product(product(down, values), across.T) / areas, root) * areas).sum((-2, -1)) / areas.sum()


def texture(features: Tensor, window: tuple[int, int, int]) -> Tensor:
    """Of (volumes, frames, rows, columns, channels)."""
    return power(blocks(features.square(), Layer(features.shape[-1], window, window)).mean((2, 4, 6)), 0.5)


def ms_ssim(reference: Tensor, distorted: Tensor, *, coarse: bool = False) -> Tensor:
    """One value for each of (frames, rows, columns) signal planes."""
    weights = scale_weights(*reference.shape[-2:])
    planes = torch.stack([reference + distorted, reference - distorted], dim=1)
    floor = constant(np.array, (2 * LEVEL_ZERO, 0.0), like=planes)[:, None, None]
    # Near 1, float32 has too few digits for what is lost. Apple's GPUs have nothing finer.
    result = planes.new_ones(len(planes), dtype=planes.dtype if planes.is_mps else torch.float64)
    for scale, weight in enumerate(weights):
        is_last = scale == len(weights) - 1
        if scale or is_last or not coarse:
            result = result * power(1 - _loss(planes, with_luminance=is_last).to(result.dtype), weight)
        odd = planes.shape[-2] % 2, planes.shape[-1] % 2
        planes = functional.avg_pool2d(planes - floor, 2, padding=odd) + floor
    return result


def _loss(planes: Tensor, *, with_luminance: bool) -> Tensor:
    mean_s, mean_d, square_s, square_d = _blurred(torch.cat([planes, planes * planes], dim=1)).unbind(1)
    variance_d = square_d - mean_d * mean_d
    lost = 2 * variance_d / (square_s - mean_s * mean_s + variance_d + 2 * C2)
    if with_luminance:
        shift = 2 * mean_d**2 / ((mean_s - 2 * LEVEL_ZERO) ** 2 + mean_d**2 + 2 * C1)
        lost = lost + shift * (1 - lost)
    return lost.mean(dim=(1, 2)).clamp(min=0)


def _blurred(planes: Tensor) -> Tensor:
    count = planes.shape[1]
    window = constant(np.array, tuple(GAUSSIAN), like=planes).expand(count, 1, 1, -1)
    for one_way in window, window.mT:
        planes = convolved(functional.conv2d, planes, one_way, groups=count)
    return planes
