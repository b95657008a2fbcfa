"""The human-scored picture sets that the shipped models are fitted on, and their place on the 0-100 scale."""

from pathlib import Path

import numpy as np

from deepvque.training.datasets import Dataset, load_dataset

RATED_SETS = ("live_images", "tid2013")
# Each set's score for an unimpaired picture and for a destroyed one.
_ENDS = {"live_images": (0.0, 115.0), "tid2013": (6.4, 0.0)}


def load_pictures(name: str, data: Path) -> tuple[Dataset, np.ndarray]:
    """The set, and its scores with 100 for unimpaired and 0 for destroyed."""
    dataset = load_dataset(name, root=data / name)
    best, worst = _ENDS[name]
    scores = np.array([item.human_score for item in dataset.items])
    return dataset, 100 * (scores - worst) / (best - worst)
