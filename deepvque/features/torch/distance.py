"""The twins in torch of the CPU's masked distance, texture and MS-SSIM, for GPUs and for gradients."""

import torch
from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Layer
from deepvque.features.cpu.distance import UNDER_THRESHOLD
from deepvque.features.cpu.ms_ssim import C1, C2, GAUSSIAN, LEVEL_ZERO, scale_weights
from deepvque.features.torch.autoencoder import padded

_LEAST_SIMILARITY = 1e-30  # keeps the gradient finite where a term is cut to zero


def masked_errors(reference: Tensor, distorted: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From features (..., channels) to each cell's squared error, before the volume's gain."""
    kept = distorted.clamp(reference.clamp(max=0), reference.clamp(min=0))
    weighted = (reference - kept).abs() * head["lost"] + (distorted - kept).abs() * head["added"]
    # The larger of the two, in the form whose gradient is quickest.
    visible = weighted * UNDER_THRESHOLD + (weighted * (1 - UNDER_THRESHOLD) - head["threshold"]).relu()
    return (visible / (reference.abs() @ head["masking"].T + head["floor"])).square().sum(-1)


def texture(features: Tensor, window: tuple[int, int, int]) -> Tensor:
    """Of (volumes, channels, frames, rows, columns)."""
    return functional.avg_pool3d(padded(features, Layer(features.shape[1], window, window)).square(), window).sqrt()


def ms_ssim(reference: Tensor, distorted: Tensor, *, coarse: bool = False) -> Tensor:
    """One float64 value for each of (frames, rows, columns) signal planes."""
    weights = scale_weights(*reference.shape[-2:])
    planes = torch.stack([reference + distorted, reference - distorted], dim=1)
    floor = torch.tensor([2 * LEVEL_ZERO, 0.0], device=planes.device)[:, None, None]
    product = torch.ones(len(planes), dtype=torch.float64, device=planes.device)
    for scale, weight in enumerate(weights):
        is_last = scale == len(weights) - 1
        if scale or is_last or not coarse:
            similarity = _similarity(planes, with_luminance=is_last)
            product = product * similarity.clamp(min=_LEAST_SIMILARITY) ** weight * (similarity > 0)
        odd = planes.shape[-2] % 2, planes.shape[-1] % 2
        planes = functional.avg_pool2d(planes - floor, 2, padding=odd) + floor
    return product


def _similarity(planes: Tensor, *, with_luminance: bool) -> Tensor:
    mean_s, mean_d, square_s, square_d = _blurred(torch.cat([planes, planes * planes], dim=1)).unbind(1)
    variance_d = square_d - mean_d * mean_d
    lost = 2 * variance_d / (square_s - mean_s * mean_s + variance_d + 2 * C2)
    if with_luminance:
        shift = 2 * mean_d**2 / ((mean_s - 2 * LEVEL_ZERO) ** 2 + mean_d**2 + 2 * C1)
        lost = lost + shift * (1 - lost)
    return 1 - lost.mean(dim=(1, 2)).double().clamp(min=0)


def _blurred(planes: Tensor) -> Tensor:
    count = planes.shape[1]
    window = torch.tensor(GAUSSIAN, device=planes.device).expand(count, 1, 1, -1)
    return functional.conv2d(functional.conv2d(planes, window, groups=count), window.mT, groups=count)
