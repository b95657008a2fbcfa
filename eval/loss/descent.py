"""Whether descending on the loss recovers a picture: python -m eval.loss.descent PICTURE... [--sheet PNG]

Adam works on the pixels of a crop from the middle of each picture or first frame, starting at 16 dB or so.
"""

from pathlib import Path

import click
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

import deepvque
from deepvque.cli import figures
from eval.loss.denoiser import first_frame, psnr

_SIDE = 256
_STEPS, _LEARNING_RATE = 150, 0.01
_NOISE, _BLUR_PIXELS = 0.17, 64


def descended(loss: deepvque.Loss, clean: Tensor, start: Tensor) -> Tensor:
    found = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([found], _LEARNING_RATE)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        loss(clean, found).backward()
        optimiser.step()
    return found.detach()


@click.command()
@click.argument("pictures", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sheet", type=Path, help="Each crop, and beside it what was recovered.")
def main(pictures: tuple[Path, ...], sheet: Path | None) -> None:
    torch.manual_seed(0)
    loss, rows, strips = deepvque.Loss(), [["", "From dB", "To dB", "Score"]], []
    for path in pictures:
        picture = first_frame(path)
        top, left = ((side - _SIDE) // 2 for side in picture.shape[1:])
        strip = [clean := picture[None, :, top : top + _SIDE, left : left + _SIDE] / 255]
        noisy = (clean + _NOISE * torch.randn_like(clean)).clamp(0, 1)
        blurred = functional.interpolate(functional.avg_pool2d(clean, _BLUR_PIXELS), size=_SIDE, mode="bilinear")
        for name, start in ("noisy", noisy), ("blurred", blurred):
            strip.append(found := descended(loss, clean, start))
            values = psnr(clean, start), psnr(clean, found), loss.score(clean, found).item()
            rows.append([f"{path.stem}, {name}", *(f"{value:.1f}" for value in values)])
        strips.append(torch.cat(strip, dim=3))
    click.echo(figures.table(rows), nl=False)
    if sheet:
        Image.fromarray((255 * torch.cat(strips, dim=2)[0].clamp(0, 1)).byte().permute(1, 2, 0).numpy()).save(sheet)


if __name__ == "__main__":
    main()
