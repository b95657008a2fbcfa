"""The two kinds of distance between the features of a reference and those of a distorted video."""

from typing import Any

import numpy as np

from deepvque.features.architecture import AGAIN, Architecture, Size, coverage
from deepvque.features.cpu.encoder import in_blocks
from deepvque.features.cpu.lanes import (
    LANES,
    TILE,
    absolute,
    dot_tile,
    kernel,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    total,
)

UNDER_THRESHOLD = 0.02  # the share of an error that always counts, so that only equal features are at distance zero


def volume_gain(activity: Any, head: dict[str, Any]) -> Any:
    """From the activity of each of the reference's features. For NumPy arrays and torch tensors alike."""
    return head["gain"][0] * ((1 + activity / head["knee"]) ** -head["damping"]).prod(-1)


def saturated(errors: Any, head: dict[str, Any]) -> Any:
    """Squared errors that level off towards the head's limit, if it has one. For arrays and tensors alike."""
    return errors / (1 + errors / head["limit"][0]) if "limit" in head else errors


class MaskedDistance:
    """A learned distance between the features of every layer, in which the reference's own activity hides errors.

    Each feature's error is split into what was lost from the reference and what was added to it, which viewers weigh
    differently. What lies under a threshold, such as rounding, hardly counts. The rest is divided by a weighted sum of
    the reference's features in that cell, so that texture and motion mask it, and then by a power of the whole
    picture's activity. Only the reference masks, so a larger error in these features is always a larger distance.
    """

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._taps = architecture.taps()
        self._heads = architecture.heads(weights)
        self._masking = {tap: in_blocks(head["masking"]) for tap, head in self._heads.items()}

    def errors(self, reference: dict[str, np.ndarray], distorted: dict[str, np.ndarray]) -> list[np.ndarray]:
        """From features (frames, rows, columns, channels), by tap, to the squared visible error of each cell."""
        errors, activities = {}, {}
        for tap in self._heads:
            source = tap.removesuffix(AGAIN)
            errors[tap], activities[tap] = self._undamped(tap, reference[source], distorted[source])
        damper = self._architecture.damped_by
        for tap, head in self._heads.items():
            activity = np.hstack([activities[tap], activities[damper]]) if damper else activities[tap]
            errors[tap] *= (volume_gain(activity, head) ** 2).astype(np.float32)[:, None, None]
        return list(errors.values())

    def _undamped(self, tap: str, reference: np.ndarray, distorted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The errors, and the activity of the reference's features in each frame, or in the whole volume."""
        head = self._heads[tap]
        errors = np.empty(reference.shape[:3], np.float32)
        activity = np.zeros((len(reference), reference.shape[3]))
        vectors = head["floor"], head["lost"], head["added"], head["threshold"]
        is_rms = self._architecture.rms_activity
        _masked_errors(reference, distorted, self._masking[tap], *vectors, is_rms, errors, activity)
        if not self._architecture.sliding:
            activity = activity.mean(axis=0, keepdims=True)
        return saturated(errors, head), (activity / errors[0].size) ** (0.5 if is_rms else 1)

    def pooled(self, errors: list[np.ndarray], size: Size) -> np.ndarray:
        """A column for each tap: a norm over the picture. Cells cut short by an edge count by their area."""
        rows, columns = size
        distances = []
        for error, tap, head in zip(errors, self._taps, self._heads.values(), strict=True):
            norm = float(head["norm"][0])
            (down,) = coverage(rows, tap.cell[1], window=rows, step=rows)
            (across,) = coverage(columns, tap.cell[2], window=columns, step=columns)
            powers = error ** (norm / 2)
            if not self._architecture.sliding:
                powers = powers.mean(axis=0, keepdims=True)
            mean = np.einsum("tyx,x->ty", powers, across.astype(np.float32)) @ down / rows / columns
            distances.append(mean ** (float(head["exponent"][0]) / norm))
        return np.column_stack(distances)


@kernel
def _masked_errors(
    reference: np.ndarray,
    distorted: np.ndarray,
    masking: np.ndarray,
    floor: np.ndarray,
    lost_weights: np.ndarray,
    added_weights: np.ndarray,
    thresholds: np.ndarray,
    is_rms: bool,
    errors: np.ndarray,
    activity: np.ndarray,
) -> None:
    """Fill `errors`, and add the magnitudes or squares of the reference's features to `activity`, a row a frame."""
    frames, rows, columns, channels = reference.shape
    offsets = np.arange(channels)
    magnitudes = np.zeros((columns + TILE, channels), np.float32)
    masks = np.empty((columns + TILE, channels), np.float32)
    row_activity = np.empty(channels, np.float32)
    zero = splat(0.0)
    for row in range(frames * rows):
        start = row * columns * channels
        for channel in range(0, channels, LANES):
            magnitude_sum = zero
            for at in range(channel, columns * channels, channels):
                magnitude = absolute(load(reference, start + at))
                store(magnitudes, at, magnitude)
                magnitude_sum = magnitude_sum + (magnitude * magnitude if is_rms else magnitude)
            store(row_activity, channel, magnitude_sum)
        for channel in range(channels):
            activity[row // rows, channel] += row_activity[channel]
        for x in range(0, columns, TILE):
            for block in range(len(masking)):
                sums = dot_tile(magnitudes, x * channels, channels, offsets, masking, block, load(floor, block * LANES))
                for p in range(TILE):
                    store(masks, (x + p) * channels + block * LANES, sums[p])
        for x in range(columns):
            squares = zero
            for channel in range(0, channels, LANES):
                at = x * channels + channel
                original, changed = load(reference, start + at), load(distorted, start + at)
                kept = minimum(maximum(changed, minimum(original, zero)), maximum(original, zero))
                lost = absolute(original - kept) * load(lost_weights, channel)
                error = multiply_add(absolute(changed - kept), load(added_weights, channel), lost)
                visible = maximum(error - load(thresholds, channel), error * splat(UNDER_THRESHOLD)) / load(masks, at)
                squares = multiply_add(visible, visible, squares)
            errors[row // rows, row % rows, x] = total(squares)


class PlainDistance:
    """The paper's distance: l1 or l2 between bottleneck features, taken in each volume and then averaged."""

    def __init__(self, architecture: Architecture) -> None:
        self._power = {"l1": 1, "l2": 2}[architecture.distance]
        self._side = architecture.volume_side
        self._taps = architecture.taps()

    def errors(self, reference: dict[str, np.ndarray], distorted: dict[str, np.ndarray]) -> list[np.ndarray]:
        """From features (frames, rows, columns, channels), by tap, to the error of each cell."""
        return [(abs(reference[tap.name] - distorted[tap.name]) ** self._power).mean(-1) for tap in self._taps]

    def pooled(self, errors: list[np.ndarray], size: Size) -> np.ndarray:
        """One row, with a column for each tap. Volumes cut short by an edge count by their area."""
        distances = []
        for error, tap in zip(errors, self._taps, strict=True):
            _, cell_rows, cell_columns = tap.cell
            down = coverage(size[0], cell_rows, self._side, self._side)
            across = coverage(size[1], cell_columns, self._side, self._side)
            areas = np.outer(down.sum(1), across.sum(1))
            volumes = (down @ error.mean(0) @ across.T / areas) ** (1 / self._power)
            distances.append((volumes * areas).sum() / areas.sum())
        return np.array([distances])


def distance_of(architecture: Architecture, weights: dict[str, np.ndarray]) -> MaskedDistance | PlainDistance:
    return MaskedDistance(architecture, weights) if architecture.distance == "masked" else PlainDistance(architecture)
