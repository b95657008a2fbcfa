"""From a byte stream to packets, and noticing truncation."""

from collections.abc import Iterator, Sequence
from itertools import tee
from typing import Any

import av
from av.container import InputContainer

from deepvque.errors import InputError
from deepvque.video.frame import Header
from deepvque.video.picture import MAX_SIDE
from deepvque.video.read.bytestream import ByteStream, is_animated_png
from deepvque.video.read.containers import (
    has_appended_jpegs,
    is_cut_jpeg,
    is_cut_short,
    is_first_of_several_jpegs,
    is_heif,
    shown_track,
)
from deepvque.video.read.raw import RawFormat, count_raw_frames
from deepvque.video.timecode import tagged_timecode

_SEGMENT_BOXES = (b"styp", b"sidx", b"moof", b"emsg", b"prft")  # what an .m4s file begins with
_LONGEST_BROADCAST_GAP_SECONDS = 10.0  # as in the ffmpeg program
# These flag a packet as corrupt only where the end of the file cut it off.
_DEMUXERS_THAT_FLAG_CUTS = ("mov", "ivf", "flv", "avi", "rawvideo", "mxf")
Y4M_FRAME_MARKER = b"FRAME\n"
# Where PyAV has this option, a tag that is not UTF-8 is an error without it.
_ANY_TAG_ENCODING: dict[str, Any] = {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}


def open_container(stream: ByteStream, name: str, raw: RawFormat | None = None) -> InputContainer:
    file: Any = stream
    raw_options = {"video_size": f"{raw.width}x{raw.height}", "pixel_format": raw.pix_fmt} if raw else {}
    try:
        return av.open(
            file,
            "r",
            format="rawvideo" if raw else _misjudged_format(stream),
            # No protocol has this name, so a file can never make FFmpeg open another.
            container_options={"protocol_whitelist": "none"} | raw_options,
            options={"max_pixels": str(MAX_SIDE**2), "threads": "1"},
            buffer_size=1 << 16,
            **_ANY_TAG_ENCODING,
        )
    except av.FFmpegError:
        if stream.head[4:8] in _SEGMENT_BOXES:
            raise InputError(
                f"{name} is a segment, and needs its init segment; give the .m3u8 or .mpd, or join the two with cat"
            ) from None
        if stream.head[4:8] == b"ftyp":
            raise InputError(f"{name} is truncated or damaged: its index is missing; copy or encode it again") from None
        raise InputError(f"{name} is not a video or picture that FFmpeg reads; raw video needs --size") from None


def _misjudged_format(stream: ByteStream) -> str | None:
    """The demuxer, where FFmpeg might choose another."""
    if has_appended_jpegs(stream):  # newer versions would give each picture a track, and read no later frame
        return "jpeg_pipe"
    return "apng" if is_animated_png(stream) else None


def undecodable(name: str, frame: int, error: av.FFmpegError) -> InputError:
    return InputError(f"{name} fails to decode near frame {frame} ({error.strerror}); use an undamaged copy")


def truncated(name: str) -> InputError:
    return InputError(f"{name} is truncated: it ends before its video does; copy or encode it again")


class Demuxer:
    """Chooses the track, and fills in `header` from what the container declares."""

    def __init__(self, container: InputContainer, stream: ByteStream, header: Header, raw: RawFormat | None) -> None:
        self._container, self._stream, self._header = container, stream, header
        self._raw = raw
        self._awaits_keyframe = False
        self._entered_pts: int | None = None
        self.name = container.format.name
        self.track = shown_track(container, stream, header.name)
        stream.forget_start()
        video = self.track.video
        self.is_heif_picture = self.name.startswith("mov") and video.frames == 1 and is_heif(stream)

        header.is_raw = raw is not None
        header.is_picture_format = self.is_heif_picture or self.name.endswith("_pipe") or self.name.startswith("image2")
        self.has_rate = not (header.is_raw or header.is_picture_format)
        if self.has_rate and video.guessed_rate:
            header.fps = float(video.guessed_rate)
        if self.name in ("mpegts", "mpeg"):
            header.longest_gap_seconds = _LONGEST_BROADCAST_GAP_SECONDS
        data_tags = (data.metadata for data in container.streams.data)
        header.timecode = tagged_timecode([video.metadata, container.metadata, *data_tags])
        header.codec = video.codec_context.codec.canonical_name if video.codec_context else None
        if self.track.note:
            header.note(self.track.note)
        if raw:
            header.note(f"read as raw {raw}")
        elif header.fps and container.duration:
            header.frames = round(container.duration / av.time_base * header.fps) or None
        if video.frames and self.name.startswith("mov"):
            header.frames = video.frames
        if stream.size is not None:
            self._check_length(stream.size)

    def enter(self, ticks: int) -> None:
        """Let `packets` begin at the keyframe that this timestamp leads to."""
        self._container.seek(ticks, stream=self.track.video)
        self._awaits_keyframe = True

    @property
    def was_entered(self) -> bool:
        return self._entered_pts is not None

    def go_to_raw_frame(self, number: int) -> None:
        self._container.seek(
            number * (self._stream.size or 0) // (self._header.frames or 1), unsupported_byte_offset=True
        )

    def is_shown(self, pts: int | None) -> bool:
        """Not if it comes before the keyframe that was entered, and so may lean on frames that were not read."""
        return self._entered_pts is None or pts is None or pts >= self._entered_pts

    def packets(self, videos: Sequence[av.VideoStream]) -> list[Iterator[av.Packet]]:
        """Each stream's packets, to be read in step. They end once the file has proved whole."""
        packets = self._packets(videos)
        if self.name == "jpeg_pipe":
            packets = _without_appended_jpegs(packets)
        if len(videos) == 1:
            return [packets]
        copies = tee(packets, len(videos))
        return [_packets_of(video, copy) for video, copy in zip(videos, copies, strict=True)]

    def _packets(self, videos: Sequence[av.VideoStream]) -> Iterator[av.Packet]:
        last = None
        count = 0
        was_checked = self._stream.size is not None and self._stream.seekable()
        try:
            for packet in self._container.demux(tuple(videos)):
                if self._awaits_keyframe and packet.is_keyframe:
                    self._awaits_keyframe, self._entered_pts = False, packet.pts
                if packet.size and not self._awaits_keyframe:
                    if packet.is_corrupt and self.name.startswith(_DEMUXERS_THAT_FLAG_CUTS):
                        self._check_length(self._stream.size or self._stream.tell())
                        raise truncated(self._header.name)
                    if self.name in ("jpeg_pipe", "image2") and is_cut_jpeg(bytes(packet)):
                        raise truncated(self._header.name)
                    last = packet
                    count += 1
                    yield packet
        except av.FFmpegError as error:
            raise undecodable(self._header.name, count // len(videos), error) from None
        self._stream.read_to_end()
        size = self._stream.size or 0
        if not was_checked:
            self._check_length(size)
        if self.name == "yuv4mpegpipe" and last is not None:
            unread_bytes = size - (last.pos or 0) - last.size
            if unread_bytes >= len(Y4M_FRAME_MARKER):
                raise truncated(self._header.name)

    def _check_length(self, size: int) -> None:
        if self._raw:
            self._header.frames = count_raw_frames(size, self._header.name, self._raw)
            return
        index = self.track.video.index_entries
        past_the_end = self.name.startswith("mov") and len(index) and index[-1].pos + index[-1].size > size
        if past_the_end or is_cut_short(self._stream, self.name):
            raise truncated(self._header.name)


def _without_appended_jpegs(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    has_appended = False
    for packet in packets:
        is_first = is_first_of_several_jpegs(bytes(packet))
        if is_first or not has_appended:
            yield packet
        has_appended |= is_first


def _packets_of(video: av.VideoStream, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    return (packet for packet in packets if packet.stream_index == video.index)
