"""The masked distance's cell errors in torch, for training and GPUs. It is the twin of `masked_distance.py`."""

from torch import Tensor


def masked_errors(reference: Tensor, distorted: Tensor, head: dict[str, Tensor]) -> Tensor:
    """From features (..., channels) to each cell's squared error, before the volume's gain."""
    kept = distorted.clamp(reference.clamp(max=0), reference.clamp(min=0))
    weighted = (reference - kept).abs() * head["lost"] + (distorted - kept).abs() * head["added"]
    return (weighted / (reference.abs() @ head["masking"].T + head["floor"])).square().sum(-1)
