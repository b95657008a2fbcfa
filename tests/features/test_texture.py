import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import deepvque
from deepvque.features.cpu.encoder import texture
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.torch import distance as torch_distance

extents = st.tuples(*[st.integers(1, 9)] * 3)


@given(extents, extents, st.sampled_from([16, 48]))
def test_a_texture_is_its_torch_twin(shape, window, channels):
    features = np.random.default_rng(0).standard_normal((*shape, channels), np.float32)
    expected = torch_distance.texture(torch.tensor(features)[None], window)[0]
    np.testing.assert_allclose(texture(features, window, Workspace(), None), expected, rtol=1e-5)


def test_a_texture_is_the_root_mean_square_with_edges_repeated():
    features = np.array([1, -7, 3], np.float32).reshape(1, 1, 3, 1).repeat(16, axis=3)
    assert texture(features, (2, 2, 2), Workspace(), None)[0, 0, :, 0].tolist() == [5, 3]


def test_fine_texture_drawn_anew_scores_better_than_none_at_all():
    # A new draw has twice the squared error of the flat picture, so PSNR and SSIM say the opposite.
    noise = np.random.default_rng(0).standard_normal((2, 540, 540))
    grain = 128 + 8 * (noise - gaussian_filter(noise, 1, axes=(1, 2)))
    source, redrawn = np.rint(grain).astype(np.uint8)[:, None, ..., None].repeat(3, axis=-1)
    assert deepvque.score(source, redrawn).score > deepvque.score(source, np.full_like(source, 128)).score + 5
