"""What keeps torch's results exact and its gradients finite, whatever a host program has set."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

_LEAST_BASE = 1e-30  # the slope of a root of anything less could overflow


def power(base: Tensor, exponent: float | Tensor) -> Tensor:
    """Of values that are never negative. At zero, where a root has no slope, it has a slope of zero."""
    return base.clamp(min=_LEAST_BASE) ** exponent * (base > _LEAST_BASE)


def product(one: Tensor, other: Tensor) -> Tensor:
    """Of matrices. Where torch may round the factors to ten bits or fewer, it is taken in float64."""
    try:
        may_round = torch.get_float32_matmul_precision() != "highest"
    except RuntimeError:  # it was set for one backend alone
        may_round = True
    return (one.double() @ other.double()).to(one.dtype) if may_round and not one.is_mps else one @ other


def convolved(convolve: Callable[..., Tensor], *tensors: Tensor, **options: Any) -> Tensor:
    """Likewise. cuDNN rounds by default, which would drown MS-SSIM's variances."""
    if tensors[0].is_cuda:
        return convolve(*(tensor.double() for tensor in tensors), **options).to(tensors[0].dtype)
    return convolve(*tensors, **options)


def constant(make: Callable[..., np.ndarray], *arguments: Any, like: Tensor) -> Tensor:
    """What `make(*arguments)` gives, kept on the device and in the precision of `like`."""
    return _constant(make, arguments, like.device, like.dtype)


@lru_cache(maxsize=256)
def _constant(make: Callable[..., np.ndarray], arguments: tuple, device: torch.device, dtype: torch.dtype) -> Tensor:
    return lasting(make(*arguments), device, dtype)


@torch.inference_mode(False)
def lasting(array: np.ndarray, device: torch.device, dtype: torch.dtype) -> Tensor:
    """A tensor that a later call can take gradients through, even if this call is in inference mode."""
    return torch.tensor(array, dtype=dtype, device=device)
