"""The masked distance's cell errors in torch, for training and GPUs. It is the twin of `masked_distance.py`."""

from torch import Tensor

from deepvque.features.masked_distance import UNDER_THRESHOLD


def masked_errors(reference: Tensor, distorted: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From features (..., channels) to each cell's squared error, before the volume's gain."""
    kept = distorted.clamp(reference.clamp(max=0), reference.clamp(min=0))
    weighted = (reference - kept).abs() * head["lost"] + (distorted - kept).abs() * head["added"]
    visible = (weighted - head["threshold"]).maximum(weighted * UNDER_THRESHOLD)
    return (visible / (reference.abs() @ head["masking"].T + head["floor"])).square().sum(-1)
