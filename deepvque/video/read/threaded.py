"""Decoding several frames at once. That is exact only for a clean stream, so it stops at any sign of damage."""

from collections.abc import Callable, Iterator

import av
from av.video.frame import PictureType

MOST_LEADING_FRAMES = 16  # the most B-frames in a row that x264 and x265 write
THREADED_CODECS = {"h264", "hevc", "vvc", "vp9", "libdav1d", "mpeg4", "mpeg2video"} | {
    *("apv", "cfhd", "ffvhuff", "huffyuv", "jpeg2000", "png", "utvideo")
}

_IsShown = Callable[[int | None], bool]  # by the timestamp


class DamageError(Exception):
    """How threads conceal it depends on their timing, so the stream must be decoded again on one."""


def clean_frames(
    codec: av.VideoCodecContext, packets: Iterator[av.Packet], is_shown: _IsShown
) -> Iterator[av.VideoFrame]:
    """A B-frame is shown before a frame that it leans on, so it is held until that one has come out clean."""
    held: list[av.VideoFrame] = []
    for frame in _frame_for_each_packet(codec, packets, is_shown):
        if frame.is_corrupt:
            raise DamageError
        held.append(frame)
        while len(held) > (MOST_LEADING_FRAMES if frame.pict_type == PictureType.B else 0):
            yield held.pop(0)
    yield from held


def _frame_for_each_packet(
    codec: av.VideoCodecContext, packets: Iterator[av.Packet], is_shown: _IsShown
) -> Iterator[av.VideoFrame]:
    """They are counted, because an error is dropped where other frames come out with it, as at the flush."""
    most_owed = codec.thread_count + 2 * MOST_LEADING_FRAMES
    owed = 0
    try:
        for packet in packets:
            owed += is_shown(packet.pts) and not packet.is_discard
            if packet.is_corrupt or owed > most_owed:
                raise DamageError
            frames = [frame for frame in codec.decode(packet) if is_shown(frame.pts)]
            owed -= len(frames)
            yield from frames
        frames = [frame for frame in codec.decode(None) if is_shown(frame.pts)]
    except av.FFmpegError:
        raise DamageError from None
    if len(frames) != owed:
        raise DamageError
    yield from frames
