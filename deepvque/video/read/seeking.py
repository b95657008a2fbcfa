"""The number and the time of each frame of a file, found without decoding it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from deepvque.errors import InputError
from deepvque.video.frame import Place
from deepvque.video.read.bytestream import ByteStream, open_bytes
from deepvque.video.read.containers import shown_track
from deepvque.video.read.demuxing import Y4M_FRAME_MARKER, open_container
from deepvque.video.read.inputs import Input
from deepvque.video.read.sources import is_numbered, is_playlist_file
from deepvque.video.read.threaded import MOST_LEADING_FRAMES

# Each of their packets is one frame, and a keyframe needs nothing that came before it. So are all intra-only codecs.
_CODECS = ("h264", "hevc", "vvc", "vp9", "libdav1d", "mpeg2video", "ffv1", "png")
_DEMUXERS = ("mov", "matroska", "mpegts", "flv", "ivf", "mxf", "nut")
_STEP_SHARE = 0.25  # of the step between frames, by which a timestamp may differ from the table's
_FEWEST_TICKS_A_ROUNDED_STEP = 16  # with a coarser clock, a tick more is another rate

IsFarEnough = Callable[[int, float], bool]  # given a frame's number and its seconds since the first


class FrameTable(NamedTuple):
    """Of a video's frames in display order, as far as was asked."""

    length: int
    ticks: np.ndarray | None = None  # their timestamps, if they have any
    tick_seconds: float = 0.0
    entries: np.ndarray | None = None  # for each, the timestamp that sends the demuxer to a keyframe before it

    def place(self, number: int) -> Place:
        if self.ticks is None or self.entries is None:
            return Place(number)
        step = np.diff(self.ticks[number - 1 : number + 2]).min()
        earliest, latest = (self.ticks[number] + _STEP_SHARE * step * np.array([-1, 1])) * self.tick_seconds
        return Place(number, int(self.entries[number]), earliest, latest)

    def seconds(self, video: Input, interval: float) -> np.ndarray:
        """Since the first frame, as a timeline counts them."""
        if self.ticks is None or not video.has_timestamps:
            return np.append(0, np.full(self.length - 1, interval).cumsum())
        return (self.ticks - self.ticks[0]) * self.tick_seconds


def frame_table(path: Path, video: Input, is_far_enough: IsFarEnough) -> FrameTable | None:
    """Of an inspected input on disk. None if only decoding could tell."""
    header = video.header
    if header.is_raw or is_numbered(path):
        return FrameTable(header.frames) if header.frames else None
    if header.starts_undecodable or None in video.first_timestamps:
        return None
    try:
        if is_playlist_file(path):
            return None
        with open_bytes(path, video.name) as stream, open_container(stream, video.name) as container:
            table = _table_of(container, stream, video, is_far_enough)
    except (InputError, OSError, av.FFmpegError):
        return None
    return table if table and _fits(table, video) else None


def _table_of(
    container: InputContainer, stream: ByteStream, video: Input, is_far_enough: IsFarEnough
) -> FrameTable | None:
    track, demuxer = shown_track(container, stream, video.name), container.format.name
    tick_seconds = float(track.video.time_base or 0)
    if demuxer == "yuv4mpegpipe":
        first = next(container.demux())
        marker_bytes = len(Y4M_FRAME_MARKER)
        count, rest = divmod((stream.size or 0) - (first.pos or 0) + marker_bytes, first.size + marker_bytes)
        return None if rest else FrameTable(count, np.arange(count), tick_seconds)
    codec = track.video.codec_context.codec
    if track.alpha or not demuxer.startswith(_DEMUXERS) or not (codec.name in _CODECS or codec.intra_only):
        return None
    table = _from_index(track.video, video, tick_seconds, is_far_enough) if demuxer.startswith("mov") else None
    return table or _from_packets(container, track.video, tick_seconds, is_far_enough)


def _from_index(
    stream: av.VideoStream, video: Input, tick_seconds: float, is_far_enough: IsFarEnough
) -> FrameTable | None:
    """An MP4's index has the times of decoding. If those are even, so are the times of display."""
    entries = np.fromiter(((entry.timestamp, entry.is_discard) for entry in stream.index_entries), (np.int64, 2))
    times, is_discarded = entries.T
    steps = np.diff(times)
    if len(steps) < MOST_LEADING_FRAMES or np.ptp(steps) > (steps.min() >= _FEWEST_TICKS_A_ROUNDED_STEP):
        return None
    length = len(times) - int(is_discarded.sum())
    ticks = times[:length] - times[0] + round((video.first_timestamps[0] or 0) / tick_seconds)
    if not is_far_enough(length - 1, (times[length - 1] - times[0]) * tick_seconds):  # fragments may be unlisted
        return None
    # A keyframe may be shown after frames that follow it in the file.
    return FrameTable(length, ticks, tick_seconds, ticks - MOST_LEADING_FRAMES * steps[0])


def _from_packets(
    container: InputContainer, stream: av.VideoStream, tick_seconds: float, is_far_enough: IsFarEnough
) -> FrameTable | None:
    seeks_by_decoding_time = container.format.name == "mpegts"
    times: list[int] = []
    keys: list[tuple[int, int]] = []  # the timestamp of each keyframe, and the one that leads to it
    frames_beyond = 0
    for packet in container.demux(stream):
        if not packet.size:
            break
        if packet.pts is None or packet.is_corrupt:
            return None
        if packet.is_keyframe:
            keys.append((packet.pts, packet.dts if seeks_by_decoding_time and packet.dts is not None else packet.pts))
        if not packet.is_discard:
            times.append(packet.pts)
            frames_beyond += is_far_enough(len(times) - 1, (packet.pts - times[0]) * tick_seconds)
            if frames_beyond > 2 * MOST_LEADING_FRAMES:
                break
    order = np.argsort(times)
    reordering = np.abs(order - np.arange(len(times))).max(initial=0)
    is_misstamped = stream.codec_context.has_b_frames and not reordering
    if not keys or is_misstamped or reordering > 2 * MOST_LEADING_FRAMES:
        return None
    ticks = np.take(times, order)
    key_ticks, entries = np.transpose(keys)
    return FrameTable(
        len(ticks), ticks, tick_seconds, entries[(np.searchsorted(key_ticks, ticks, "right") - 1).clip(0)]
    )


def _fits(table: FrameTable, video: Input) -> bool:
    """Whether its clock runs on, and it agrees with the frames that were decoded."""
    assert table.ticks is not None
    timestamps = table.ticks * table.tick_seconds
    steps, decoded = np.diff(timestamps), np.array(video.first_timestamps)
    if table.length <= len(decoded) or steps.min() <= 0 or steps.max() >= video.header.longest_gap_seconds:
        return False
    return bool(np.abs(timestamps[: len(decoded)] - decoded).max() < _STEP_SHARE * steps.min())
