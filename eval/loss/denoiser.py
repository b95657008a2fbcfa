"""Train a tiny denoiser with `deepvque.Loss`, and one with squared error: python -m eval.loss.denoiser FOLDER

FOLDER has videos or pictures, of which the first frames are used. Every fourth is kept for testing.
"""

from collections.abc import Callable
from pathlib import Path

import av
import click
import torch
from torch import Tensor, nn

import deepvque

CROP = 96  # pixels a side
SCREEN_HEIGHT = 540  # of which a crop is a part
NOISE = 0.06
_BATCH = 4
_TEST_CROPS = 64


def crops(pictures: list[Tensor], count: int) -> Tensor:
    chosen = []
    for number in torch.randint(len(pictures), (count,)).tolist():
        picture = pictures[number]
        top, left = (int(torch.randint(side - CROP + 1, ())) for side in picture.shape[1:])
        chosen.append(picture[:, top : top + CROP, left : left + CROP])
    return torch.stack(chosen) / 255


def with_noise(clean: Tensor) -> Tensor:
    return (clean + NOISE * torch.randn_like(clean)).clamp(0, 1)


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.find_noise = nn.Sequential(
            nn.Conv2d(3, 16, 5, padding=2), nn.PReLU(), nn.Conv2d(16, 16, 3, padding=1), nn.PReLU(), nn.Conv2d(16, 3, 1)
        )

    def forward(self, noisy: Tensor) -> Tensor:
        detail = noisy - nn.functional.avg_pool2d(noisy, 5, 1, 2, count_include_pad=False)
        return noisy - NOISE * self.find_noise(detail / NOISE)


def trained(loss: Callable[[Tensor, Tensor], Tensor], pictures: list[Tensor], steps: int) -> Denoiser:
    torch.manual_seed(0)
    denoiser = Denoiser()
    optimiser = torch.optim.Adam(denoiser.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps)
    for _ in range(steps):
        clean = crops(pictures, _BATCH)
        optimiser.zero_grad()
        loss(clean, denoiser(with_noise(clean))).backward()
        nn.utils.clip_grad_norm_(denoiser.parameters(), 1)
        optimiser.step()
        schedule.step()
    return denoiser


def psnr(clean: Tensor, other: Tensor) -> float:
    return -10 * (other - clean).square().mean().log10().item()


def first_frame(path: Path) -> Tensor:
    with av.open(path) as container:
        return torch.from_numpy(next(container.decode(video=0)).to_ndarray(format="rgb24")).permute(2, 0, 1)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", type=click.IntRange(10), default=800, show_default=True)
def main(folder: Path, steps: int) -> None:
    pictures = [first_frame(path) for path in sorted(folder.iterdir()) if path.suffix in (".mp4", ".png", ".jpg")]
    if len(pictures) < 2:
        raise click.UsageError(f"{folder} must hold at least two .mp4, .png or .jpg files")
    training = [picture for number, picture in enumerate(pictures) if number % 4]
    torch.manual_seed(1)
    clean = crops(pictures[::4], _TEST_CROPS)
    noisy = with_noise(clean)
    loss = deepvque.Loss(screen_height=SCREEN_HEIGHT)
    results = {
        "noisy": noisy,
        "trained on squared error": trained(nn.MSELoss(), training, steps)(noisy),
        "trained on deepvque.Loss": trained(loss, training, steps)(noisy),
    }
    for name, result in results.items():
        shown = result.detach().clamp(0, 1)
        click.echo(f"{name:26}score {loss.score(clean, shown).mean():.1f}, PSNR {psnr(clean, shown):.1f} dB")


if __name__ == "__main__":
    main()
