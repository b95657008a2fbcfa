"""Decoding a byte stream into frames, the same on every run, and noticing damage.

What only rare files need is imported when they come, so that others start sooner.
"""

import heapq
import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

import av
from av.video.frame import PictureType

from deepvque.errors import InputError
from deepvque.video.frame import Frame, Header, Place, check_size
from deepvque.video.options import InputSettings
from deepvque.video.picture import MAX_SIDE
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.containers import check_head, is_animated_webp
from deepvque.video.read.demuxing import Demuxer, open_container, undecodable
from deepvque.video.read.raw import raw_format, with_depth_checked
from deepvque.video.read.threaded import MOST_LEADING_FRAMES, THREADED_CODECS, DamageError, clean_frames
from deepvque.video.read.uncompressed import frames_like, is_stored_as_read
from deepvque.video.read.unpacking import SideDataReader, Unpacker
from deepvque.video.tags import is_for_inks
from deepvque.video.workers import share_of

# These spread one frame over their threads, with the same pixels even where it is damaged.
_INDEPENDENT_SLICES = {"ffv1", "prores", "dnxhd", "magicyuv"}
# These write every pixel of every frame. Others leave a damaged area as the recycled buffer had it, which depends
# on how long we hold frames, so their frames are copied and the buffers go back at once.
_NEVER_STALE = {"h264", "vp9", "libdav1d", "rawvideo", "png"}
_LARGE_PIXELS = 1600 * 900  # a larger reference takes over half of the work, and so gains even from two cores
_REORDER_DEPTH = 8  # in frames; twice the B-frames in a row that x265 writes by default
_PACKETS_REMEMBERED = 256  # far more than a decoder holds back
_LONGEST_STEP_FRAMES = 1.5  # between timestamps; halfway to the step that one lost frame leaves


def decode(
    stream: ByteStream, header: Header, settings: InputSettings, threads: int, place: Place | None = None
) -> Generator[Frame]:
    check_head(stream.head, header.name)
    if is_animated_webp(stream.head):
        from deepvque.video.read.picture_formats import webp_frames

        yield from webp_frames(stream, header)
        return
    delivered = 0
    try:
        with closing(_attempt(stream, header, settings, threads, place, may_stop=stream.seekable())) as frames:
            for frame in frames:
                delivered += 1
                yield frame
        return
    except DamageError:
        stream.seek(0)
    own_header = Header(header.name) if delivered else header  # another thread may be reading it by now
    with closing(_attempt(stream, own_header, settings, threads, place, may_stop=False)) as frames:
        yield from islice(frames, delivered, None)


def _attempt(
    stream: ByteStream, header: Header, settings: InputSettings, threads: int, place: Place | None, *, may_stop: bool
) -> Generator[Frame]:
    """If it `may_stop` with a DamageError, it can decode several frames at once."""
    raw = raw_format(stream, header.name, settings)
    with open_container(stream, header.name, raw) as container:
        demuxer = Demuxer(container, stream, header, raw)
        may_stop &= not header.is_picture_format

        def decode_in_step(videos: Sequence[av.VideoStream]) -> list[Iterator[Frame]]:
            decoders = [_Decoder(demuxer, video, header, settings, threads, may_stop=may_stop) for video in videos]
            return [decoder.frames(packets) for decoder, packets in zip(decoders, demuxer.packets(videos), strict=True)]

        if demuxer.is_heif_picture:
            from deepvque.video.read.picture_formats import heif_picture

            yield heif_picture(stream, container.streams.video, decode_in_step, header)
            return
        track = demuxer.track
        frames, *alphas = decode_in_step(track.streams)
        if place and place.entry_ticks is not None:
            demuxer.enter(place.entry_ticks)
            frames = _from_place(frames, place, header.name)
        elif demuxer.name in ("rawvideo", "yuv4mpegpipe") and stream.is_plain_file:
            frames = _uncompressed(frames, demuxer, stream, header, place.number if place else 0)
        if raw and not place:
            frames = with_depth_checked(frames, header.name)
        may_hold_fields = track.video.codec_context.name == "hevc"
        if alphas or any(track.margins) or may_hold_fields:
            from deepvque.video.read.showing import with_alpha_track, without_margins, woven

            if alphas:
                frames = with_alpha_track(frames, alphas[0], header.name)
            frames = (without_margins(frame, track.margins, header) for frame in frames)
            if may_hold_fields:
                frames = woven(frames, header)
        yield from frames


def _from_place(frames: Iterator[Frame], place: Place, name: str) -> Iterator[Frame]:
    """Only if they lead there whole, since how damage is concealed depends on what came before."""
    for frame in frames:
        if frame.damaged or frame.timestamp is None or frame.timestamp > place.latest_seconds:
            break
        if frame.timestamp > place.earliest_seconds:
            yield frame
            yield from frames
            return
    raise InputError(f"{name} cannot be entered at frame {place.number}")


def _uncompressed(
    frames: Iterator[Frame], demuxer: Demuxer, stream: ByteStream, header: Header, start: int
) -> Iterator[Frame]:
    first = next(frames, None)
    if first is None:
        return frames
    if is_stored_as_read(first):
        return frames_like(first, stream, header.name, start, is_y4m=not header.is_raw)
    if start and header.is_raw:
        demuxer.go_to_raw_frame(start)
        return frames
    return islice(chain([first], frames), start, None)


class _Decoder:
    def __init__(
        self,
        demuxer: Demuxer,
        video: av.VideoStream,
        header: Header,
        settings: InputSettings,
        threads: int,
        *,
        may_stop: bool,
    ) -> None:
        self._demuxer, self._header = demuxer, header
        self._is_reference = settings.role == "reference"
        self._tick_seconds = float(video.time_base or 0)
        self._is_first = self._packets_in_time_order = True
        self._last_packet_pts: int | None = None
        self._packet_times: deque[float] = deque(maxlen=_PACKETS_REMEMBERED)
        self._codec = codec = video.codec_context
        if codec is None:
            raise InputError(f"{header.name} uses a codec that this FFmpeg cannot decode; convert it to y4m or FFV1")
        if codec.width:
            check_size(header.name, codec.width, codec.height)
        has_webm_alpha = codec.name in ("vp8", "vp9") and video.metadata.get("alpha_mode") == "1"
        can_share = may_stop and codec.name in THREADED_CODECS and not has_webm_alpha
        is_large_reference = self._is_reference and threads > 1 and codec.width * codec.height > _LARGE_PIXELS
        at_once = max(share_of(threads), 1 + is_large_reference) if can_share else 1
        self._is_threaded = at_once > 1
        codec.thread_type = "AUTO" if self._is_threaded else "SLICE"
        codec.thread_count = threads if codec.name in _INDEPENDENT_SLICES else at_once
        codec.options = {"max_pixels": str(MAX_SIDE**2)}
        if self._is_threaded:
            codec.options["err_detect"] = "explode"
        # Its threads cost a fifth more work, so they need spare cores.
        if codec.name == "libdav1d" and not self._is_threaded:
            codec.thread_count = max(threads // 2, 1)
            codec.options["max_frame_delay"] = "1"
        if settings.no_film_grain and codec.name in ("libdav1d", "h264", "hevc", "vvc"):
            codec.options["export_side_data"] = "film_grain"
            header.note("decoded without synthetic film grain")
        self._side_data = SideDataReader(codec, is_dolby_vision_5=demuxer.track.is_dolby_vision_5)
        may_be_stale = codec.name not in _NEVER_STALE and not self._is_threaded
        self._unpack = Unpacker(header.name, video, self._side_data, copy=may_be_stale)
        self._webm_alpha = None
        if has_webm_alpha:
            from deepvque.video.read.showing import WebmAlpha

            self._webm_alpha = WebmAlpha(codec.name)

    def frames(self, packets: Iterator[av.Packet]) -> Iterator[Frame]:
        """In display order. A frame counts as damaged if packets just before it gave no frame."""
        longest_step_seconds = _LONGEST_STEP_FRAMES / self._header.fps if self._header.fps else math.inf
        last = None
        for frame in self._restamped(self._threaded(packets) if self._is_threaded else self._decoded(packets)):
            if frame.is_key and last is not None:
                self._put_after_leading_frames(frame, last)
            time = frame.timestamp
            if time is not None:
                if last is None:
                    self._header.starts_undecodable = any(sent < time for sent in self._packet_times)
                elif time - last > longest_step_seconds:
                    frame.damaged |= any(last < sent < time for sent in self._packet_times)
                last = time
            if self._is_threaded and (frame.damaged or self._header.starts_undecodable):
                raise DamageError
            yield frame

    def _put_after_leading_frames(self, key: Frame, last_seconds: float) -> None:
        """In an open GOP, some frames are coded after a keyframe and shown before it.

        Where that keyframe begins a fragment, FFmpeg's MP4 muxer stamps it with the time of the first of them.
        """
        sent, fps = self._packet_times, self._header.fps
        if key.timestamp is None or not fps or not self._demuxer.name.startswith("mov"):
            return
        is_early = 0 <= round((last_seconds - key.timestamp) * fps) < MOST_LEADING_FRAMES
        if (
            is_early
            and {key.timestamp, last_seconds} <= set(sent)
            and sent.index(key.timestamp) <= sent.index(last_seconds)
        ):
            key.timestamp = last_seconds + 1 / fps

    def _restamped(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """AVI and some remuxes stamp frames in coding order; those stamps are sorted."""
        waiting: deque[Frame] = deque()
        stamps: list[float] = []

        def earliest() -> Frame:
            frame = waiting.popleft()
            frame.timestamp = None if frame.timestamp is None else heapq.heappop(stamps)
            return frame

        for frame in frames:
            if frame.timestamp is not None:
                heapq.heappush(stamps, frame.timestamp)
            waiting.append(frame)
            misstamped = self._packets_in_time_order and self._codec.has_b_frames
            while len(waiting) > (_REORDER_DEPTH if misstamped and stamps else 0):
                yield earliest()
        while waiting:
            yield earliest()

    def _threaded(self, packets: Iterator[av.Packet]) -> Iterator[Frame]:
        try:
            for decoded in clean_frames(self._codec, map(self._seen, packets), self._demuxer.is_shown):
                if self._side_data.has_several_profiles:  # they are read from the packets, which are ahead
                    raise DamageError
                yield self._frame(decoded, None)
        except InputError:  # it is raised again in its turn, after the frames that are under way
            raise DamageError from None

    def _decoded(self, packets: Iterator[av.Packet]) -> Iterator[Frame]:
        count = 0
        damaged = False
        for packet in chain(packets, [None]):  # which flushes the decoder
            try:
                if packet is not None:
                    damaged |= self._seen(packet).is_corrupt
                shown = [decoded for decoded in self._codec.decode(packet) if self._demuxer.is_shown(decoded.pts)]
                frames = [self._frame(decoded, packet) for decoded in shown]
            except av.FFmpegError as error:
                # A recording may begin with packets that lean on a keyframe from before its start.
                if self._is_reference and (count or (packet is not None and packet.is_keyframe)):
                    raise undecodable(self._header.name, count, error) from None
                damaged = True
                continue
            for frame in frames:
                frame.damaged |= damaged
                count += 1
                damaged = False
                yield frame

    def _seen(self, packet: av.Packet) -> av.Packet:
        if packet.pts is not None and self._last_packet_pts is not None and packet.pts < self._last_packet_pts:
            self._packets_in_time_order = False
        if self._demuxer.name == "avi":  # it stores no display times, and FFmpeg's guess for the last is wrong
            packet.pts = packet.dts
        self._last_packet_pts = packet.pts
        if packet.pts is not None and not packet.is_discard and self._demuxer.is_shown(packet.pts):
            self._packet_times.append(packet.pts * self._tick_seconds)
        self._side_data.see_packet(packet)
        if self._webm_alpha:
            self._webm_alpha.see_packet(packet)
        return packet

    def _frame(self, decoded: av.VideoFrame, packet: av.Packet | None) -> Frame:
        frame = self._unpack(decoded)
        # With intra refresh, a packet that is marked as a keyframe renews only a part of the picture.
        lacks_its_past = self._is_first and self._demuxer.was_entered and decoded.pict_type != PictureType.I
        self._is_first = False
        frame.damaged = decoded.is_corrupt or lacks_its_past
        frame.is_key = decoded.key_frame
        if self._demuxer.has_rate and decoded.pts is not None:
            frame.timestamp = decoded.pts * self._tick_seconds
            frame.duration = (decoded.duration or 0) * self._tick_seconds
        if self._webm_alpha:
            return self._webm_alpha.added_to(frame)
        if frame.format.icc_profile and packet is not None and is_for_inks(frame.format.icc_profile):
            from deepvque.video.read.picture_formats import with_inks

            return with_inks(frame, packet)
        return frame
