"""1080p frame pairs a second from decoded frames in host memory, and agreement with the CPU.

python -m eval.speed.gpu
"""

import time
from itertools import cycle, islice

import click
import numpy as np

from deepvque.errors import DeepvqueError
from deepvque.model import Model, load_model
from deepvque.scoring.devices import CPU, batching_of, choose_device, extractor_of
from deepvque.scoring.measuring import thread_pool
from deepvque.scoring.score import regressor_of
from deepvque.scoring.volumes import Meter
from deepvque.video import FramePair, Picture, Plane

_DISTINCT_FRAMES = 32  # 200 MB, so that they do not come from the processor's cache


def noisy_pairs(count: int) -> list[FramePair]:
    random, pairs = np.random.default_rng(0), []
    for index in range(count):
        clean = [random.integers(60, 180, (1080 // side, 1920 // side), np.uint8) for side in (1, 2, 2)]
        noisy = [plane + random.integers(0, 32, plane.shape, np.uint8) for plane in clean]
        reference, distorted = (Picture(*(Plane(one, one.shape[1]) for one in planes)) for planes in (clean, noisy))
        pairs.append(FramePair(reference, distorted, index, index / 30, index))
    return pairs


def score_on(device: str, model: Model, pairs: list[FramePair], threads: int) -> float:
    rows: list[np.ndarray] = []
    with thread_pool(threads) as pool:
        shape = model.description.architecture
        measure = extractor_of(model, device).measure
        meter = Meter(measure, shape.volume_frames, batching_of(device), pool, threads, shape.sliding)
        meter.run(pairs, [lambda _, found: rows.extend(found.inputs)])
    return float(regressor_of(model).predict(model.average(np.array(rows))))


@click.command()
@click.option("--device", default="cuda", help="torch-cpu runs the same code without a GPU.")
@click.option("--frames", default=8192, type=click.IntRange(1))
@click.option("--threads", default=4, type=click.IntRange(1), help="Each stages a batch.")
def main(device: str, frames: int, threads: int) -> None:
    model = load_model("default")
    try:
        device = choose_device(device, model, [])
    except DeepvqueError as error:
        raise click.ClickException(str(error)) from error
    pairs = noisy_pairs(min(frames, _DISTINCT_FRAMES))
    found, wanted = (score_on(name, model, pairs, threads) for name in (device, CPU))  # this also warms the device up
    click.echo(f"score {found:.4f} on {device} and {wanted:.4f} on the CPU path: {abs(found - wanted):.4f} apart")
    start = time.perf_counter()
    score_on(device, model, list(islice(cycle(pairs), frames)), threads)
    click.echo(f"{frames / (time.perf_counter() - start):.0f} frame pairs a second")


if __name__ == "__main__":
    main()
