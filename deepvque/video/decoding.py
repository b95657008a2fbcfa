"""Decoding a byte stream into frames, the same on every run, and noticing damage and truncation."""

import heapq
import math
from collections import deque
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from deepvque.errors import InputError
from deepvque.video.bytestream import ByteStream
from deepvque.video.frame import Frame, Header, check_size
from deepvque.video.options import InputSettings
from deepvque.video.picture import MAX_SIDE
from deepvque.video.raw import check_raw_depth, count_raw_frames, raw_demuxer_options
from deepvque.video.side_data import SideDataReader
from deepvque.video.signatures import check_head, is_cut_jpeg, is_cut_short, is_heif_picture
from deepvque.video.unpack import Unpacker

# With frame threads, the pixels of a damaged stream depend on timing, often with no error or flag to show it.
# So a decoder gets more than one thread only where it can keep them to one frame at a time.
_INDEPENDENT_SLICES = {"ffv1", "prores", "dnxhd", "magicyuv"}
# These write every pixel of every frame. Others leave a damaged area as the recycled buffer had it, which depends
# on how long we hold frames, so their frames are copied and the buffers go back at once.
_NEVER_STALE = {"h264", "vp9", "libdav1d", "rawvideo", "png"}
_TEXT_DEMUXERS = {"tty", "bin", "xbin", "adf", "idf"}
_REORDER_DEPTH = 8
_RAW_FRAMES_CHECKED = 30
# Where PyAV has this option, a tag that is not UTF-8 is an error without it.
_ANY_TAG_ENCODING: dict[str, Any] = {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}


def decode(stream: ByteStream, header: Header, settings: InputSettings, threads: int) -> Generator[Frame]:
    check_head(stream.head, header.name)
    raw_options = raw_demuxer_options(stream, header.name, settings)
    with _open_container(stream, header.name, raw_options) as container:
        yield from _Decoder(container, stream, header, settings, raw_options, threads).frames()


def stream_bitrate(stream: ByteStream, name: str) -> float | None:
    """Bits a second of the video alone, without sound or container. None without a rate, as for a picture."""
    with _open_container(stream, name, None) as container:
        video = _video_stream(container, name)
        packets = [(packet.size, packet.pts) for packet in container.demux(video) if packet.size]
        times = [float(pts * video.time_base) for _, pts in packets if pts is not None and video.time_base]
        span = max(times) - min(times) if len(times) == len(packets) > 1 else 0
        fps = (len(times) - 1) / span if span else video.guessed_rate
    return 8 * sum(size for size, _ in packets) / len(packets) * float(fps) if fps and len(packets) > 1 else None


def _open_container(stream: ByteStream, name: str, raw_options: dict[str, str] | None) -> InputContainer:
    file: Any = stream
    try:
        return av.open(
            file,
            "r",
            format="rawvideo" if raw_options else None,
            # No protocol has this name, so a file can never make FFmpeg open another.
            container_options={"protocol_whitelist": "none"} | (raw_options or {}),
            options={"max_pixels": str(MAX_SIDE**2), "threads": "1"},
            buffer_size=1 << 16,
            **_ANY_TAG_ENCODING,
        )
    except av.FFmpegError:
        if stream.head[4:8] == b"ftyp":
            raise InputError(f"{name} is truncated or damaged: its index is missing; copy or encode it again") from None
        raise InputError(f"{name} is not a video or picture that FFmpeg reads; raw video needs --size") from None


def _video_stream(container: InputContainer, name: str) -> av.VideoStream:
    videos = [video for video in container.streams.video if not video.disposition & av.stream.Disposition.attached_pic]
    if not videos or container.format.name in _TEXT_DEMUXERS:
        raise InputError(f"{name} holds no video; give a video or picture file")
    if videos[0].codec_context is None:
        raise InputError(f"{name} uses a codec that this FFmpeg cannot decode; convert it to y4m or FFV1")
    return videos[0]


class _Decoder:
    def __init__(
        self,
        container: InputContainer,
        stream: ByteStream,
        header: Header,
        settings: InputSettings,
        raw_options: dict[str, str] | None,
        threads: int,
    ) -> None:
        self._container, self._stream, self._header = container, stream, header
        self._raw_options = raw_options
        self._is_reference = settings.role == "reference"
        self._demuxer = container.format.name
        self._video = video = _video_stream(container, header.name)
        self._packets_in_time_order = True
        self._packet_times: deque[float] = deque(maxlen=256)
        codec = video.codec_context
        if codec.width:
            check_size(header.name, codec.width, codec.height)
        codec.thread_type = "SLICE"
        codec.thread_count = threads if codec.name in _INDEPENDENT_SLICES else 1
        codec.options = {"max_pixels": str(MAX_SIDE**2)}
        if codec.name == "libdav1d":  # its threads cost a fifth more work, so they need spare cores
            codec.thread_count = max(threads // 2, 1)
            codec.options["max_frame_delay"] = "1"
        if settings.no_film_grain and codec.name in ("libdav1d", "h264", "hevc", "vvc"):
            codec.options["export_side_data"] = "film_grain"
            header.notes += ("decoded without synthetic film grain",)
        aspect = video.sample_aspect_ratio
        pixel_aspect = Fraction(aspect.numerator, aspect.denominator) if aspect else None
        self._side_data = SideDataReader(codec)
        self._unpack = Unpacker(header.name, pixel_aspect, self._side_data, copy=codec.name not in _NEVER_STALE)

        header.is_raw = raw_options is not None
        is_heif = is_heif_picture(stream.head)
        # FFmpeg gives each tile as a stream of its own, and the first would pass for the picture.
        if is_heif and any(tile.disposition & av.stream.Disposition.dependent for tile in container.streams.video):
            raise InputError(f"{header.name} is stored in tiles, which are not joined here; convert it to PNG")
        header.is_picture_format = is_heif or self._demuxer.endswith("_pipe") or self._demuxer.startswith("image2")
        self._has_rate = not (header.is_raw or header.is_picture_format)
        if self._has_rate and video.guessed_rate:
            header.fps = float(video.guessed_rate)
        if self._demuxer in ("mpegts", "mpeg"):
            header.longest_gap = 10.0  # as in the ffmpeg program
        if raw_options:
            header.notes += (f"read as raw {raw_options['video_size']} {raw_options['pixel_format']}",)
        elif header.fps and container.duration:
            header.frames = round(container.duration / av.time_base * header.fps) or None
        if video.frames and self._demuxer.startswith("mov"):
            header.frames = video.frames
        if stream.size is not None:
            self._check_length(stream.size)

    def frames(self) -> Iterator[Frame]:
        """In display order. A frame counts as damaged if packets just before it gave no frame."""
        longest_step = 1.5 / self._header.fps if self._header.fps else math.inf
        last = None
        for frame in self._restamped():
            if (time := frame.timestamp) is not None:
                if last is None:
                    self._header.starts_undecodable = any(sent < time for sent in self._packet_times)
                elif time - last > longest_step:
                    frame.damaged |= any(last < sent < time for sent in self._packet_times)
                last = time
            yield frame

    def _restamped(self) -> Iterator[Frame]:
        """AVI and some remuxes stamp frames in coding order; those stamps are sorted."""
        waiting: deque[Frame] = deque()
        stamps: list[float] = []

        def earliest() -> Frame:
            frame = waiting.popleft()
            frame.timestamp = None if frame.timestamp is None else heapq.heappop(stamps)
            return frame

        for frame in self._decoded():
            if frame.timestamp is not None:
                heapq.heappush(stamps, frame.timestamp)
            waiting.append(frame)
            misstamped = self._packets_in_time_order and self._video.codec_context.has_b_frames
            while len(waiting) > (_REORDER_DEPTH if misstamped and stamps else 0):
                yield earliest()
        while waiting:
            yield earliest()

    def _decoded(self) -> Iterator[Frame]:
        tick = float(self._video.time_base or 0)
        count, damaged = 0, False
        for packet in self._packets():
            if self._demuxer == "avi":  # it stores no display times, and FFmpeg's guess for the last is wrong
                packet.pts = packet.dts
            if packet.pts is not None and not packet.is_discard:
                self._packet_times.append(packet.pts * tick)
            damaged |= packet.is_corrupt
            self._side_data.see_packet(packet)
            try:
                frames = [self._frame(decoded, tick) for decoded in packet.decode()]
            except av.FFmpegError as error:
                # A recording may begin with packets that lean on a keyframe from before its start.
                if self._is_reference and (count or packet.is_keyframe):
                    raise self._undecodable(count, error) from None
                damaged = True
                continue
            for frame in frames:
                if self._raw_options and count < _RAW_FRAMES_CHECKED:
                    check_raw_depth(frame, self._header.name)
                frame.damaged |= damaged
                count, damaged = count + 1, False
                yield frame

    def _frame(self, decoded: Any, tick: float) -> Frame:
        frame = self._unpack(decoded)
        frame.damaged, frame.is_key = decoded.is_corrupt, decoded.key_frame
        if self._has_rate and decoded.pts is not None:
            frame.timestamp, frame.duration = decoded.pts * tick, (decoded.duration or 0) * tick
        return frame

    def _packets(self) -> Iterator[av.Packet]:
        """Every packet, and last the empty one that flushes the decoder, once the file has proved whole."""
        last, count = None, 0
        was_checked = self._stream.size is not None and self._stream.seekable()
        try:
            for packet in self._container.demux(self._video):
                if packet.size:
                    if last is not None and last.pts is not None and packet.pts is not None and packet.pts < last.pts:
                        self._packets_in_time_order = False
                    # These demuxers flag only a packet that the end of the file cut off.
                    if packet.is_corrupt and self._demuxer.startswith(("mov", "ivf", "flv", "avi", "rawvideo", "mxf")):
                        self._check_length(self._stream.size or self._stream.tell())
                        raise self._truncated()
                    if self._demuxer in ("jpeg_pipe", "image2") and is_cut_jpeg(bytes(packet)):
                        raise self._truncated()
                    last, count = packet, count + 1
                    yield packet
        except av.FFmpegError as error:
            raise self._undecodable(count, error) from None
        self._stream.read_to_end()
        size = self._stream.size or 0
        if not was_checked:
            self._check_length(size)
        if self._demuxer == "yuv4mpegpipe" and last is not None and size >= (last.pos or 0) + last.size + 6:
            raise self._truncated()
        yield packet

    def _check_length(self, size: int) -> None:
        if self._raw_options:
            self._header.frames = count_raw_frames(size, self._header.name, self._raw_options)
            return
        index = self._video.index_entries
        past_the_end = self._demuxer.startswith("mov") and len(index) and index[-1].pos + index[-1].size > size
        if past_the_end or is_cut_short(self._stream, self._demuxer):
            raise self._truncated()

    def _truncated(self) -> InputError:
        return InputError(f"{self._header.name} is truncated: it ends before its video does; copy or encode it again")

    def _undecodable(self, frame: int, error: av.FFmpegError) -> InputError:
        return InputError(
            f"{self._header.name} fails to decode near frame {frame} ({error.strerror}); use an undamaged copy"
        )
