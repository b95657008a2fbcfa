"""The two pictures that show how pretraining went."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL
from deepvque.files import staged

_EXAMPLES = 8


def save_loss_curve(losses: Sequence[float], held_out: Sequence[tuple[int, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        np.arange(len(losses)) + 1, np.array(losses) * LEVELS_PER_UNIT**2, linewidth=0.5, label="training batches"
    )
    axes.plot(
        [step for step, _ in held_out],
        [loss * LEVELS_PER_UNIT**2 for _, loss in held_out],
        "o-",
        label="held-out clips",
    )
    axes.set(xlabel="step", ylabel="mean squared error (8-bit levels)", yscale="log")
    axes.legend()
    with staged(path) as draft:
        figure.savefig(draft)


def save_reconstructions(volumes: np.ndarray, rebuilt: np.ndarray, path: Path) -> None:
    """The middle frame of the most detailed volume in each of several stretches of the held-out set."""
    detail = np.abs(np.diff(volumes, axis=-1)).mean(axis=(1, 2, 3, 4), dtype=np.float32)
    chosen = [group[detail[group].argmax()] for group in np.array_split(np.arange(len(volumes)), _EXAMPLES)]
    figure = Figure(figsize=(1.6 * _EXAMPLES, 3.3), layout="constrained")
    for row, source, label in zip(
        figure.subplots(2, _EXAMPLES), (volumes, rebuilt), ("held out", "rebuilt"), strict=True
    ):
        row[0].set_ylabel(label)
        for axes, index in zip(row, chosen, strict=True):
            frame = source[index, 0, source.shape[2] // 2].astype(np.float32)
            axes.imshow(frame * LEVELS_PER_UNIT + MID_LEVEL, cmap="gray", vmin=16, vmax=235)
            axes.set(xticks=[], yticks=[])
    with staged(path) as draft:
        figure.savefig(draft)
