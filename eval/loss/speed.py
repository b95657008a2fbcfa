"""Forward and backward on one core, beside pytorch-msssim and DISTS: python -m eval.loss.speed

DISTS needs what the default model's recipe does; see docs/models.md.
"""

import time
from collections.abc import Callable
from statistics import median

import click
import pytorch_msssim
import torch
from torch import Tensor

import deepvque
from deepvque.cli import figures
from train.data.teachers import Dists

_SIDE = 256


def seconds(loss: Callable[[Tensor, Tensor], Tensor], reference: Tensor, distorted: Tensor) -> float:
    start = time.process_time()
    loss(reference, distorted.clone().requires_grad_()).backward()
    return time.process_time() - start


@click.command()
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True, help="Of each, after a first one.")
def main(runs: int) -> None:
    torch.set_num_threads(1)
    reference = torch.rand(1, 3, _SIDE, _SIDE)
    distorted = (reference + 0.05 * torch.randn_like(reference)).clamp(0, 1)
    dists = Dists()
    losses: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "deepvque.Loss()": deepvque.Loss(),
        "deepvque.Loss(screen_height=1080)": deepvque.Loss(screen_height=1080),
        "pytorch-msssim": lambda one, other: 1 - pytorch_msssim.ms_ssim(one, other, data_range=1),
        "DISTS": lambda one, other: dists.distances(one, other).mean(),
    }
    rounds = [[seconds(loss, reference, distorted) for loss in losses.values()] for _ in range(runs + 1)]
    times = [median(column) for column in zip(*rounds[1:], strict=True)]
    rows = [[name, f"{1000 * own:.0f}", f"{times[-1] / own:.1f}"] for name, own in zip(losses, times, strict=True)]
    click.echo(figures.table([[f"One {_SIDE}x{_SIDE} picture", "ms of CPU", "x DISTS"], *rows]), nl=False)


if __name__ == "__main__":
    main()
