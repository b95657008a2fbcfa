import copy
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import deepvque
from tests.clips import add_noise, moving_frames, texture

LOSS = deepvque.Loss()


def tensor(frames):
    """From (frames, rows, columns, 3)."""
    return torch.tensor(frames).permute(3, 0, 1, 2)[None] / 255


def picture(rows, columns, seed=0):
    return tensor(texture(rows, columns, seed).astype(np.uint8)[None])[:, :, 0]


def noisy(clean, sigma=0.03):
    return clean + sigma * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0), dtype=clean.dtype)


@pytest.mark.parametrize("model", ["default", "default-0.1", "paper"])
@pytest.mark.parametrize(("count", "rows", "columns"), [(1, 97, 131), (1, 600, 700), (2, 64, 64), (18, 48, 80)])
def test_its_score_is_that_of_score(model, count, rows, columns):
    frames = moving_frames(count, rows, columns)
    distorted = np.stack([add_noise(frame, 2 + 9 * (at == count - 1), at) for at, frame in enumerate(frames)])
    wanted = deepvque.score(frames, distorted, model=model, offset=0, shift=(0, 0)).score
    assert 1 < wanted < 99
    assert deepvque.Loss(model).score(tensor(frames), tensor(distorted)).item() == pytest.approx(wanted, abs=0.1)


def test_items_are_independent_and_reduce_as_in_torch():
    clean = torch.cat([picture(40, 56, seed) for seed in range(3)])
    distorted = noisy(clean)
    each = deepvque.Loss(reduction="none")(clean, distorted)
    torch.testing.assert_close(each, torch.stack([LOSS(clean[[at]], distorted[[at]]) for at in range(3)]))
    torch.testing.assert_close(LOSS(clean, distorted), each.mean())
    torch.testing.assert_close(deepvque.Loss(reduction="sum")(clean, distorted), each.sum())
    torch.testing.assert_close(LOSS(clean[:, :, None], distorted[:, :, None]), each.mean())


@pytest.mark.parametrize("shape", [(1, 3, 20, 24), (1, 3, 3, 16, 16)])
def test_gradients_pass_gradcheck(shape):
    clean = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    inputs = clean.clone().requires_grad_(), noisy(clean).requires_grad_()
    assert torch.autograd.gradcheck(deepvque.Loss(screen_height=240), inputs, eps=1e-8, fast_mode=True)


@pytest.mark.parametrize("model", ["default", "default-0.1", "paper"])
@settings(max_examples=12)
@given(st.sampled_from([0.0, 0.5, 1.0, None]), st.sampled_from([0.0, 1e-7, 0.05, 3.0]), st.integers(1, 3))
def test_gradients_are_finite_and_only_identical_input_costs_nothing(model, level, sigma, frames):
    clean = tensor(moving_frames(frames, 32, 32)) if level is None else torch.full((1, 3, frames, 32, 32), level)
    inputs = clean.clone().requires_grad_(), noisy(clean, sigma).requires_grad_()
    loss = deepvque.Loss(model, screen_height=270)(*inputs)
    assert (loss.item() > 0) == (sigma > 0)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, inputs))


@pytest.mark.parametrize("damage", [lambda clean: noisy(clean, 0.17), lambda clean: torch.full_like(clean, 0.5)])
def test_descending_on_it_recovers_the_picture(damage):
    clean = functional.interpolate(picture(48, 48), size=96, mode="bicubic").clamp(0, 1)
    loss, found = deepvque.Loss(screen_height=270), damage(clean).requires_grad_()
    optimiser = torch.optim.Adam([found], 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        loss(clean, found).backward()
        optimiser.step()
    assert -10 * (found - clean).square().mean().log10() > 28


def test_a_crop_scores_as_the_screen_that_it_tiles():
    clean = picture(128, 128)
    distorted = noisy(clean).clamp(0, 1)
    whole = LOSS.score(*(one.tile(1, 1, 9, 9)[..., :1080, :1080] for one in (clean, distorted))).item()
    assert deepvque.Loss(screen_height=1080).score(clean, distorted).item() == pytest.approx(whole, abs=2)
    assert LOSS.score(clean, distorted).item() < whole - 10


def test_a_host_program_neither_changes_it_nor_is_changed():
    clean = picture(64, 64)
    distorted = noisy(clean).requires_grad_()
    state = torch.get_rng_state()
    with torch.inference_mode():
        wanted = (loss := deepvque.Loss(screen_height=333))(clean, distorted).item()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            found = pickle.loads(pickle.dumps(copy.deepcopy(loss))).half()(clean, distorted)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    loss(clean, distorted).backward()
    assert (found.dtype, found.item()) == (torch.float32, pytest.approx(wanted, rel=1e-4))
    assert (list(loss.parameters()), loss.state_dict()) == ([], {})
    assert torch.get_rng_state().equal(state)
    assert loss(clean.bfloat16(), distorted.bfloat16()).item() == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("model", ["default", "default-0.1", "paper"])
def test_every_tensor_follows_the_inputs_device(model):
    clean, distorted = (torch.empty(2, 3, 5, 600, 640, device="meta", requires_grad=True) for _ in range(2))
    deepvque.Loss(model).to("meta")(clean, distorted).backward()
    assert (distorted.grad.shape, distorted.grad.is_meta) == (distorted.shape, True)


@pytest.mark.parametrize(
    ("reference", "distorted", "cause"),
    [
        (torch.zeros(3, 32, 32), torch.zeros(3, 32, 32), "give RGB as"),
        (torch.zeros(1, 32, 32, 3), torch.zeros(1, 32, 32, 3), "give RGB as"),
        (torch.zeros(1, 3, 32, 32), torch.zeros(2, 3, 32, 32), "and the distorted input"),
        (torch.zeros(1, 3, 8, 8), torch.zeros(1, 3, 8, 8), "under the minimum"),
        (torch.zeros(1, 3, 32, 32).byte(), torch.zeros(1, 3, 32, 32), "tensor of floats"),
        (torch.full((1, 3, 32, 32), 255.0), torch.zeros(1, 3, 32, 32), "scale both"),
        (torch.full((1, 3, 32, 32), -1.0), torch.zeros(1, 3, 32, 32), "scale both"),
    ],
)
def test_bad_input_is_named(reference, distorted, cause):
    with pytest.raises(deepvque.InputError, match=cause):
        LOSS(reference, distorted)
