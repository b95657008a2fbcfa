"""The kernel that the recipe trains with, against the distance that scores."""

import pytest

pytestmark = pytest.mark.torch


def test_the_norms_and_their_gradients_are_those_of_the_masked_distance():
    import torch

    from deepvque.features.torch.distance import masked_errors, saturated
    from train.fit.cell_norms import NORM, cell_norms

    torch.manual_seed(0)
    reference, error = torch.randn(2, 3, 16, 50).half()
    share = torch.rand(3, 50)
    weights = (torch.rand(9, 16) / 4).requires_grad_()
    limit = torch.tensor([0.7], requires_grad=True)

    head = dict(zip(("floor", "lost", "added", "threshold"), weights[5:], strict=True))
    head |= {"masking": weights[0].diag() + weights[3:5].T @ weights[1:3], "limit": limit}
    errors = saturated(masked_errors(reference.float().mT, (reference.float() + error).mT, head), head)
    expected = (errors ** (NORM / 2) * share).sum(1) ** (1 / NORM)
    found = cell_norms(reference, error, share, weights, limit)

    torch.testing.assert_close(found, expected)
    slopes = (torch.autograd.grad(norms, (weights, limit), torch.arange(1.0, 4)) for norms in (found, expected))
    torch.testing.assert_close(*slopes, rtol=1e-4, atol=1e-5)
