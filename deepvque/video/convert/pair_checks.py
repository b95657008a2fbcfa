"""What only paired pictures show about colour: which curve a conversion took, and whether a range tag is wrong."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from deepvque.video.convert.colour_plan import Colouring
from deepvque.video.picture import Picture, Plane

_SAMPLES_A_SIDE = 64  # of the grid on which conversions are compared; they differ over whole areas of colour

_BLOCKS_A_SIDE = 12  # enough to fit a line to, and each large enough to hide a small shift
_POINTS_A_SIDE = 8  # of a block. Their mean is little moved by blur or a codec.
_FIRST_VOTES = 4  # every frame is looked at until this many were not flat
_STEP_FRAMES = 50  # and after that, one in this many
_LEAST_SPREAD = 4.0  # in 8-bit levels; a flatter picture cannot tell a change of range from one of brightness
_LEAST_EFFECT = 2.0  # in levels; a wrong tag that would change less cannot be told from a codec's errors
# As shares of what the wrong tag would change: how far the fitted line, and the blocks about it, may lie from that.
_LARGEST_MISFIT, _LARGEST_SCATTER = 0.2, 0.5
_CLEARLY_NEARER = 0.6  # a ratio of distances that a codec's errors, which add to both, do not give
_LARGEST_MISFIT_LEVELS = 0.8  # as much contrast, turning about mid grey, lies one or two levels away


class PairedColours:
    """Make it before the first picture is read, and give it each pair in order.

    Programs differ in the curve that they take ordinary video to have when they change its primaries. All are right,
    and reading a file with another's shifts vivid colours plainly. So the one that has matched best so far is used.
    """

    def __init__(self, reference: Colouring, distorted: Colouring) -> None:
        distorted.leave_open()
        self._source = distorted.untagged
        self._target = distorted.target
        self._total_errors = np.zeros(1)  # becomes one for each interpretation
        self._chosen: str | None = None
        self._range_check = _RangeCheck(reference, distorted)

    def conversion(self, reference: Picture, distorted: Picture) -> Callable[[], Picture] | None:
        """What gives the distorted picture the reference's colours, on any thread. None if it has them."""
        return None if distorted.colour == self._target else self._best_conversion(reference, distorted)

    def see(self, reference: Picture, converted: Picture) -> None:
        self._range_check.see(reference, converted)

    def conversions(self) -> list[str]:
        return [f"distorted: {self._chosen}, the reading that matches best"] if self._chosen else []

    def warnings(self) -> list[str]:
        return self._range_check.warnings()

    def _best_conversion(self, reference: Picture, distorted: Picture) -> Callable[[], Picture]:
        from deepvque.video.convert.primaries import interpretations, recoloured

        ways = interpretations(self._source, self._target)
        wanted, found = _sampled_picture(reference), _sampled_picture(distorted)
        errors = [_error(wanted, recoloured(found, way.convert, self._target)) for way in ways]
        self._total_errors = self._total_errors + errors
        best = ways[self._total_errors.argmin()]
        self._chosen = best.description
        assert distorted.colour
        if best.convert is None and distorted.colour.matrix == self._target.matrix:
            return partial(Picture, *distorted.planes, colour=self._target)
        return partial(recoloured, distorted, best.convert, self._target)


def _sampled_picture(picture: Picture) -> Picture:
    return picture.with_planes(_sampled(plane, _SAMPLES_A_SIDE) for plane in picture.planes)


def _error(one: Picture, other: Picture) -> float:
    return sum(np.square(a.levels() - b.levels()).mean() for a, b in zip(one.planes, other.planes, strict=True))


class _Mistake(NamedTuple):
    gain: float
    offset: float
    chroma_gain: float
    effect: str
    true_ranges: tuple[str, str]  # the reference's that would explain it, and the distorted input's


_MISTAKES = (
    _Mistake(255 / 219, -16 * 255 / 219, 255 / 224, "stretched from 16-235 to 0-255", ("limited", "full")),
    _Mistake(219 / 255, 16, 224 / 255, "squeezed from 0-255 to 16-235", ("full", "limited")),
)


class _RangeCheck:
    """Notices levels that lie just where a wrong range tag would put them.

    Frames vote, and flat ones abstain, so a black lead-in changes nothing.
    """

    def __init__(self, reference: Colouring, distorted: Colouring) -> None:
        self._sides = reference, distorted
        self._votes: Counter[_Mistake | None] = Counter()
        self._frames = 0

    def see(self, reference: Picture, distorted: Picture) -> None:
        self._frames += 1
        if self._votes.total() >= _FIRST_VOTES and self._frames % _STEP_FRAMES:
            return
        wanted, found = _points(reference.y), _points(distorted.y)
        if min(_block_means(wanted).std(), _block_means(found).std()) < _LEAST_SPREAD:
            return
        suspects = [mistake for mistake in _MISTAKES if _luma_fits(wanted, found, mistake)]
        shown = [mistake for mistake in suspects if not _chroma_is_spared(reference, distorted, mistake)]
        self._votes[shown[0] if shown else None] += 1

    def warnings(self) -> list[str]:
        return [self._describe(mistake) for mistake in _MISTAKES if 2 * self._votes[mistake] > self._votes.total()]

    def _describe(self, mistake: _Mistake) -> str:
        flags = [
            f"--{side.source.settings.role}-range {true_range}"
            for side, true_range in zip(self._sides, mistake.true_ranges, strict=True)
            if side.range_of(side.source.format) != true_range
        ]
        remedy = f"if a tag is wrong, pass {' or '.join(flags[::-1])}" if flags else "it was converted once too often"
        return f"the levels of {self._sides[1].source.name} look {mistake.effect}, as by a wrong range tag; {remedy}"


def _luma_fits(wanted: np.ndarray, found: np.ndarray, mistake: _Mistake) -> bool:
    """Stretched levels may or may not have been clipped at black and white."""
    expected = wanted * mistake.gain + mistake.offset
    return any(_follows(wanted, found, expected.clip(*limits)) for limits in ((0, 255), (16, 235)))


def _follows(wanted: np.ndarray, found: np.ndarray, expected: np.ndarray) -> bool:
    wanted, found, expected = map(_block_means, (wanted, found, expected))
    effect = _rms(expected - wanted)
    centred = expected - expected.mean()
    if effect < _LEAST_EFFECT or not centred.any():
        return False
    fitted = found.mean() + centred * (centred @ found) / (centred @ centred)
    is_near = _rms(fitted - expected) < min(_LARGEST_MISFIT * effect, _LARGEST_MISFIT_LEVELS)
    return is_near and _rms(found - fitted) < _LARGEST_SCATTER * effect


def _chroma_is_spared(reference: Picture, distorted: Picture, mistake: _Mistake) -> bool:
    """As it is by a change of contrast, and not by a wrong tag."""
    wanted, found = _tints(reference), _tints(distorted)
    return _rms(found - wanted) < _CLEARLY_NEARER * _rms(found - wanted * mistake.chroma_gain)


def _tints(picture: Picture) -> np.ndarray:
    return np.hstack([_block_means(_points(plane)) for plane in (picture.u, picture.v)]) - 128


def _rms(differences: np.ndarray) -> float:
    return float(np.sqrt(differences @ differences / len(differences)))


def _points(plane: Plane) -> np.ndarray:
    return _sampled(plane, _BLOCKS_A_SIDE * _POINTS_A_SIDE).levels()


def _block_means(points: np.ndarray) -> np.ndarray:
    return points.reshape(_BLOCKS_A_SIDE, _POINTS_A_SIDE, -1).mean(axis=1).reshape(-1, _POINTS_A_SIDE).mean(axis=1)


def _sampled(plane: Plane, side: int) -> Plane:
    """Its samples on an even, square grid."""
    places = (np.arange(side) + 0.5) / side
    rows = (places * plane.height).astype(int)
    columns = (places * plane.width).astype(int)
    return Plane(plane.samples[rows].take(columns, axis=1), side, plane.gain, plane.offset)
