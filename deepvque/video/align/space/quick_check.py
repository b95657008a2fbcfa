"""Seeing in a millisecond that two pictures are aligned, so that most pairs need no search."""

import numpy as np

from deepvque.video.convert.normalise import Normaliser
from deepvque.video.geometry import scale_plane
from deepvque.video.picture import Plane

TINY = 1e-9  # keeps a flat picture from dividing by zero

_LINES = 32  # so many rows, and columns, cross enough edges in any picture
_LEAST_CORRELATION = 0.4  # unrelated lines stay under 0.2
_MOST_SHIFT_PIXELS = 0.25  # well under the least shift that a search would undo


def starts_aligned(reference: Normaliser, distorted: Normaliser) -> bool:
    if not distorted.cropped_shape.matches(reference.cropped_shape):
        return False
    return edges_coincide(*(each.detail_plane(each.source.preview[0]) for each in (reference, distorted)))


def edges_coincide(reference: Plane, distorted: Plane) -> bool:
    """In a few rows and columns, and in each half of the picture, as they would not after a zoom."""
    width = min(reference.width, distorted.width)
    height = min(reference.height, distorted.height)
    one, other = (scale_plane(plane, width, height).samples[:, :width] for plane in (reference, distorted))
    return _coincide_along_rows(one, other) and _coincide_along_rows(one.T, other.T)


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    def dot(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.einsum("ij,ij", a, b))

    return dot(one, other) / (np.sqrt(dot(one, one) * dot(other, other)) + TINY)


def _coincide_along_rows(one: np.ndarray, other: np.ndarray) -> bool:
    stride = len(one) // _LINES | 1  # odd, to cross a codec's blocks
    ours, theirs = (_slopes(samples[stride // 2 :: stride].astype(np.float32)) for samples in (one, other))
    middle = ours.shape[1] // 2
    for start, end in ((1, middle), (middle, ours.shape[1] - 1)):
        half = ours[:, start:end]
        before, here, after = (correlation(half, theirs[:, start + lag : end + lag]) for lag in (-1, 0, 1))
        # The top of the parabola through the three lies at (after - before) / (2 * curvature).
        curvature = 2 * here - before - after
        if here < _LEAST_CORRELATION or abs(after - before) >= 2 * curvature * _MOST_SHIFT_PIXELS:
            return False
    return True


def _slopes(rows: np.ndarray) -> np.ndarray:
    pairs = rows[:, 1:] + rows[:, :-1]
    return pairs[:, 2:] - pairs[:, :-2]
