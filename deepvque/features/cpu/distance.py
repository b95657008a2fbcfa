"""The two kinds of distance between the features of a reference and those of a distorted video."""

import math
from typing import Any, NamedTuple

import numpy as np

from deepvque.features.architecture import AGAIN, Architecture, Size, coverage
from deepvque.features.cpu.encoder import in_blocks
from deepvque.features.cpu.workspace import Workspace
from deepvque.kernels import inlined, kernel
from deepvque.kernels.lanes import (
    LANES,
    TILE,
    absolute,
    dot_tiles,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    splat,
    square_root,
    store,
    total,
)

UNDER_THRESHOLD = 0.02  # the share of an error that always counts, so that only equal features are at distance zero
LEAST_MEAN_SQUARE = 1e-12  # of a feature; less is rounding, which would pass for motion in a still picture


class Tally(NamedTuple):
    errors: np.ndarray  # (frames, rows, columns)
    activity: np.ndarray  # of the reference's features, with a row for each frame or one for the volume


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
        self._slides = architecture.sliding
        self._heads = architecture.heads(weights)
        self._masking = {tap: in_blocks(head["masking"]) for tap, head in self._heads.items()}

    def errors(self, reference: dict[str, np.ndarray], distorted: dict[str, np.ndarray]) -> list[np.ndarray]:
        """From features (frames, rows, columns, channels), by tap, to the squared visible error of each cell."""
        tallies = self.tallies([reference[tap.removesuffix(AGAIN)].shape[:3] for tap in self._heads])
        self.add(tallies, reference, distorted, 0, Workspace())
        return self.finished(tallies)

    def tallies(self, shapes: list[tuple[int, ...]]) -> dict[str, Tally]:
        """For errors of these shapes, to be found a band at a time."""
        return {
            tap.name: Tally(np.empty(shape, np.float32), np.empty((shape[0] if self._slides else 1, tap.channels)))
            for tap, shape in zip(self._taps, shapes, strict=True)
        }

    def add(
        self,
        tallies: dict[str, Tally],
        reference: dict[str, np.ndarray],
        distorted: dict[str, np.ndarray],
        top: int,
        workspace: Workspace,
    ) -> None:
        """Features of some of the taps, from row `top` of the viewing size. Each tap's bands come in order."""
        for tap, head in zip(self._taps, self._heads.values(), strict=True):
            source = tap.name.removesuffix(AGAIN)
            if source not in reference:
                continue
            _masked_errors(
                reference[source],
                distorted[source],
                top // tap.cell[1],
                self._masking[tap.name],
                (head["floor"], head["lost"], head["added"], head["threshold"]),
                self._architecture.rms_activity,
                np.arange(tap.channels),
                workspace.array("magnitudes and masks", 2, reference[source].shape[2] + TILE, tap.channels),
                tallies[tap.name],
            )

    def finished(self, tallies: dict[str, Tally]) -> list[np.ndarray]:
        damper = self._architecture.damped_by
        for tap, head in self._heads.items():
            errors, activity = tallies[tap]
            others = tallies[damper].activity if damper else np.empty((1, 0))
            limit = head["limit"][0] if "limit" in head else math.inf
            _damp(errors, (activity, others), head["knee"], head["damping"], head["gain"][0], limit)
        return [tally.errors for tally in tallies.values()]

    def pooled(self, errors: list[np.ndarray], size: Size) -> np.ndarray:
        """A column for each tap: a norm over the picture. Cells cut short by an edge count by their area."""
        rows, columns = size
        distances = np.empty((len(errors), len(errors[0]) if self._slides else 1))
        for error, tap, head, out in zip(errors, self._taps, self._heads.values(), distances, strict=True):
            (down,) = coverage(rows, tap.cell[1], window=rows, step=rows) / rows / columns
            (across,) = coverage(columns, tap.cell[2], window=columns, step=columns).astype(np.float32)
            _pool(error, down, across, head["norm"][0], head["exponent"][0], out)
        return distances.T


@kernel
def _masked_errors(
    reference: np.ndarray,
    distorted: np.ndarray,
    top: int,
    masking: np.ndarray,
    vectors: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    is_rms: bool,
    offsets: np.ndarray,
    scratch: np.ndarray,
    tally: Tally,
) -> None:
    """Fill the errors from row `top`. After the last row, activity is a mean magnitude or a root mean square."""
    floor, lost_weights, added_weights, thresholds = vectors
    errors, activity = tally
    magnitudes, masks = scratch[0], scratch[1]
    frames, rows, columns, channels = reference.shape
    zero = splat(0.0)
    if not top:
        activity[:] = 0
    for row in range(frames * rows):
        start, frame = row * columns * channels, row // rows
        _take_magnitudes(reference[frame, row % rows], is_rms, magnitudes, masks)
        for channel in range(channels):
            activity[min(frame, len(activity) - 1), channel] += masks[0, channel]
        for x in range(0, columns, TILE):
            dot_tiles(magnitudes, x * channels, channels, offsets, masking, floor, masks, x * channels)
        row_errors = errors[frame, top + row % rows]
        for x in range(columns):
            squares = zero
            for block in range(len(masking)):
                channel = block * LANES
                at = x * channels + channel
                original, changed = load(reference, start + at), load(distorted, start + at)
                kept = minimum(maximum(changed, minimum(original, zero)), maximum(original, zero))
                lost = absolute(original - kept) * load(lost_weights, channel)
                error = multiply_add(absolute(changed - kept), load(added_weights, channel), lost)
                visible = maximum(error - load(thresholds, channel), error * splat(UNDER_THRESHOLD)) / load(masks, at)
                squares = multiply_add(visible, visible, squares)
            row_errors[x] = total(squares)
    if top + rows < errors.shape[1]:
        return
    for frame in range(len(activity)):
        for channel in range(channels):
            mean = activity[frame, channel] * len(activity) / errors.size
            activity[frame, channel] = math.sqrt(mean) * (mean > LEAST_MEAN_SQUARE) if is_rms else mean


@inlined
def _take_magnitudes(cells: Any, is_rms: bool, magnitudes: Any, sums: Any) -> None:
    """Also each feature's sum of them, or of their squares."""
    columns, channels = cells.shape
    for channel in range(0, channels, LANES):
        running = splat(0.0)
        for x in range(columns):
            magnitude = absolute(load(cells, x * channels + channel))
            store(magnitudes, x * channels + channel, magnitude)
            running = running + (magnitude * magnitude if is_rms else magnitude)
        store(sums, channel, running)


@kernel
def _damp(
    errors: np.ndarray,
    activities: tuple[np.ndarray, np.ndarray],
    knees: np.ndarray,
    damping: np.ndarray,
    gain: float,
    limit: float,
) -> None:
    """The errors level off towards the limit, and are then lowered by the activity of each feature."""
    per_limit = np.float32(1 / limit)
    for frame in range(len(errors)):
        logarithm, feature = 0.0, 0
        for activity in activities:
            for amount in activity[min(frame, len(activity) - 1)]:
                logarithm -= damping[feature] * math.log(1 + amount / knees[feature])
                feature += 1
        factor = np.float32((gain * math.exp(logarithm)) ** 2)
        for y in range(errors.shape[1]):
            row = errors[frame, y]
            for x in range(len(row)):
                row[x] = row[x] / (np.float32(1) + row[x] * per_limit) * factor


@kernel
def _pool(
    errors: np.ndarray, down: np.ndarray, across: np.ndarray, norm: float, exponent: float, out: np.ndarray
) -> None:
    """`out` has a value for each frame, or one for them all."""
    frames, rows, _ = errors.shape
    out[:] = 0
    for frame in range(frames):
        for y in range(rows):
            out[min(frame, len(out) - 1)] += down[y] * _sum_of_powers(errors[frame, y], norm / 2, across)
    for at in range(len(out)):
        out[at] = (out[at] * len(out) / frames) ** (exponent / norm)


@inlined
def _sum_of_powers(values: Any, power: float, weights: Any) -> float:
    if power == 1.5:  # far quicker than any other
        sums = splat(0.0)
        for x in range(0, len(values), LANES):
            some = load_first(values, x, len(values) - x)
            sums = multiply_add(some * square_root(some), load_first(weights, x, len(values) - x), sums)
        return total(sums)
    result = 0.0
    for x in range(len(values)):
        result += values[x] ** np.float32(power) * weights[x]
    return result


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
