import numpy as np
import pytest
import pytorch_msssim
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

import deepvque
from deepvque.features.cpu.ms_ssim import ms_ssim, ssim
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.torch import distance as torch_distance
from tests.clips import add_noise, texture


def signal(levels):
    return np.ascontiguousarray((levels.astype(np.float32) - MID_LEVEL) / LEVELS_PER_UNIT)


def noisy_pair(height, width, sigma, seed=0):
    reference = texture(height, width, seed)[..., 0].astype(np.uint8)
    return reference, add_noise(reference * 0.9, sigma, seed)


@given(st.integers(161, 330), st.integers(161, 330), st.floats(0, 60), st.integers(0, 99))
def test_agrees_with_pytorch_msssim(height, width, sigma, seed):
    pair = noisy_pair(height, width, sigma, seed)
    expected = pytorch_msssim.ms_ssim(*(torch.tensor(plane).float()[None, None] for plane in pair), data_range=255)
    assert ms_ssim(*map(signal, pair), Workspace()) == pytest.approx(expected.item(), abs=1e-4)


@given(st.integers(16, 300), st.integers(16, 300), st.floats(0, 60))
def test_first_scale_agrees_with_scikit_image(height, width, sigma):
    pair = noisy_pair(height, width, sigma)
    expected = structural_similarity(*pair, gaussian_weights=True, use_sample_covariance=False, data_range=255)
    assert ssim(*map(signal, pair), Workspace()) == pytest.approx(expected, abs=1e-4)


@given(st.integers(16, 260), st.integers(16, 260), st.floats(0, 60), st.booleans())
def test_torch_twin_agrees_at_every_size(height, width, sigma, coarse):
    pair = [signal(plane) for plane in noisy_pair(height, width, sigma)]
    twin = torch_distance.ms_ssim(*(torch.tensor(plane)[None] for plane in pair), coarse=coarse)
    assert ms_ssim(*pair, Workspace(), coarse=coarse) == pytest.approx(twin.item(), abs=1e-5)


def test_leftovers_in_the_workspace_change_nothing():
    small, used = [signal(plane) for plane in noisy_pair(40, 53, 9)], Workspace()
    ms_ssim(*map(signal, noisy_pair(200, 300, 80)), used)
    assert ms_ssim(*small, used) == ms_ssim(*small, Workspace())


def test_an_inverted_picture_gives_zero_and_a_finite_gradient():
    reference = signal(texture(180, 200)[..., 0])
    inverted = torch.tensor(-reference)[None].requires_grad_()
    twin = torch_distance.ms_ssim(torch.tensor(reference)[None], inverted)
    twin.backward()
    assert ms_ssim(reference, -reference, Workspace()) == twin.item() == 0
    assert inverted.grad.isfinite().all()


def test_the_paper_model_reports_the_standard_value_of_a_published_pair(shared_data):
    pair = (shared_data / "golden" / f"src01_hrc0{n}_576x324.yuv420p10le.yuv" for n in (0, 1))
    result = deepvque.score(*pair, model="paper", size="576x324", pix_fmt="yuv420p10le")
    assert result.ms_ssim == pytest.approx(0.97608, abs=1e-4)
