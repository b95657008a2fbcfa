"""What rates, timestamps and flags suggest about fields, before any pixel is looked at."""

import math
from itertools import pairwise

import numpy as np

from deepvque.video.align.fields.cadence import fields_between
from deepvque.video.align.fields.deinterlacing import RATE_FACTORS
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input

_RATE_TOLERANCE = 0.05  # it takes in film sped up from 23.976 to 25 fps
_STAMP_ERROR_FIELDS = 0.1  # Matroska rounds to milliseconds


def rate_ratio(source: Input, partner: Input) -> float | None:
    """The partner's frames for each of the source's, as far as the headers tell."""
    if source.fps and partner.fps:
        return partner.fps / source.fps
    if source.header.frames and partner.header.frames:
        return partner.header.frames / source.header.frames
    return None


def suggested_kind(source: Input, partner: Input) -> str | None:
    """The conversion that would bring the source to its partner's rate."""
    ratio = rate_ratio(source, partner) or 0
    kinds = (kind for kind, factor in RATE_FACTORS.items() if math.isclose(ratio, factor, rel_tol=_RATE_TOLERANCE))
    return next(kinds, None)


def suggests_another_rate(source: Input, partner: Input) -> bool:
    return suggested_kind(source, partner) in ("telecine", "double")


def is_soft_telecine(source: Input, film_fps: float | None) -> bool:
    """Whether it stores the frames of a film at this rate, and shows them for two and three fields in turn."""
    if not (film_fps and source.has_timestamps and len(source.preview) >= PREVIEW_FRAMES):
        return False
    interval_seconds = RATE_FACTORS["telecine"] / film_fps
    steps = [fields_between(*frames, interval_seconds) for frames in pairwise(source.preview)]
    cadences = np.resize([2, 3], len(steps)), np.resize([3, 2], len(steps))
    return any(np.allclose(steps, cadence, rtol=0, atol=_STAMP_ERROR_FIELDS) for cadence in cadences)


def cannot_be_flagged(source: Input) -> bool:
    """Raw video, arrays and pictures, which state no rate either."""
    return source.header.fps is None
