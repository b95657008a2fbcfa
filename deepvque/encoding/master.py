"""The video to be encoded, as PyAV's own frames: all of them, or a few stretches."""

import os
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import chain
from typing import Any, cast

import av
from av.container import InputContainer

from deepvque.errors import InputError
from deepvque.video.frame import Header
from deepvque.video.options import InputSettings
from deepvque.video.read.bytestream import open_bytes
from deepvque.video.read.demuxing import Demuxer, open_container, undecodable
from deepvque.video.read.inputs import DEFAULT_FPS, Input, inspect_inputs
from deepvque.video.read.sources import is_playlist_file, is_raw, name_of, read_frames, regular_file
from deepvque.video.tags import DOLBY_VISION_5, UNSPECIFIED

UNTAGGED = dict.fromkeys(("color_primaries", "color_trc", "colorspace"), UNSPECIFIED) | {"color_range": 0}
_FINEST_RATE_DIVISOR = 1001


class Master:
    """Making one reads the file's packets once, and decodes only its first frames."""

    def __init__(self, source: str | os.PathLike[str], threads: int) -> None:
        self.name = name_of(source, "source")
        self.threads = threads
        path = regular_file(source)
        if path is None and isinstance(source, str | os.PathLike) and source != "-" and not os.path.lexists(source):
            raise InputError(f"{self.name} does not exist; give a video file")
        if path is None or is_raw(path) or is_playlist_file(path):
            raise InputError(
                f"a search needs one video file that states its own size and rate, and {self.name} is none; "
                "put it into an .mkv or .y4m with ffmpeg"
            )
        self.path = path
        self._inspect()
        self._scan()
        with self.opened() as reading:
            context = reading.video.codec_context
            self.container_tags = {tag: getattr(context, tag) for tag in UNTAGGED}  # decoding overwrites them
            self.codec = context.name
            self.first_frame = next(reading.frames())

    def _inspect(self) -> None:
        """By the scorer's reader, so that both see the same video, and refuse the same ones."""
        header, settings = Header(self.name), InputSettings("reference")
        with closing(read_frames(self.path, header, settings, threads=1)) as frames:
            video = Input(frames, header, settings)
            inspect_inputs(video)
        if video.is_picture:
            raise InputError(f"{self.name} is a picture, and a search needs a video")
        if video.format.transfer == DOLBY_VISION_5:
            raise InputError(f"{self.name} is Dolby Vision profile 5, whose colours an encode would lose")
        self.format = video.format
        self.rate = Fraction(video.fps or DEFAULT_FPS).limit_denominator(_FINEST_RATE_DIVISOR)

    def _scan(self) -> None:
        self.frame_bytes = array("q")  # in the order of coding, which is near enough to that of showing
        self.keyframes = array("q", [0])
        with open_bytes(self.path, self.name) as stream, open_container(stream, self.name) as container:
            demuxer = Demuxer(container, stream, Header(self.name), None)
            video = demuxer.track.video
            self.track_index = video.index
            self.track_number = [one.index for one in container.streams.video].index(video.index)
            self.sound_codecs = [_codec_name(sound) for sound in container.streams.audio]
            self.has_subtitles = bool(container.streams.subtitles)
            self.time_base = as_fraction(video.time_base)
            for packet in demuxer.packets([video])[0]:
                if packet.is_keyframe:
                    self.keyframes.append(len(self.frame_bytes))
                if not packet.is_discard:
                    self.frame_bytes.append(packet.size)

    @property
    def frame_count(self) -> int:
        return len(self.frame_bytes)

    def keyframe_before(self, frame: int) -> int:
        return self.keyframes[bisect_right(self.keyframes, frame) - 1]

    @contextmanager
    def opened(self) -> Iterator["Reading"]:
        with open_bytes(self.path, self.name) as stream, open_container(stream, self.name) as container:
            yield Reading(self, container)


class Reading:
    """One pass over a master. As in the ffmpeg program, its clock starts at 0 and never runs backwards."""

    def __init__(self, master: Master, container: InputContainer) -> None:
        self.container = container
        self.video: Any = container.streams[master.track_index]
        self._master = master
        self._decoder = cast(av.VideoCodecContext, self.video.codec_context)
        self._decoder.thread_type = "AUTO"
        self._decoder.thread_count = master.threads
        self._start_seconds = Fraction(container.start_time or 0, av.time_base)
        self._frame_ticks = max(round(1 / (master.rate * master.time_base)), 1)
        self._clocks: dict[int, _Clock] = {}
        # AVI stores no display times, so its frames take those of its packets in turn.
        self._packet_times: deque[int | None] | None = deque() if container.format.name == "avi" else None
        self._decoded = 0

    def frames(self, on_sound: Callable[[av.Packet], None] | None = None) -> Iterator[av.VideoFrame]:
        for packet in self._packets(self.container.streams.audio if on_sound else ()):
            if on_sound and packet is not None and packet.stream_index != self.video.index:
                on_sound(self._on_time(packet))
            else:
                yield from self._decode(packet)

    def stretches(self, wanted: Sequence[range]) -> Iterator[tuple[range, av.VideoFrame]]:
        """Each frame with its stretch. These are in order and do not overlap.

        Packets between them are read and dropped: unlike a seek, that needs neither an index nor timestamps.
        """
        waiting = deque(wanted)
        passed = 0  # packets
        number: int | None = None  # of the next frame to be decoded, unless packets are being dropped
        for packet in self._packets(()):
            if number is None and passed >= self._master.keyframe_before(waiting[0].start):
                self._restart()
                number = passed
            passed += packet is not None and not packet.is_discard
            if number is None:
                continue
            for frame in self._decode(packet):
                if number in waiting[0]:
                    yield waiting[0], frame
                number += 1
                if number >= waiting[0].stop:
                    waiting.popleft()
                if not waiting:
                    return
            if self._master.keyframe_before(waiting[0].start) > passed:
                number = None

    def _restart(self) -> None:
        self._decoder.flush_buffers()
        self._decoded = 0
        if self._packet_times:
            self._packet_times.clear()

    def _packets(self, sounds: Sequence[av.AudioStream]) -> Iterator[av.Packet | None]:
        """None comes last, and drains the decoder."""
        return chain((packet for packet in self.container.demux(self.video, *sounds) if packet.size), [None])

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError as error:
            if self._decoded:
                raise undecodable(self._master.name, self._clock(self.video).count, error) from None
            return []  # these packets lean on a keyframe from before the start
        if self._packet_times is not None and packet is not None:
            self._packet_times.append(packet.dts)
        for frame in frames:
            stated = self._packet_times.popleft() if self._packet_times else frame.pts
            frame.duration = frame.duration or self._frame_ticks
            frame.pts = self._clock(self.video).place(stated, frame.duration)
            frame.time_base = self._master.time_base
        self._decoded += len(frames)
        return frames

    def _on_time(self, packet: av.Packet) -> av.Packet:
        packet.pts = packet.dts = self._clock(packet.stream).place(packet.pts, packet.duration or 1)
        return packet

    def _clock(self, stream: Any) -> "_Clock":
        if stream.index not in self._clocks:
            self._clocks[stream.index] = _Clock(round(self._start_seconds / as_fraction(stream.time_base)))
        return self._clocks[stream.index]


class _Clock:
    """The times of one stream, in its own ticks."""

    _LONGEST_JITTER = 4  # in frames; a longer step back is a restart of the clock, as where recordings were joined

    def __init__(self, start: int) -> None:
        self.count = 0
        self._start = start
        self._last = 0
        self._due = 0

    def place(self, stated: int | None, duration: int) -> int:
        time = self._due if stated is None else stated - self._start
        if self.count and time < self._last - self._LONGEST_JITTER * duration:
            self._start -= self._due - time
            time = self._due
        elif self.count:
            time = max(time, self._last + 1)
        self.count += 1
        self._last = time
        self._due = time + duration
        return time


def as_fraction(ratio: Any) -> Fraction:
    """Newer PyAVs have a class of their own."""
    return Fraction(ratio.numerator, ratio.denominator)


def _codec_name(sound: av.AudioStream) -> str:
    return sound.codec_context.codec.canonical_name if sound.codec_context else "unknown"
