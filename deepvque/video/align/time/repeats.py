"""Telling from thumbnails that a picture stayed on screen while the source moved on."""

import numpy as np

from deepvque.video.align.time.evidence import STILL
from deepvque.video.align.time.timeline import Moment, distance

FEW_CHANGES = 0.1  # the share of the source's change that a codec's touching up of a held picture can feign
# In `way_along`, 0.5 is halfway, where blur and grain put a frame. These are clearly to one side of that.
NEARER_THE_START = 0.4
AT_THE_START = 0.25


def share_followed(before: Moment, after: Moment, source_before: Moment, source_after: Moment) -> float:
    """How much of the source's change the frames have too. A spinner, which lies elsewhere, adds little."""
    source_change = np.square(source_after.thumbnail - source_before.thumbnail)
    change = np.square(after.thumbnail - before.thumbnail)
    return float(np.minimum(change, source_change).sum() + STILL / 2) / float(source_change.sum() + STILL / 2)


def way_along(frame: Moment, start: Moment, end: Moment) -> float:
    """0 for a copy of `start`, and 1 for a copy of `end`. It is 0.5 if those two are alike."""
    return 0.5 + (distance(frame, start) - distance(frame, end)) / (2 * distance(start, end) + STILL)
