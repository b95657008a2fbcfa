"""SMPTE timecodes: reading a file's first one, and counting on from it."""

import re
from collections.abc import Iterable, Mapping

_TIMECODE = re.compile(r"(\d\d):([0-5]\d):([0-5]\d)([:;.,])(\d{2,5})", re.ASCII)
_DROP_FRAME_RATE = 30  # drop-frame counting exists at this rate and its multiples
_DROPPED_LABELS = 2  # at that rate, at the start of each minute but every tenth
_MINUTES_A_DAY = 24 * 60


def tagged_timecode(tag_sets: Iterable[Mapping[str, str]]) -> str | None:
    """The first well-formed one. Matroska spells the tag in capitals."""
    values = (value for tags in tag_sets for key, value in tags.items() if key.lower() == "timecode")
    return next(filter(_TIMECODE.fullmatch, values), None)


def timecode_at(seconds: float, fps: float, start: str | None) -> str:
    """Of the frame this long after the first, which is labelled `start`, or else 00:00:00:00.

    A semicolon in `start` means drop-frame counting, as it does in the result.
    """
    rate = max(round(fps), 1)
    fields = _TIMECODE.fullmatch(start or "00:00:00:00")
    assert fields
    is_drop_frame = fields[4] != ":" and rate % _DROP_FRAME_RATE == 0
    dropped = _DROPPED_LABELS * rate // _DROP_FRAME_RATE if is_drop_frame else 0
    minutes = 60 * int(fields[1]) + int(fields[2])
    first = (60 * minutes + int(fields[3])) * rate + int(fields[5]) - dropped * (minutes - minutes // 10)

    frames_a_minute = 60 * rate - dropped
    tens, frame = divmod(first + round(seconds * fps), 10 * frames_a_minute + dropped)
    minute = max(frame - dropped, 0) // frames_a_minute
    second, frame = divmod(frame - minute * frames_a_minute, rate)
    hour, minute = divmod((10 * tens + minute) % _MINUTES_A_DAY, 60)
    return f"{hour:02}:{minute:02}:{second:02}{';' if is_drop_frame else ':'}{frame:02}"
