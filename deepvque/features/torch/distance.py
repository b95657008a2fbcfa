"""The twins of `masked_distance.py` and `texture.py` in torch, for training and GPUs."""

from torch import Tensor
from torch.nn import functional

from deepvque.features.architecture import Layer
from deepvque.features.cpu.masked_distance import UNDER_THRESHOLD
from deepvque.features.torch.autoencoder import padded


def masked_errors(reference: Tensor, distorted: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From features (..., channels) to each cell's squared error, before the volume's gain."""
    kept = distorted.clamp(reference.clamp(max=0), reference.clamp(min=0))
    weighted = (reference - kept).abs() * head["lost"] + (distorted - kept).abs() * head["added"]
    visible = (weighted - head["threshold"]).maximum(weighted * UNDER_THRESHOLD)
    return (visible / (reference.abs() @ head["masking"].T + head["floor"])).square().sum(-1)


def texture(features: Tensor, window: tuple[int, int, int]) -> Tensor:
    """Of (volumes, channels, frames, rows, columns)."""
    return functional.avg_pool3d(padded(features, Layer(features.shape[1], window, window)).square(), window).sqrt()
